// Waves use the same staging memory in turn. So on each rank, whatever touches a source or a target
// goes in strict order of phases: quantising a wave's source, moving the wave, quantising its
// target, and then the next wave.

#include <fmt/core.h>

#include <set>

#include "restitch/verify/checks.hpp"
#include "restitch/verify/memory.hpp"

namespace restitch {
namespace {

constexpr Index phases_per_wave = 3;

Index quantizing_phase(Side side, Index wave) {
  return phases_per_wave * wave + (side == Side::source ? 0 : 2);
}

struct RankPhases {
  Index phase = -1;
  LaneSteps current = no_steps;  // the last steps of this phase
  LaneSteps earlier = no_steps;
  std::set<Index> quantized;
};

}  // namespace

void check_waves(const Job& job, const Schedule& schedule, const Steps& steps, Diagnostics& found) {
  const int waves = job.workload().waves;
  if (waves <= 1) return;
  const std::vector<LaneSteps> clocks = lane_clocks(steps);
  std::vector<RankPhases> ranks(job.topology.gpus());
  for (int id = 0; id < std::ssize(schedule.operations); ++id) {
    const Operation& operation = schedule.operations[id];
    const bool quantizes = operation.kind == OpKind::quantize;
    if (operation.range.empty() && !quantizes) continue;
    const Side side = operation.from.space == Space::source ? Side::source : Side::target;
    const Index phase = quantizes
                            ? quantizing_phase(side, operation.from.offset)
                            : phases_per_wave * job.demand.streams_in(operation.range)[0].wave + 1;
    const std::span<const int> ends = steps.of_operation(id);
    for (std::size_t end = 0; end <= operation.to.size(); ++end) {
      const Place& place = end == 0 ? operation.from : operation.to[end - 1];
      if (place.space == Space::scratch && !quantizes) continue;
      const int step = ends[std::min(end, ends.size() - 1)];
      RankPhases& rank = ranks[place.rank];
      if (phase > rank.phase) std::tie(rank.phase, rank.earlier) = std::pair(phase, rank.current);
      const auto own = static_cast<int>(operation.lane);
      bool ordered =
          phase == rank.phase && (!quantizes || end != 0 || rank.quantized.insert(phase).second);
      for (int lane = 0; lane < lane_count; ++lane) {
        const bool in_sequence = rank.earlier[lane] == step && !is_communication(operation.lane);
        ordered = ordered && (in_sequence || rank.earlier[lane] <= clocks[step][lane]);
      }
      if (!ordered) {
        return found.push_back(
            fmt::format("rank {}: {} does not wait for its turn at the staging copies", place.rank,
                        name_operation(schedule, id)));
      }
      rank.current[own] = step;
    }
  }
  for (const Rank rank : job.workload().ranks) {
    for (int wave = 0; wave < waves; ++wave) {
      for (const Side side : {Side::source, Side::target}) {
        if (job.footprints[rank].quantize_traffic(side, wave) == 0 ||
            ranks[rank].quantized.contains(quantizing_phase(side, wave)))
          continue;
        return found.push_back(fmt::format("rank {}: wave {} is never quantised", rank, wave));
      }
    }
  }
}

}  // namespace restitch
