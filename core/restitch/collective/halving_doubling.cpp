// Recursive halving to reduce and doubling to gather, in ceil(log2 n) rounds each. Every rank sends
// the least possible number of bytes, whether or not n is a power of two.
#include <algorithm>

#include "restitch/collective/algorithms.hpp"
#include "restitch/collective/group.hpp"
#include "restitch/collective/spread.hpp"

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

}  // namespace

Schedule plan_halving_doubling(const Job& job, Index max_operations) {
  // A message is one range, so the group goes in the order of its blocks. Only an all-reduce can
  // choose that order.
  const std::vector<Block> blocks = blocks_of(job, interleave_domains(job));
  std::vector<Rank> group;
  std::vector<Index> bounds{0};
  std::vector<bool> has_block(job.cluster().gpus());
  for (const Block& block : blocks) {
    group.push_back(block.owner);
    bounds.push_back(block.range.end);
    has_block[block.owner] = true;
  }
  for (const Rank rank : job.workload().ranks) {
    if (!has_block[rank]) group.push_back(rank);
  }
  bounds.resize(group.size() + 1, job.demand.positions());
  const auto spread = [&](Chunk) {
    Spread result{.origins = blocks, .joint = {0, job.demand.positions()}};
    spread_by_doubling(result, 0, group, bounds);
    return result;
  };
  return schedule_of(job, max_operations, {.spread = spread, .divisible = false},
                     "recursive halving and doubling");
}

}  // namespace restitch::collective
