// Two levels: a value enters each domain once, along a rail, and NVLink does the rest. Chunks keep
// both kinds of link busy at once.
#include <algorithm>
#include <bit>

#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/collective/group.hpp"
#include "restitch/planner/collective/scatter_gather.hpp"
#include "restitch/planner/collective/spread.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {
namespace {

/// A larger domain doubles its way to everyone, in far fewer messages.
constexpr Index largest_direct_domain = 8;
/// A message for every block and rank grows with the square of the ranks. Beyond so many, blocks
/// travel in windows.
constexpr Index most_ranks_with_single_blocks = 256;

void share_in_domain(Spread& spread, int round, Rank from, const Domain& domain, Range range) {
  for (const Rank to : domain.members) spread.move(round, from, to, range);
}

/// Each domain cuts a chunk among its gateways, or among its members where it is alone. The ranks
/// that stand for the same positions in the different domains double between them.
class AllReduceLevels {
 public:
  explicit AllReduceLevels(std::span<const Domain> domains) : domains_(domains) {}

  Spread operator()(Range range) const {
    Spread spread{.joint = range};
    const int round = across_domains(spread, range);
    for (const Domain& domain : domains_) within_domain(spread, round, domain, range);
    return spread;
  }

 private:
  [[nodiscard]] const std::vector<Rank>& leaders(const Domain& domain) const {
    return domains_.size() > 1 ? domain.gateways : domain.members;
  }

  int across_domains(Spread& spread, Range range) const {
    int round = 0;
    std::vector<Index> turn(domains_.size());  // in each domain, the leader of the next positions
    for (Range segment{range.begin, range.begin}; segment.end < range.end;) {
      segment = {segment.end, range.end};
      std::vector<Rank> group;
      for (std::size_t i = 0; i < domains_.size(); ++i) {
        const std::vector<Rank>& ranks = leaders(domains_[i]);
        while (even_part(range, std::ssize(ranks), turn[i]).end <= segment.begin) ++turn[i];
        segment = intersect(segment, even_part(range, std::ssize(ranks), turn[i]));
        group.push_back(ranks[turn[i]]);
      }
      const std::vector<Index> bounds = even_bounds(segment, std::ssize(group));
      for (std::size_t i = 0; i < group.size(); ++i) {
        spread.origins.push_back({{bounds[i], bounds[i + 1]}, group[i]});
      }
      round = spread_by_doubling(spread, 0, group, bounds);
    }
    return round;
  }

  void within_domain(Spread& spread, int round, const Domain& domain, Range range) const {
    const std::vector<Rank>& ranks = leaders(domain);
    const std::vector<Index> bounds = even_bounds(range, std::ssize(ranks));
    if (ranks == domain.members && std::ssize(ranks) > largest_direct_domain) {
      spread_by_doubling(spread, round, ranks, bounds);
      return;
    }
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      share_in_domain(spread, round, ranks[i], domain, {bounds[i], bounds[i + 1]});
    }
  }

  std::span<const Domain> domains_;
};

Pipeline all_reduce_levels(const Job& job, std::span<const Domain> domains) {
  return {.spread =
              [&job, domains](Chunk chunk) {
                return AllReduceLevels(domains)(chunk.of({0, job.demand.positions()}));
              },
          .fill = domains.size() > 1 ? 2 : 1};
}

/// All-gather and reduce-scatter. An owner serves a few domains a round, each through one gateway,
/// which shares the block in the round after.
Pipeline block_levels(const Job& job, std::span<const Domain> domains, Index max_operations) {
  const Index count = std::ssize(domains);
  std::vector<Block> blocks = blocks_of(job, {});
  require_room(job, std::ssize(blocks) * (std::ssize(job.workload().ranks) - 1), max_operations);
  std::vector<Index> home(job.topology.gpus());
  std::vector<Index> seat(job.topology.gpus());  // among all ranks: spreads unequal domains evenly
  for (Index i = 0, next = 0; i < count; ++i) {
    for (const Rank rank : domains[i].members) {
      home[rank] = i;
      seat[rank] = next++;
    }
  }
  const Wire nic = job.topology.fastest_nic(job.workload().ranks);
  const Index fewest = nic.pair_rate < unlimited ? 2 : 1;  // one peer would not fill a NIC
  const Index per_round = std::max(fewest, ceil_div(count - 1, worthwhile_rounds(job, 1)));
  const auto spread = [=](Chunk chunk) {
    Spread result;
    for (const Block& block : blocks) {
      const Range range = chunk.of(block.range);
      result.origins.push_back({range, block.owner});
      share_in_domain(result, 0, block.owner, domains[home[block.owner]], range);
      for (Index distance = 1; distance < count; ++distance) {
        const Domain& domain = domains[(home[block.owner] + distance) % count];
        const auto round = static_cast<int>((distance - 1) / per_round);
        const Rank gateway = domain.gateway(seat[block.owner]);
        result.move(round, block.owner, gateway, range);
        share_in_domain(result, round + 1, gateway, domain, range);
      }
    }
    return result;
  };
  const bool overlaps = count > 1 || reduces(job.workload().collective->op);
  return {.spread = spread,
          .period = static_cast<int>(std::max<Index>(1, ceil_div(count - 1, per_round))),
          .fill = overlaps ? 1 : 0};
}

