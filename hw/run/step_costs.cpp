#include "hw/run/step_costs.hpp"

#include <algorithm>
#include <array>

#include "hw/run/fit.hpp"
#include "hw/run/timing.hpp"

namespace restitch::hw {
namespace {

struct StepTrial {
  const char* name;
  std::array<Lane, 2> lanes;  // which its steps take in turn
  int messages = 0;           // sends, each with its receive
};

constexpr std::array step_trials{
    StepTrial{"a launch", {Lane::local, Lane::local}},
    StepTrial{"a launch that waits for another lane", {Lane::pack, Lane::local}},
    StepTrial{"a group of 1 send and 1 receive", {Lane::nvlink, Lane::nvlink}, 1},
    StepTrial{"a group of 16 and 16", {Lane::nvlink, Lane::nvlink}, 16}};
constexpr int steps_per_trial = 50;  // so that the runner queues all trials at once
constexpr Index least_bytes = 16;

program::Kernel copying(Index bytes) {
  const auto whole = [](int buffer) { return program::View{buffer, DType::uint8, 0, {1}}; };
  return {.moves = {{.shape = {bytes}, .from = whole(0), .to = whole(1)}}};
}

/// A first step of `copies` copies, and then the trials. Each step waits for the one before.
program::Program row_of_steps(Index bytes, int copies) {
  program::Program program{.buffers = {{.elements = bytes}, {.elements = bytes}},
                           .steps = {{.kernels = std::vector(copies, copying(bytes))}}};
  std::array<int, lane_count> last{};
  last.fill(program::none);
  int id = 0;
  for (const StepTrial& trial : step_trials) {
    for (int i = 0; i < steps_per_trial; ++i) {
      const int index = static_cast<int>(program.steps.size());
      last[static_cast<int>(program.steps.back().lane)] = index - 1;
      program::Step step{.lane = trial.lanes[i % 2], .round = index};
      for (const Lane lane : {step.lane, program.steps.back().lane}) {
        step.after[static_cast<int>(lane)] = last[static_cast<int>(lane)];
      }
      if (trial.messages == 0) step.kernels = {copying(least_bytes)};
      for (int message = 0; message < trial.messages; ++message, ++id) {
        for (const int buffer : {0, 1}) {
          step.messages.push_back({.sends = buffer == 0,
                                   .buffer = buffer,
                                   .offset = message * least_bytes,
                                   .bytes = least_bytes,
                                   .id = id});
        }
      }
      program.steps.push_back(std::move(step));
    }
  }
  return program;
}

}  // namespace

std::vector<StepCost> measure_step_costs(Backend& backend, World& world, Index bytes) {
  constexpr int repeats = 9;
  constexpr int copies_ahead = 32;
  std::vector<StepCost> costs;
  costs.reserve(step_trials.size());
  for (const StepTrial& trial : step_trials) costs.push_back({trial.name});
  for (const auto& [figure, copies] :
       {std::pair(&StepCost::queued, copies_ahead), std::pair(&StepCost::issued, 0)}) {
    const auto team = separate_copies(row_of_steps(bytes, copies), world.processes());
    require_memory(team->seats, std::vector<Index>(world.processes(), 2 * bytes), backend, world);
    const std::unique_ptr<DeviceMemory> memory = backend.allocate(0, 2 * bytes);
    const auto runner = backend.load(team, {{memory->data(), memory->data() + bytes}});
    std::vector<std::vector<double>> samples(costs.size());
    for (int repeat = 0; repeat < repeats; ++repeat) {
      std::vector<Interval> steps;
      runner->run_traced(steps);
      for (std::size_t i = 0; i < costs.size(); ++i) {
        const double row = steps[(i + 1) * steps_per_trial].end - steps[i * steps_per_trial].end;
        samples[i].push_back(row / steps_per_trial);
      }
    }
    for (std::size_t i = 0; i < costs.size(); ++i) costs[i].*figure = summarise(samples[i]).median;
  }
  return costs;
}

}  // namespace restitch::hw
