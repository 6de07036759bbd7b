#include "hw/run/bandwidth.hpp"

#include <algorithm>

#include "hw/run/fit.hpp"

namespace restitch::hw {
namespace {

struct KernelTrial {
  std::string name;
  program::Kernel kernel;
  Index traffic = 0;
};

/// Buffer 0 is a matrix of 2 * `bytes`, of which half of each row moves, and buffer 1 is packed.
std::vector<KernelTrial> kernel_trials(Index bytes) {
  using Kind = program::Move::Kind;
  constexpr DType bf16 = DType::bfloat16;
  const Index elements = bytes / 2;
  std::vector<KernelTrial> trials;
  for (const bool pack : {true, false}) {
    const auto add = [&](const std::string& what, Index row, Index pieces) {
      program::Kernel kernel;
      for (Index at = 0; at < elements; at += elements / pieces) {
        const program::View strided{0, bf16, 2 * at, {2 * row, 1}};
        const program::View dense{1, bf16, at, {row, 1}};
        kernel.moves.push_back({Kind::copy,
                                {elements / pieces / row, row},
                                pack ? strided : dense,
                                pack ? dense : strided});
      }
      trials.push_back({(pack ? "pack " : "unpack ") + what, std::move(kernel), 2 * bytes});
    };
    add("rows of 8 KiB", 4096, 1);
    add("rows of 256 B", 128, 1);
    add("1024 tensors at once", 1024, 1024);
  }
  const auto add_whole = [&](const char* name, Kind kind, DType from) {
    const program::Move move{kind, {elements}, {0, from, 0, {1}}, {1, bf16, 0, {1}}};
    trials.push_back({name, {.moves = {move}}, 3 * bytes});
  };
  add_whole("cast float32 to bfloat16", Kind::copy, DType::float32);
  add_whole("sum bfloat16", Kind::reduce, bf16);

  constexpr Index columns = 4096;
  const Index rows = elements / columns;
  const program::View matrix{0, bf16, 0, {columns, 1}};
  const program::Move transpose{Kind::copy, {rows, columns}, matrix, {1, bf16, 0, {1, rows}}};
  trials.push_back({"transpose bfloat16", {.moves = {transpose}}, 2 * bytes});
  const auto add_quantize = [&](const std::string& blocks, Index high, Index wide) {
    const program::Quantize quantize{
        .shape = {rows, columns},
        .values = matrix,
        .codes = {1, DType::float8_e4m3fn, 0, {columns, 1}},
        .scales = {1, DType::float32, elements / 4, {columns / wide, 1}},
        .block = high,
        .block_columns = wide};
    trials.push_back({"quantise to FP8 " + blocks, {.quantizes = {quantize}}, bytes + elements});
  };
  add_quantize("by 128 x 128", 128, 128);
  add_quantize("by 1 x 32", 1, 32);
  add_quantize("by row", 1, columns);
  add_quantize("by tensor", rows, columns);
  return trials;
}

}  // namespace

std::vector<KernelRate> measure_kernel_rates(Backend& backend, World& world, Index bytes) {
  constexpr int repeats = 5;
  const std::vector<KernelTrial> trials = kernel_trials(bytes);
  program::Program program{.buffers = {{.elements = 2 * bytes}, {.elements = bytes}}};
  for (const KernelTrial& trial : trials) {
    program.steps.push_back(
        {.round = static_cast<int>(program.steps.size()), .kernels = {trial.kernel}});
  }
  const auto team = separate_copies(program, world.processes());
  require_memory(team->seats, std::vector<Index>(world.processes(), 3 * bytes), backend, world);
  const std::unique_ptr<DeviceMemory> memory = backend.allocate(0, 3 * bytes);
  const std::unique_ptr<Runner> runner =
      backend.load(team, {{memory->data(), memory->data() + 2 * bytes}});
  const Address start = address_of(memory->data());
  // Rounding takes branches, so the values must vary.
  memory->write_stamps({{make_walks({0, start}, {{3 * bytes / 2, {1, 2}}}).front(),
                         {.real = true, .limit = 256},
                         DType::bfloat16}});

  std::vector<KernelRate> rates{{"plain copy"}};
  for (const KernelTrial& trial : trials) rates.push_back({trial.name});
  const auto note = [](KernelRate& rate, Index traffic, double seconds) {
    rate.bytes_per_second = std::max(rate.bytes_per_second, static_cast<double>(traffic) / seconds);
  };
  for (int repeat = 0; repeat < repeats; ++repeat) {
    note(rates[0], 2 * bytes, memory->time_plain_copy({start, start + 2 * bytes}, bytes));
    std::vector<Interval> steps;
    runner->run_traced(steps);
    for (std::size_t i = 0; i < trials.size(); ++i) {
      note(rates[i + 1], trials[i].traffic, steps[i].end - steps[i].start);
    }
  }
  for (KernelRate& rate : rates) rate.share = rate.bytes_per_second / rates[0].bytes_per_second;
  return rates;
}

}  // namespace restitch::hw
