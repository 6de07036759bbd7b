#include "hw/run/measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <thread>

#include "hw/run/fit.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/demand/locate.hpp"
#include "restitch/program/library.hpp"
#include "restitch/trace/costs.hpp"

namespace restitch::hw {
namespace {

Seats take_seats(const Job& job, const std::vector<Rank>& ranks, const Backend& backend,
                 World& world, const Method& method) {
  const int mine = std::min(backend.devices(), method.devices.value_or(backend.devices()));
  std::vector<Offer> offers;
  for (const std::string& text :
       world.gather(fmt::format("{} {}", mine, host_name()), "to start")) {
    offers.push_back({text.substr(text.find(' ') + 1), std::stoi(text)});
  }
  const Hosts rule = backend.has_nccl() ? Hosts::must_suffice : Hosts::may_be_fewer;
  return seat_ranks(ranks, job.topology, offers, method.any_hosts ? Hosts::ignored : rule);
}

/// Refuses a plan that cannot fit before the work of lowering it.
Team seated_team(const Plan& plan, const Seats& seats, const Backend& backend, World& world) {
  const Workload& workload = plan.job->workload();
  if (backend.has_nccl() && (workload.source_on_host || workload.target_on_host))
    throw InputError(
        "the gpu back end keeps every buffer on a GPU; check `memory: host` with --backend cpu");
  const std::vector<Index> scratch = scratch_bytes(plan.schedule, plan.job->topology.gpus());
  std::vector<Index> bytes(seats.all.size());
  for (std::size_t device = 0; device < bytes.size(); ++device) {
    for (const Rank rank : seats.all[device].ranks) {
      const Footprint& held = plan.job->footprints[rank];
      bytes[device] += held.source_bytes + held.target_bytes + held.staging_bytes + scratch[rank];
    }
  }
  require_memory(seats.all, bytes, backend, world);
  return make_team(seats.all, plan.job->topology);
}

class Trial {
 public:
  Trial(const Plan& plan, const Seats& seats, Backend& backend, World& world)
      : plan_(plan),
        world_(world),
        team_(std::make_shared<Team>(seated_team(plan, seats, backend, world))),
        lowering_(plan, {team_->device_of, backend.has_nccl() && seats.hosts == 1}) {
    std::vector<Index> bytes;
    for (const Seat& seat : team_->seats) {
      using enum program::Lowering::Kernels;
      const bool mine = seat.process == world.process();
      if (mine) local_.push_back(static_cast<int>(bytes.size()));
      team_->programs.push_back(lowering_.program_of(seat.ranks, mine ? compiled : left_out));
      bytes.push_back(Arena::bytes_for(team_->programs.back()));
    }
    require_memory(team_->seats, backend.has_nccl() ? with_nccl_buffers(bytes) : bytes, backend,
                   world);
    check_deadlock_free(*team_);
    require_same_programs(programs(), world);
    arenas_.resize(local_.size());
    std::vector<Memory> memory(local_.size());
    each_local([&](int index) {
      const int device = local_[index];
      arenas_[index] = std::make_unique<Arena>(plan, lowering_, team_->seats[device].ranks,
                                               backend.allocate(index, bytes[device]));
      memory[index] = arenas_[index]->memory();
    });
    runner_ = backend.load(team_, std::move(memory));
  }

  [[nodiscard]] const Programs& programs() const { return team_->programs; }

  Findings checked_run(std::optional<Index> corrupt) {
    each_local([&](int index) { arenas_[index]->poison(); });
    run(1);
    if (corrupt) spoil(*corrupt);
    std::vector<Findings> found(local_.size());
    each_local([&](int index) { found[index] = arenas_[index]->check(); });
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
    for (std::size_t device = 0; device < programs().size(); ++device) {
      const std::vector<double>& numbers = all[team_->seats[device].process];
      std::size_t& at = next[team_->seats[device].process];
      for (Interval& each : result.steps.emplace_back(programs()[device].steps.size())) {
        each = {numbers[at], numbers[at + 1]};
        at += 2;
      }
    }
    return result;
  }

 private:
  /// A device has at most a connection from each other device, however many ranks share it.
  [[nodiscard]] std::vector<Index> with_nccl_buffers(std::vector<Index> bytes) const {
    const std::vector<Index> buffers = nccl_buffer_bytes(plan_);
    const Index most = nccl_connection_bytes * (std::ssize(bytes) - 1);
    for (std::size_t device = 0; device < bytes.size(); ++device) {
      Index sum = 0;
      for (const Rank rank : team_->seats[device].ranks) sum += buffers[rank];
      bytes[device] += std::min(sum, most);
    }
    return bytes;
  }

