// restitch._native, as _native.pyi describes it. Memory comes as plain addresses, so that nothing
// here depends on a version of PyTorch.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tuple>

#include "python/bindings/host_run.hpp"
#include "restitch/program/encoding.hpp"
#ifdef RESTITCH_WITH_GPU
#include "python/bindings/gpu_run.hpp"
#endif

namespace restitch::python {
namespace {

namespace py = pybind11;
using program::Program;
using Addresses = std::vector<Index>;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

hw::Part part_of(std::shared_ptr<Program> program, const Addresses& addresses) {
  hw::Part part{std::move(program)};
  for (const Index address : addresses) part.memory.push_back(hw::memory_at(address));
  return part;
}

auto pairs_of(const std::vector<hw::Interval>& intervals) {
  std::vector<std::pair<double, double>> pairs;
  pairs.reserve(intervals.size());
  for (const auto& [start, end] : intervals) pairs.emplace_back(start, end);
  return pairs;
}

py::list buffers_of(const Program& program) {
  py::list buffers;
  for (const program::Buffer& b : program.buffers) {
    const bool staging = b.role == program::Buffer::Role::staging;
    buffers.append(py::make_tuple(staging ? "scratch" : name_of(b.space), b.name, b.bytes()));
  }
  return buffers;
}

py::list steps_of(const Program& program) {
  py::list steps;
  for (const program::Step& step : program.steps) {
    py::list messages;
    for (const program::Message& m : step.messages)
      messages.append(py::make_tuple(m.sends, m.peer, m.id, m.buffer, m.offset, m.bytes));
    steps.append(py::make_tuple(static_cast<int>(step.lane), messages));
  }
  return steps;
}

void define_host_run(py::module_& module) {
  py::class_<HostRun>(module, "HostRun")
      .def(py::init([](std::shared_ptr<Program> program, const Addresses& at, double timeout) {
        return std::make_unique<HostRun>(part_of(std::move(program), at), timeout);
      }))
      .def(
          "run", [](HostRun& run) { return pairs_of(run.run()); }, WithoutGil())
      .def(
          "await_group", [](HostRun& run, int lane) { return run.await_group(Lane(lane)); },
          WithoutGil())
      .def("end_group", [](HostRun& run, int lane) { run.end_group(Lane(lane)); })
      .def("cancel", &HostRun::cancel);
}

#ifdef RESTITCH_WITH_GPU
void define_gpu_run(py::module_& module) {
  py::class_<GpuRun>(module, "GpuRun")
      .def_static("make_id", [] { return py::bytes(GpuRun::make_id()); })
      .def_static("nccl_version", &GpuRun::nccl_version)
      .def(py::init(
          [](int device, Rank rank, const GpuRun::Circle& network, const GpuRun::Circle& nvlink) {
            const py::gil_scoped_release released;
            return std::make_unique<GpuRun>(device, rank, network, nvlink);
          }))
      .def(
          "bind",
          [](GpuRun& run, std::shared_ptr<Program> program, const Addresses& at) {
            run.bind(part_of(std::move(program), at));
          },
          WithoutGil())
      .def(
          "run", [](GpuRun& run, std::uintptr_t stream) { return pairs_of(run.run(stream)); },
          WithoutGil())
      .def("cancel", &GpuRun::cancel);
}
#endif

}  // namespace

PYBIND11_MODULE(_native, module) {  // NOLINT
  py::list lanes;
  for (int lane = 0; lane < lane_count; ++lane) lanes.append(name_of(Lane(lane)));
  module.attr("LANES") = lanes;
  py::register_exception<hw::Stalled>(module, "Stalled", PyExc_RuntimeError);
  py::class_<Program, std::shared_ptr<Program>>(module, "Program")
      .def(py::init([](std::string_view bytes) { return program::decode(bytes); }))
      .def("buffers", buffers_of)
      .def("steps", steps_of)
      .def("drop_kernels", [](Program& program) {
        for (program::Step& step : program.steps) step.kernels.clear();
      });
  define_host_run(module);
#ifdef RESTITCH_WITH_GPU
  define_gpu_run(module);
#endif
}

}  // namespace restitch::python
