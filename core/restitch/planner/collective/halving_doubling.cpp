// Recursive halving to reduce and doubling to gather, in ceil(log2 n) rounds each. Every rank sends
// the least possible number of bytes, whether or not n is a power of two.
#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/collective/group.hpp"
#include "restitch/planner/collective/spread.hpp"

namespace restitch::collective {
namespace {

/// The first member of every domain, then the second of each, and so on. Ranks that are far apart
/// in this order, and so exchange the most, share a domain.
std::vector<Rank> interleave_domains(const Job& job) {
  const std::vector<Domain> domains = domains_of(job.topology, job.workload().ranks);
  std::vector<Rank> order;
  for (std::size_t member = 0; order.size() < job.workload().ranks.size(); ++member) {
    for (const Domain& domain : domains) {
      if (member < domain.members.size()) order.push_back(domain.members[member]);
    }
  }
  return order;
}

/// One for each of `group`; empty where the rank owns nothing.
std::vector<Block> blocks_in_order(const Job& job, std::span<const Rank> group) {
  std::vector<Range> owned(job.topology.gpus());
  for (const Block& block : blocks_of(job, group)) owned[block.owner] = block.range;
  std::vector<Block> blocks;
  for (const Rank rank : group) blocks.push_back({owned[rank], rank});
  return blocks;
}

/// A message is one range, so blocks that are not neighbours take a message each.
Spread double_block_by_block(const Job& job, std::span<const Rank> group) {
  Spread by_index;
  spread_by_doubling(by_index, 0, group, even_bounds({0, std::ssize(group)}, std::ssize(group)));
  Spread spread{.origins = blocks_in_order(job, group)};
  for (const Move& move : by_index.moves) {
    for (Index i = move.range.begin; i < move.range.end; ++i) {
      spread.move(move.round, move.from, move.to, spread.origins[i].range);
    }
  }
  return spread;
}

/// The blocks of `group` must follow each other, which those of ascending ranks do.
Spread double_in_runs(const Job& job, std::span<const Rank> group) {
  Spread spread{.origins = blocks_in_order(job, group), .joint = {0, job.demand.positions()}};
  std::vector<Index> bounds{0};
  for (const Block& block : spread.origins) bounds.push_back(bounds.back() + block.range.size());
  spread_by_doubling(spread, 0, group, bounds);
  return spread;
}

}  // namespace

Schedule plan_halving_doubling(const Job& job, Index max_operations) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  const Collective& collective = *job.workload().collective;
  const std::vector<Rank> interleaved = interleave_domains(job);
  const auto spread = [&](Chunk) {
    // Only an all-reduce can lay its blocks out to suit the order.
    if (collective.op == CollectiveOp::all_reduce) return double_in_runs(job, interleaved);
    const Index size = std::ssize(ranks);
    const double block_seconds =
        collective.bytes / (size * job.topology.fastest_nic(ranks).bandwidth);
    const bool worth_messages = interleaved != ranks && 2 * size * size <= max_operations &&
                                block_seconds > job.topology.host().per_message;
    return worth_messages ? double_block_by_block(job, interleaved) : double_in_runs(job, ranks);
  };
  return schedule_of(job, max_operations, {.spread = spread, .divisible = false},
                     "recursive halving and doubling");
}

}  // namespace restitch::collective
