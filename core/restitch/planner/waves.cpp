// Positions go by wave first, and within a wave as they do in that wave's own job. So a wave's
// schedule only has to be shifted, in positions and in rounds. All padding is in the first wave.

#include "restitch/planner/waves.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"

namespace restitch {
namespace {

class WaveJoiner {
 public:
  explicit WaveJoiner(const Job& job) : job_(job), latest_(job.topology.gpus(), no_rounds) {}

  /// Appends operations, each rank's after all that it has had so far.
  void append(Schedule part, Index first_position) {
    const std::vector<Rounds> before = latest_;
    const int first_round = schedule.operations.empty() ? 0 : schedule.operations.back().round + 1;
    const auto enter = [&](Rank rank, const Operation& operation) {
      const auto own = static_cast<int>(operation.lane);
      if (std::exchange(latest_[rank][own], operation.round) >= first_round) return;
      for (int lane = 0; lane < lane_count; ++lane) {
        if (lane == own || before[rank][lane] < 0) continue;
        schedule.waits.push_back(
            {rank, operation.round, operation.lane, static_cast<Lane>(lane), before[rank][lane]});
      }
    };
    for (Operation& operation : part.operations) {
      operation.round += first_round;
      if (!operation.range.empty())
        operation.range = {operation.range.begin + first_position,
                           operation.range.end + first_position};
      enter(operation.from.rank, operation);
      for (const Place& place : operation.to) enter(place.rank, operation);
      schedule.operations.push_back(std::move(operation));
    }
    for (Wait wait : part.waits) {
      wait.round += first_round;
      wait.on_round += first_round;
      schedule.waits.push_back(wait);
    }
    schedule.timed_as_library = schedule.timed_as_library || part.timed_as_library;
    schedule.one_sided = schedule.one_sided || part.one_sided;
  }

  void append_quantizing(Side side, int wave) {
    const Space space = side == Side::source ? Space::source : Space::target;
    Schedule part;
    for (const Rank rank : job_.workload().ranks) {
      const Place place{.rank = rank, .space = space, .offset = wave};
      if (job_.footprints[rank].quantize_traffic(side, wave) > 0)
        part.operations.push_back({OpKind::quantize, Lane::local, 0, {}, place, {place}});
    }
    append(std::move(part), 0);
  }

  Schedule schedule;

 private:
  using Rounds = std::array<int, lane_count>;
  static constexpr Rounds no_rounds{-1, -1, -1, -1};

  const Job& job_;
  std::vector<Rounds> latest_;  // by rank and lane
};

}  // namespace

Schedule plan_in_waves(const Job& job, const std::function<Schedule(const Job&)>& plan_wave) {
  Problem problem = job.problem();
  const std::vector<Tensor> tensors = std::exchange(problem.workload.tensors, {});
  problem.workload.quantizations.clear();
  problem.workload.waves = 1;
  const Index staging =
      std::ranges::max(job.footprints, {}, &Footprint::staging_bytes).staging_bytes;
  if (std::optional<Index>& cap = problem.options.extra_memory)
    cap = std::max<Index>(*cap - staging, 0);

  WaveJoiner joiner(job);
  std::string method;
  Index position = 0;
  for (int wave = 0; wave < job.workload().waves; ++wave) {
    problem.workload.tensors.clear();
    for (const Tensor& tensor : tensors) {
      if (tensor.wave == wave) problem.workload.tensors.emplace_back(tensor).wave = 0;
    }
    const JobPtr part = make_job(problem);
    Schedule schedule;
    const auto with_staging = [&](const InputError& error) {
      return fmt::format("{}; that is beside {} of the cap, which quantising takes", error.what(),
                         format_bytes(static_cast<double>(staging)));
    };
    try {
      schedule = plan_wave(*part);
    } catch (const NotApplicable& reason) {
      throw NotApplicable(problem.options.extra_memory ? with_staging(reason) : reason.what());
    } catch (const InputError& error) {
      throw InputError(with_staging(error));
    }
    method = schedule.method;
    joiner.append_quantizing(Side::source, wave);
    joiner.append(std::move(schedule), position);
    joiner.append_quantizing(Side::target, wave);
    position += part->demand.positions();
    if (std::ssize(joiner.schedule.operations) > limits::operations) {
      throw NotApplicable(fmt::format(
          "the plan needs more than the limit of {} operations; a larger cap needs fewer",
          limits::operations));
    }
  }
  joiner.schedule.method = fmt::format("{} waves with quantising between them; the last: {}",
                                       job.workload().waves, method);
  return std::move(joiner.schedule);
}

}  // namespace restitch
