#include "restitch/planner/collective/spread.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "restitch/planner/collective/exchange.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {
namespace {

/// Chunks multiply a plan only up to these sizes, past which it costs seconds and gains little.
constexpr Index pipelined_operations = 250'000;
constexpr Index pipelined_operations_per_rank = 3'000;
/// Beyond this many rounds for each lost one, less than 3% is left to gain.
constexpr Index rounds_per_lost_round = 32;
constexpr Index least_grains_per_chunk = 32;
/// Keeps chunks from becoming absurdly small on a cluster where a round costs nothing.
constexpr double least_round_seconds = 1e-6;

/// A move is a transfer; run backwards, it is a transfer and a reduce.
Index operations_per_move(const Job& job) {
  const CollectiveOp op = job.workload().collective->op;
  return op == CollectiveOp::all_reduce ? 3 : reduces(op) ? 2 : 1;
}

double round_overhead(const Job& job) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  const double latency = job.topology.joint_wire(ranks.front(), ranks.back()).latency;
  return std::max(job.topology.host().per_bucket + latency, least_round_seconds);
}

/// Whether hiding a rank's adding, which reads two terms and writes one, pays for twice the rounds.
bool adding_outweighs_rounds(const Job& job, const Spread& spread) {
  int rounds = 0;
  for (const Move& move : spread.moves) rounds = std::max(rounds, move.round + 1);
  return 3.0 * job.workload().collective->bytes /
             job.topology.memory_bandwidth(job.workload().ranks.front()) >
         2 * rounds * round_overhead(job);
}

}  // namespace

Range Chunk::of(Range range) const {
  const Index unit = range.size() >= least_grains_per_chunk * count * grain ? grain : 1;
  const Range units = even_part({0, ceil_div(range.size(), unit)}, count, index);
  return intersect(range, {range.begin + units.begin * unit, range.begin + units.end * unit});
}

std::vector<Block> blocks_of(const Job& job, std::span<const Rank> owners) {
  const Demand& demand = job.demand;
  std::vector<Block> blocks;
  if (job.workload().collective->op == CollectiveOp::all_reduce) {
    for (Index i = 0; i < std::ssize(owners); ++i) {
      blocks.push_back({even_part({0, demand.positions()}, std::ssize(owners), i), owners[i]});
    }
    return blocks;
  }
  for (const Stream& stream : demand.streams) {
    blocks.push_back({stream.range, demand.format(stream).partial()
                                        ? demand.needers(stream).front()
                                        : demand.holders(stream).front().rank});
  }
  return blocks;
}

Index worthwhile_rounds(const Job& job, int fill) {
  // The minimum of (rounds + fill) * (overhead + floor / rounds).
  const double best = std::sqrt(fill * job.floor.seconds / round_overhead(job));
  return std::max<Index>(1, std::min(std::lround(best), fill * rounds_per_lost_round));
}

void require_room(const Job& job, Index moves, Index max_operations) {
  if (const Index needed = moves * operations_per_move(job); needed > max_operations) {
    throw NotApplicable(
        fmt::format("it would take about {} operations on {} ranks, and the limit is {}", needed,
                    job.workload().ranks.size(), max_operations));
  }
}

Schedule schedule_of(const Job& job, Index max_operations, const Pipeline& pipeline,
                     std::string method) {
  Spread whole = pipeline.spread({});
  const Index per_chunk = std::ssize(whole.moves) * operations_per_move(job);
  // A fifth of the limit is left for the copies and the split messages that the count leaves out.
  const Index room = std::min({max_operations / 5 * 4, pipelined_operations,
                               pipelined_operations_per_rank * std::ssize(job.workload().ranks)}) /
                     (per_chunk + 1);
  const bool adds_take_time =
      reduces(job.workload().collective->op) &&
      job.topology.memory_bandwidth(job.workload().ranks.front()) < unlimited;
  Index chunks = ceil_div(worthwhile_rounds(job, pipeline.fill), pipeline.period);
  if (adds_take_time && chunks == 1 && adding_outweighs_rounds(job, whole)) chunks = 2;
  chunks = pipeline.divisible ? std::max<Index>(1, std::min(room, chunks)) : 1;

  const int stride = adds_take_time && chunks > 1 ? 2 : 1;
  Exchange exchange(job, max_operations, stride);
  if (chunks == 1) {
    exchange.add(std::move(whole), 0);
  } else {
    method += fmt::format(", in {} chunks", chunks);
    const Index grain = 2 * std::ssize(job.workload().ranks);  // a tree has two stripes a rank
    for (int chunk = 0; chunk < chunks; ++chunk) {
      // Consecutive chunks take turns, the one adding while the other sends.
      const int turn = pipeline.period % stride == 0 ? chunk % stride : 0;
      exchange.add(pipeline.spread({chunk, chunks, grain}), chunk * pipeline.period + turn);
    }
  }
  return std::move(exchange).finish(std::move(method));
}

int spread_by_doubling(Spread& spread, int round, std::span<const Rank> group,
                       std::span<const Index> bounds) {
  const Index size = std::ssize(group);
  std::vector<Index> goals;  // how many blocks each member has after a round, the last round first
  for (Index goal = size; goal > 1; goal = ceil_div(goal, 2)) goals.push_back(goal);
  Index held = 1;
  for (const Index goal : std::views::reverse(goals)) {
    for (Index from = 0; from < size; ++from) {
      const Rank to = group[(from + size - held) % size];
      const Index end = from + goal - held;
      spread.move(round, group[from], to, {bounds[from], bounds[std::min(end, size)]});
      if (end > size) spread.move(round, group[from], to, {bounds[0], bounds[end - size]});
    }
    held = goal;
    ++round;
  }
  return round;
}

int spread_along(Spread& spread, int round, std::span<const Rank> chain, Range range) {
  for (std::size_t i = 1; i < chain.size(); ++i)
    spread.move(round++, chain[i - 1], chain[i], range);
  return round;
}

std::vector<Index> even_bounds(Range range, Index parts) {
  std::vector<Index> bounds{range.begin};
  for (Index i = 0; i < parts; ++i) bounds.push_back(even_part(range, parts, i).end);
  return bounds;
}

}  // namespace restitch::collective
