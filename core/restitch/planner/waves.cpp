// Positions go by wave first, and within a wave as they do in that wave's own job. So a wave's
// schedule only has to be shifted, in positions and in rounds. All padding is in the first wave.

#include "restitch/planner/waves.hpp"

#include <fmt/core.h>

#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/demand/layout_classes.hpp"

namespace restitch {
namespace {

class WaveJoiner {
 public:
  explicit WaveJoiner(int gpus) : latest_(gpus, no_rounds) {}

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

  Schedule schedule;

 private:
  using Rounds = std::array<int, lane_count>;
  static constexpr Rounds no_rounds{-1, -1, -1, -1};

  std::vector<Rounds> latest_;  // by rank and lane
};

Schedule quantizing_step(const Job& job, Side side, int wave) {
  const Space space = side == Side::source ? Space::source : Space::target;
  Schedule part;
  for (const Rank rank : job.workload().ranks) {
    const Place place{.rank = rank, .space = space, .offset = wave};
    if (job.footprints[rank].quantize_traffic(side, wave) > 0)
      part.operations.push_back({OpKind::quantize, Lane::local, 0, {}, place, {place}});
  }
  return part;
}

/// Numbers the waves so that one schedule serves all with the same number. Their tensors, in the
/// order of positions, differ only in name and in where their shards begin.
std::vector<int> wave_kinds(const Job& job) {
  using Form = std::tuple<int, int, DType, DType, Index, int, bool>;
  LayoutClasses classes(LayoutClasses::Leeway::shard_offsets);
  std::vector<std::vector<Form>> contents(job.workload().waves);
  for (const Family& family : job.demand.families) {
    for (const int index : family.tensors) {
      const Tensor& tensor = job.workload().tensors[index];
      contents[tensor.wave].emplace_back(
          classes.of(*tensor.source.layout), classes.of(*tensor.target.layout), tensor.source.dtype,
          tensor.target.dtype, tensor.count, tensor.stage, tensor.gathers);
    }
  }
  std::map<std::vector<Form>, int> numbers;
  std::vector<int> kinds;
  kinds.reserve(contents.size());
  for (std::vector<Form>& content : contents)
    kinds.push_back(numbers.try_emplace(std::move(content), numbers.size()).first->second);
  return kinds;
}

struct WavePlan {
  Schedule schedule;
  Index positions = 0;
};

/// Plans one wave as a job of its own.
class WavePlanner {
 public:
  WavePlanner(const Job& job, std::function<Schedule(const Job&)> plan)
      : job_(job),
        plan_(std::move(plan)),
        part_(job.problem()),
        staging_(std::ranges::max(job.footprints, {}, &Footprint::staging_bytes).staging_bytes) {
    part_.workload.quantizations.clear();
    part_.workload.waves = 1;
    if (std::optional<Index>& cap = part_.options.extra_memory)
      cap = std::max<Index>(*cap - staging_, 0);
  }

  WavePlan plan(int wave) {
    part_.workload.tensors.clear();
    for (const Tensor& tensor : job_.workload().tensors) {
      if (tensor.wave == wave) part_.workload.tensors.emplace_back(tensor).wave = 0;
    }
    const JobPtr part = make_job(part_);
    try {
      return {plan_(*part), part->demand.positions()};
    } catch (const NotApplicable& reason) {
      throw NotApplicable(part_.options.extra_memory ? with_staging(reason) : reason.what());
    } catch (const InputError& error) {
      throw InputError(with_staging(error));
    }
  }

 private:
  [[nodiscard]] std::string with_staging(const InputError& error) const {
    return fmt::format("{}; that is beside {} of the cap, which quantising takes", error.what(),
                       format_bytes(static_cast<double>(staging_)));
  }

  const Job& job_;
  std::function<Schedule(const Job&)> plan_;
  Problem part_;
  Index staging_;
};

}  // namespace

Schedule plan_in_waves(const Job& job, const std::function<Schedule(const Job&)>& plan_wave) {
  const std::vector<int> kinds = wave_kinds(job);
  std::vector<WavePlan> plans;  // by kind
  WavePlanner planner(job, plan_wave);
  Index operations = 0;
  for (int wave = 0; wave < std::ssize(kinds); ++wave) {
    if (kinds[wave] == std::ssize(plans)) plans.push_back(planner.plan(wave));
    operations += std::ssize(plans[kinds[wave]].schedule.operations) +
                  std::ssize(quantizing_step(job, Side::source, wave).operations) +
                  std::ssize(quantizing_step(job, Side::target, wave).operations);
    if (operations > limits::operations) {
      throw NotApplicable(fmt::format(
          "the plan needs more than the limit of {} operations; a larger cap needs fewer",
          limits::operations));
    }
  }

  WaveJoiner joiner(job.topology.gpus());
  joiner.schedule.operations.reserve(operations);
  joiner.schedule.method = fmt::format("{} waves with quantising between them; the last: {}",
                                       kinds.size(), plans[kinds.back()].schedule.method);
  Index position = 0;
  for (int wave = 0; wave < std::ssize(kinds); ++wave) {
    WavePlan& plan = plans[kinds[wave]];
    const bool recurs =
        std::ranges::find(kinds.begin() + wave + 1, kinds.end(), kinds[wave]) != kinds.end();
    joiner.append(quantizing_step(job, Side::source, wave), 0);
    joiner.append(recurs ? plan.schedule : std::move(plan.schedule), position);
    joiner.append(quantizing_step(job, Side::target, wave), 0);
    position += plan.positions;
  }
  return std::move(joiner.schedule);
}

}  // namespace restitch
