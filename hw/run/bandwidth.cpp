#include "hw/run/bandwidth.hpp"

#include <algorithm>

#include "hw/run/fit.hpp"

namespace restitch::hw {
namespace {

struct KernelTrial {
  std::string name;
  Kernel kernel;
  Index traffic = 0;
};

/// The arena is a matrix of 2 * `bytes`, of which half of each row moves, and then a packed buffer.
std::vector<KernelTrial> kernel_trials(Index bytes) {
  const Address packed = 2 * bytes;
  std::vector<KernelTrial> trials;
  for (const bool pack : {true, false}) {
    const auto directed = [&](Index strided, Index dense) {
      return pack ? Ends{strided, dense} : Ends{dense, strided};
    };
    const auto add = [&](const std::string& what, Index row, Index pieces) {
      Kernel kernel;
      for (Index at = 0; at < bytes; at += bytes / pieces) {
        kernel.add({.from = DType::bfloat16, .to = DType::bfloat16}, directed(2 * at, packed + at),
                   {{bytes / pieces / row, directed(2 * row, row)}, {row / 2, {2, 2}}});
      }
      trials.push_back({(pack ? "pack " : "unpack ") + what, std::move(kernel), 2 * bytes});
    };
    add("rows of 8 KiB", 8192, 1);
    add("rows of 256 B", 256, 1);
    add("1024 tensors at once", 2048, 1024);
  }
  trials.push_back({"cast float32 to bfloat16", {}, 3 * bytes});
  trials.back().kernel.add({Effect::Kind::copy, DType::float32, DType::bfloat16}, {0, packed},
                           {{bytes / 2, {4, 2}}});
  trials.push_back({"sum bfloat16", {}, 3 * bytes});
  trials.back().kernel.add({Effect::Kind::reduce, DType::bfloat16, DType::bfloat16}, {0, packed},
                           {{bytes / 2, {2, 2}}});
  return trials;
}

}  // namespace

std::vector<KernelRate> measure_kernel_rates(Backend& backend, World& world, Index bytes) {
  constexpr int repeats = 5;
  const std::vector<KernelTrial> trials = kernel_trials(bytes);
  Program program{.arena_bytes = 3 * bytes};
  for (const KernelTrial& trial : trials) {
    program.stages.push_back(
        {.round = static_cast<int>(program.stages.size()), .kernel = trial.kernel});
  }
  auto programs = std::make_shared<Programs>(world.processes(), program);
  std::vector<Seat> seats;
  for (Program& each : *programs) {
    each.seat.process = static_cast<int>(seats.size());
    seats.push_back(each.seat);
  }
  require_memory(seats, std::vector<Index>(seats.size(), program.arena_bytes), backend, world);
  const std::unique_ptr<Runner> runner = backend.load(programs);
  const int device = world.process();
  Kernel fill;
  fill.add_set({0, program.arena_bytes}, 0x3c);  // a small, normal number in both dtypes
  runner->launch(device, fill);

  std::vector<KernelRate> rates{{"plain copy"}};
  for (const KernelTrial& trial : trials) rates.push_back({trial.name});
  const auto note = [](KernelRate& rate, Index traffic, double seconds) {
    rate.bytes_per_second = std::max(rate.bytes_per_second, static_cast<double>(traffic) / seconds);
  };
  for (int repeat = 0; repeat < repeats; ++repeat) {
    note(rates[0], 2 * bytes, runner->time_plain_copy(device, {0, 2 * bytes}, bytes));
    std::vector<Interval> stages;
    runner->run_traced(stages);
    for (std::size_t i = 0; i < trials.size(); ++i) {
      note(rates[i + 1], trials[i].traffic, stages[i].end - stages[i].start);
    }
  }
  for (KernelRate& rate : rates) rate.share = rate.bytes_per_second / rates[0].bytes_per_second;
  return rates;
}

}  // namespace restitch::hw
