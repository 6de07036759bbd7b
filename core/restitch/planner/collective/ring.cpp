// Rings: each crosses into every domain once, through a NIC of its own, and carries an equal share.
#include <fmt/core.h>

#include <algorithm>

#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/collective/group.hpp"
#include "restitch/planner/collective/spread.hpp"
#include "restitch/schedule/builder.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {
namespace {

using Ring = std::vector<Rank>;

/// A ring leaves each domain through the gateway after the one that it entered by, and stays on
/// that rail into the next domain.
Ring ring_through(std::span<const Domain> domains, Index stripe) {
  Ring ring;
  for (const Domain& domain : domains) {
    const Rank entry = domain.gateway(stripe);
    const Rank exit = domain.gateway(++stripe);
    std::vector<Rank> order = domain.starting_at(entry);
    if (exit != entry && domains.size() > 1) {
      const auto place = std::ranges::find(order, exit);
      std::rotate(place, place + 1, order.end());
    }
    ring.insert(ring.end(), order.begin(), order.end());
  }
  return ring;
}

Ring ring_from(Ring ring, Rank first) {
  std::ranges::rotate(ring, std::ranges::find(ring, first));
  return ring;
}

/// A broadcast needs no chunks: the schedule has an operation for a finely pipelined chain.
Schedule broadcast_on_rings(const Job& job, Index max_operations, std::span<const Ring> rings,
                            std::string method) {
  Builder builder(job, max_operations);
  for (Index i = 0; i < std::ssize(rings); ++i) {
    const Range range = even_part({0, job.demand.positions()}, std::ssize(rings), i);
    const Ring ring = ring_from(rings[i], job.workload().collective->root);
    if (range.empty() || ring.size() == 1) continue;
    std::vector<Slot> chain;
    for (std::size_t hop = 1; hop < ring.size(); ++hop) {
      require_path(job.topology, ring[hop - 1], ring[hop]);
      chain.push_back(builder.inbox(ring[hop], range));
    }
    builder.broadcast(0, builder.source(ring.front(), range), chain, range);
  }
  return std::move(builder).finish(std::move(method));
}

}  // namespace

Schedule plan_ring(const Job& job, Index max_operations) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  const CollectiveOp op = job.workload().collective->op;
  const std::vector<Domain> domains = domains_of(job.topology, ranks);
  const int count = stripe_count(domains);
  std::vector<Ring> rings(count);
  for (int i = 0; i < count; ++i) rings[i] = ring_through(domains, i);
  std::string method = count == 1 ? "one ring" : fmt::format("{} rings", count);
  if (op == CollectiveOp::broadcast) {
    return broadcast_on_rings(job, max_operations, rings, std::move(method));
  }

  const std::vector<Block> blocks = blocks_of(job, ranks);
  const int hops = static_cast<int>(ranks.size()) - 1;
  require_room(job, std::min(std::ssize(blocks) * count, job.demand.positions()) * hops,
               max_operations);
  const auto spread = [&](Chunk chunk) {
    Spread result;
    for (const Block& block : blocks) {
      const Range share = chunk.of(block.range);
      result.origins.push_back({share, block.owner});
      for (int i = 0; i < std::min<Index>(count, block.range.size()); ++i) {
        spread_along(result, 0, ring_from(rings[i], block.owner),
                     even_part(share, std::min<Index>(count, block.range.size()), i));
      }
    }
    return result;
  };
  // With a block on every rank, every link is busy from the first round.
  const int fill = has_root(op) ? std::max(hops - 1, 0) : 0;
  return schedule_of(job, max_operations, {.spread = spread, .fill = fill}, std::move(method));
}

}  // namespace restitch::collective