  /// Calls `work` for each device of this process, counted from 0, on all cores.
  void each_local(const std::function<void(int)>& work) const {
    std::atomic<int> next = 0;
    std::vector<std::future<void>> workers(
        std::min<std::size_t>(std::max(1U, std::thread::hardware_concurrency()), local_.size()));
    for (std::future<void>& worker : workers) {
      worker = std::async(std::launch::async, [&] {
        for (int index = next++; index < std::ssize(local_); index = next++) work(index);
      });
    }
    for (std::future<void>& worker : workers) worker.get();
  }

  /// Flips one bit of one target element. Every process picks the same device.
  void spoil(Index seed) {
    std::string mine;
    for (const auto& arena : arenas_) mine += arena->has_outputs() ? '1' : '0';
    const std::vector<std::string> all = world_.gather(mine, "to spoil a value");
    std::vector<std::pair<int, int>> candidates;  // process, and its device
    for (int process = 0; process < std::ssize(all); ++process) {
      for (int index = 0; index < std::ssize(all[process]); ++index) {
        if (all[process][index] == '1') candidates.emplace_back(process, index);
      }
    }
    if (candidates.empty()) {
      throw InputError("--corrupt has nothing to spoil: this job has no target elements");
    }
    Dice dice(0, seed);
    const auto [process, index] =
        candidates[dice.up_to(static_cast<std::uint32_t>(candidates.size()) - 1)];
    if (process == world_.process()) arenas_[index]->spoil(dice);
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
    const program::Program& stuck = programs()[local_[stalled.part]];
    const program::Step& step = stuck.steps[stalled.step];
    const bool known = stalled.operation >= 0;
    const int id = known ? stalled.operation : step.operations.front();
    const Operation& operation = plan_.schedule.operations[id];
    std::string what = fmt::format("operation {}, {}", id, to_string(operation));
    if (!operation.range.empty()) what += ", " + describe_range(*plan_.job, operation.range);
    if (!known && step.operations.size() > 1) {
      what += fmt::format(", or one of {} more that run with it", step.operations.size() - 1);
    }
    return fmt::format(
        "timed out after {}: the {} lane of rank {} (process {}) has not finished {}. A peer is "
        "lost or stuck, or the run needs a longer --timeout",
        format_seconds(world_.timeout()), name_of(step.lane),
        format_ranks(ranks_in(stuck, step, plan_.schedule)), world_.process(), what);
  }

  const Plan& plan_;
  World& world_;
  std::shared_ptr<Team> team_;
  program::Lowering lowering_;
  std::vector<int> local_;  // this process's devices
  std::vector<std::unique_ptr<Arena>> arenas_;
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
  const std::size_t devices = take_seats(job, collective.ranks, backend, world, method).all.size();
  if (program::has_nccl_function(collective.op) && devices < collective.ranks.size()) {
    return fmt::format("NCCL's own collectives need a GPU for each rank, and {} ranks share {}",
                       collective.ranks.size(), devices);
  }
  const bool fp8 = is_floating(collective.dtype) && size_of(collective.dtype) == 1;
  const std::vector<std::string> able =
      world.gather(backend.nccl_reduces_fp8() ? "yes" : "no", "to compare their GPUs");
  if (fp8 && program::reduces_values(collective.op) && std::ranges::count(able, "no") > 0) {
    return "NCCL reduces FP8 only from 2.24 on, and on GPUs from Hopper on";
  }
  return program::nccl_lacks(collective);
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
  const Seats seats = take_seats(*plan.job, ranks, backend, world, method);
  Trial trial(plan, seats, backend, world);
  Measurement result{.devices = static_cast<int>(trial.programs().size())};
  if (backend.has_nccl() && seats.hosts < seats.nodes && !method.any_hosts) {
    result.notes.push_back(fmt::format(
        "the plan's {} nodes share one host, so no message crosses a NIC, and the measured time "
        "says nothing of the prediction",
        seats.nodes));
  }
  if (seats.hosts > seats.nodes && !method.any_hosts) {
    result.notes.push_back(fmt::format("each node of the plan has one host, so {} of {} hosts idle",
                                       seats.hosts - seats.nodes, seats.hosts));
  }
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

  result.ranks = rank_times(trial.programs(), plan.schedule, samples);
  result.trace = make_trace(trial.programs(), plan.schedule.operations.size(),
                            *std::ranges::find(samples, result.seconds.median, &Sample::seconds));
  result.trace.origin = "measured on " + backend.hardware();
  return result;
}

}  // namespace restitch::hw