/// Broadcast and reduce. The root deals stripes to its gateways, and each runs along its rail.
Pipeline rooted_levels(const Job& job, std::span<const Domain> domains) {
  const Rank root = job.workload().collective->root;
  Domain home = domains.front();
  Domain others = home;
  std::erase(others.members, root);
  if (domains.size() == 1 && !others.members.empty()) home.gateways = others.members;
  const Index stripes = domains.size() == 1 ? std::ssize(home.gateways) : stripe_count(domains);
  const auto spread = [=, &job](Chunk chunk) {
    const Range share = chunk.of({0, job.demand.positions()});
    Spread result{.origins = {{share, root}}};
    for (Index stripe = 0; stripe < stripes; ++stripe) {
      const Range range = even_part(share, stripes, stripe);
      Rank gateway = home.gateway(stripe);
      int round = 1;
      if (gateway == root) {
        // The root's port is full with the other stripes, so its own goes along a chain.
        spread_along(result, 0, home.starting_at(root), range);
      } else {
        result.move(0, root, gateway, range);
        share_in_domain(result, round, gateway, others, range);
      }
      for (const Domain& domain : domains.subspan(1)) {
        result.move(round++, gateway, domain.gateway(stripe), range);
        gateway = domain.gateway(stripe);
        share_in_domain(result, round, gateway, domain, range);
      }
    }
    return result;
  };
  const std::size_t depth = domains.size() == 1 ? 1 : std::max(domains.size(), home.members.size());
  return {.spread = spread, .fill = static_cast<int>(depth)};
}

/// What has one receiver changes rails over NVLink, so that it crosses the network on one rail. It
/// does so at the root where there is one, which thereby uses all NICs of its domain.
Pipeline rail_relays(const Job& job, std::span<const Domain> domains, Index max_operations) {
  require_room(job, 2 * std::ssize(job.demand.streams), max_operations);
  std::vector<const Domain*> home(job.topology.gpus());
  std::vector<Index> seat(job.topology.gpus());
  for (const Domain& domain : domains) {
    for (Index i = 0; i < std::ssize(domain.members); ++i) {
      home[domain.members[i]] = &domain;
      seat[domain.members[i]] = i * std::ssize(domain.gateways) / std::ssize(domain.members);
    }
  }
  const bool at_receiver = job.workload().collective->op == CollectiveOp::gather;
  const auto spread = [=, &job](Chunk chunk) {
    Spread result;
    for (const Stream& stream : job.demand.streams) {
      const Rank from = job.demand.holders(stream).front().rank;
      const Rank to = job.demand.needers(stream).front();
      const Rank relay = home[from] == home[to] ? to
                         : at_receiver          ? home[to]->gateway(seat[from])
                                                : home[from]->gateway(seat[to]);
      result.move(0, from, relay, chunk.of(stream.range));
      result.move(1, relay, to, chunk.of(stream.range));
    }
    return result;
  };
  return {.spread = spread, .fill = domains.size() > 1 ? 1 : 0};
}

}  // namespace

Schedule plan_hierarchical(const Job& job, Index max_operations) {
  const Collective& collective = *job.workload().collective;
  const CollectiveOp op = collective.op;
  if ((op == CollectiveOp::all_gather || op == CollectiveOp::reduce_scatter) &&
      std::ssize(collective.ranks) > most_ranks_with_single_blocks && collective.bytes > 0) {
    return plan_scatter_gather(job, job.options().extra_memory.value_or(limits::total_bytes),
                               max_operations);
  }
  const std::vector<Domain> domains =
      domains_from(job.topology, job.workload().ranks, collective.root);
  const Pipeline pipeline = is_point_to_point(op) ? rail_relays(job, domains, max_operations)
                            : has_root(op)        ? rooted_levels(job, domains)
                            : op == CollectiveOp::all_reduce
                                ? all_reduce_levels(job, domains)
                                : block_levels(job, domains, max_operations);
  return schedule_of(job, max_operations, pipeline,
                     domains.size() > 1 ? "along rails and across NVLink" : "across NVLink");
}

}  // namespace restitch::collective
