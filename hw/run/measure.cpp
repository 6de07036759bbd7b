#include "hw/run/measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <thread>

#include "hw/program/library.hpp"
#include "hw/run/fit.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/demand/locate.hpp"

namespace restitch::hw {
namespace {

std::vector<Seat> take_seats(const std::vector<Rank>& ranks, const Backend& backend, World& world,
                             const Method& method) {
  const int mine = std::min(backend.devices(), method.devices.value_or(backend.devices()));
  std::vector<int> offered;
  for (const std::string& count : world.gather(std::to_string(mine), "to start")) {
    offered.push_back(std::stoi(count));
  }
  return seat_ranks(ranks, offered);
}

/// Refuses a plan that cannot fit before the work of lowering it, and again with exact sizes.
std::shared_ptr<const Lowered> lower_to_fit(const Plan& plan, const std::vector<Seat>& seats,
                                            const Backend& backend, World& world) {
  const std::vector<Index> extra = extra_bytes(*plan.job, plan.schedule);
  std::vector<Index> bytes(seats.size());
  for (std::size_t device = 0; device < seats.size(); ++device) {
    for (const Rank rank : seats[device].ranks) {
      const Footprint& footprint = plan.job->footprints[rank];
      bytes[device] += footprint.source_bytes + footprint.target_bytes + extra[rank];
    }
  }
  require_memory(seats, bytes, backend, world);
  auto lowered =
      std::make_shared<const Lowered>(lower(plan, seats, world.process(), backend.slice_bytes()));
  std::ranges::transform(lowered->programs, bytes.begin(), &Program::arena_bytes);
  require_memory(seats, bytes, backend, world);
  check_deadlock_free(lowered->programs);
  require_same_programs(lowered->programs, world);
  return lowered;
}

class Trial {
 public:
  Trial(const Plan& plan, const std::vector<Seat>& seats, Backend& backend, World& world)
      : plan_(plan),
        world_(world),
        lowered_(lower_to_fit(plan, seats, backend, world)),
        runner_(backend.load({lowered_, &lowered_->programs})) {
    each_device([&](int device) {
      poison(device, {0, arena(device).written().begin});
      runner_->write_stamps(device, stamps(device, Storage::Role::input).tasks);
    });
  }

  [[nodiscard]] const Programs& programs() const { return lowered_->programs; }

  Findings checked_run(std::optional<Index> corrupt) {
    each_device([&](int device) { poison(device, arena(device).written()); });
    run(1);
    if (corrupt) spoil(*corrupt);
    std::vector<Findings> found(programs().size());
    each_device([&](int device) { found[device] = check(device); });
    std::vector<double> totals(2);
    std::string faults;
    for (const Findings& each : found) {
      totals[0] += static_cast<double>(each.checked_bytes);
      totals[1] += static_cast<double>(each.mismatches);
      for (const std::string& fault : each.faults) faults += fault + '\0';
    }
    Findings all;
    for (const std::vector<double>& part : world_.gather(totals, "to check their values")) {
      all.checked_bytes += static_cast<Index>(part[0]);
      all.mismatches += static_cast<Index>(part[1]);
    }
    for (const std::string& text : world_.gather(faults, "to check their values")) {
      for (std::size_t at = 0; at < text.size(); at += all.faults.back().size() + 1) {
        all.faults.emplace_back(text.c_str() + at);
      }
    }
    return all;
  }

  /// The seconds of the slowest process.
  double run(int times) {
    const std::vector<double> mine{timed([&] { return runner_->run(times); })};
    return std::ranges::max(world_.gather(mine, "to end a run")).front();
  }

  Sample sample() {
    std::vector<Interval> intervals;
    std::vector<double> mine{timed([&] { return runner_->run_traced(intervals); })};
    for (const Interval& each : intervals) mine.insert(mine.end(), {each.start, each.end});
    const std::vector<std::vector<double>> all = world_.gather(mine, "to end a run");
    Sample result{.seconds = std::ranges::max(all).front()};
    std::vector<std::size_t> next(all.size(), 1);
    for (const Program& program : programs()) {
      const std::vector<double>& numbers = all[program.seat.process];
      std::size_t& at = next[program.seat.process];
      for (Interval& each : result.stages.emplace_back(program.stages.size())) {
        each = {numbers[at], numbers[at + 1]};
        at += 2;
      }
    }
    return result;
  }

 private:
  [[nodiscard]] const Workload& workload() const { return plan_.job->workload(); }
  [[nodiscard]] const Arena& arena(int device) const { return lowered_->arenas[device]; }
  [[nodiscard]] bool is_local(int device) const {
    return programs()[device].seat.process == world_.process();
  }
  [[nodiscard]] Stamps stamps(int device, Storage::Role role) const {
    return make_stamps(workload(), lowered_->storages, arena(device), programs()[device].seat.ranks,
                       role);
  }

  /// Calls `work` for each device of this process, on all cores.
  void each_device(const std::function<void(int)>& work) const {
    std::atomic<int> next = 0;
    std::vector<std::future<void>> workers(
        std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, programs().size()));
    for (std::future<void>& worker : workers) {
      worker = std::async(std::launch::async, [&] {
        for (int device = next++; device < std::ssize(programs()); device = next++) {
          if (is_local(device)) work(device);
        }
      });
    }
    for (std::future<void>& worker : workers) worker.get();
  }

  void poison(int device, Range addresses) {
    Kernel kernel;
    kernel.add_set(addresses, poison_byte);
    runner_->launch(device, kernel);
  }

  Findings check(int device) {
    Stamps wanted = stamps(device, Storage::Role::output);
    if (plan_.schedule.library) {
      for (Stamp& task : wanted.tasks) task.tolerance = library_tolerance(*workload().collective);
    }
    const Mismatches bad = runner_->check_stamps(device, wanted.tasks);
    if (bad.count == 0) return {wanted.bytes()};
    const Stamp& task = wanted.tasks[bad.task];
    const Bits found = runner_->read(device, task.walk.at(bad.item).to, task.dtype);
    return {wanted.bytes(), bad.count, {describe(workload(), wanted, bad, found)}};
  }

  /// Flips one bit of one target element. Every process picks the same.
  void spoil(Index seed) {
    Dice dice(0, seed);
    const auto count = static_cast<std::uint32_t>(programs().size());
    const std::uint32_t first = dice.up_to(count - 1);
    for (std::uint32_t turn = 0; turn < count; ++turn) {
      const int device = static_cast<int>((first + turn) % count);
      const std::vector<Stamp> tasks = stamps(device, Storage::Role::output).tasks;
      if (tasks.empty()) continue;
      if (!is_local(device)) return;
      const Stamp& task = tasks[dice.up_to(static_cast<std::uint32_t>(tasks.size()) - 1)];
      const Address element = task.walk.at(dice.up_to(task.walk.items() - 1)).to;
      const Address top = element + size_of(task.dtype) - 1;
      Kernel kernel;
      kernel.add_set({top, top + 1},
                     static_cast<int>(runner_->read(device, top, DType::uint8)) ^ 1);
      runner_->launch(device, kernel);
      return;
    }
    throw InputError("--corrupt has nothing to spoil: this job has no target elements");
  }

  double timed(const std::function<double()>& run) {
    world_.barrier("to start a run");
    try {
      return run();
    } catch (const Stalled& stalled) {
      throw BackendError(describe_stall(stalled));
    }
  }

  [[nodiscard]] std::string describe_stall(const Stalled& stalled) const {
    const Stage& stage = programs()[stalled.device].stages[stalled.stage];
    const bool known = stalled.operation >= 0;
    const int id = known ? stalled.operation : stage.operations.front();
    const Operation& operation = plan_.schedule.operations[id];
    std::string what = fmt::format("operation {}, {}", id, to_string(operation));
    if (!operation.range.empty()) what += ", " + describe_range(*plan_.job, operation.range);
    if (!known && stage.operations.size() > 1) {
      what += fmt::format(", or one of {} more that run with it", stage.operations.size() - 1);
    }
    return fmt::format(
        "timed out after {}: the {} lane of rank {} (process {}) has not finished {}. A peer is "
        "lost or stuck, or the run needs a longer --timeout",
        format_seconds(world_.timeout()), name_of(stage.lane), format_ranks(stage.ranks),
        world_.process(), what);
  }

  const Plan& plan_;
  World& world_;
  std::shared_ptr<const Lowered> lowered_;
  std::unique_ptr<Runner> runner_;
};

/// The difference cancels what a run costs to start and to end.
std::optional<double> steady_seconds(Trial& trial, double wanted_repeats) {
  const int extra = static_cast<int>(std::clamp(wanted_repeats, 2.0, 100.0));
  const double short_run = trial.run(1);
  const double each = (trial.run(1 + extra) - short_run) / extra;
  return each > 0 ? std::optional(each) : std::nullopt;
}

}  // namespace

std::string library_obstacle(const Job& job, const Backend& backend, World& world,
                             const Method& method) {
  if (!backend.has_nccl()) return "only --backend gpu can call NCCL";
  const Collective& collective = *job.workload().collective;
  const std::size_t devices = take_seats(collective.ranks, backend, world, method).size();
  if (has_nccl_function(collective.op) && devices < collective.ranks.size()) {
    return fmt::format("NCCL's own collectives need a GPU for each rank, and {} ranks share {}",
                       collective.ranks.size(), devices);
  }
  return nccl_lacks(collective);
}

Measurement measure(const Plan& plan, Backend& backend, World& world, const Method& method) {
  const Workload& workload = plan.job->workload();
  if (plan.schedule.library) {
    const std::string obstacle = library_obstacle(*plan.job, backend, world, method);
    if (!obstacle.empty()) {
      throw NotApplicable(fmt::format(
          "strategy {} stands for NCCL's own call, and {}; --strategy auto runs anywhere",
          plan.strategy, obstacle));
    }
  }
  // NCCL orders the parts of a collective by its own ranks, which are the devices.
  const auto& ranks = plan.schedule.library ? workload.collective->ranks : workload.ranks;
  report_progress("preparing buffers", 0);
  Trial trial(plan, take_seats(ranks, backend, world, method), backend, world);
  Measurement result{.devices = static_cast<int>(trial.programs().size())};
  report_progress("checking values", 0);
  result.findings = trial.checked_run(method.corrupt);

  for (int i = 0; i < method.warmups; ++i) trial.run(1);
  std::vector<Sample> samples;
  std::vector<double> seconds;
  for (int i = 0; i < method.samples; ++i) {
    report_progress("timing", static_cast<double>(i) / method.samples);
    seconds.push_back(samples.emplace_back(trial.sample()).seconds);
  }
  result.seconds = summarise(seconds);
  result.steady_seconds = steady_seconds(trial, method.long_run_seconds / result.seconds.median);
  report_progress("checking values again", 0);
  if (result.findings.mismatches == 0) result.findings = trial.checked_run({});

  result.ranks = rank_times(trial.programs(), samples);
  result.trace = make_trace(trial.programs(), plan.schedule.operations.size(),
                            *std::ranges::find(samples, result.seconds.median, &Sample::seconds));
  result.trace.origin = "measured on " + backend.hardware();
  return result;
}

}  // namespace restitch::hw
