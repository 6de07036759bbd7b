// Every block goes straight between its owner and each other rank that it concerns.
#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/collective/group.hpp"
#include "restitch/planner/collective/spread.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {
namespace {

/// Enough to fill a link under any cap on a pair's rate, and few enough to simulate quickly.
constexpr int direct_peers_per_round = 32;

}  // namespace

Schedule plan_direct(const Job& job, Index max_operations) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  const int size = static_cast<int>(ranks.size());
  std::vector<int> place(job.topology.gpus());
  for (int i = 0; i < size; ++i) place[ranks[i]] = i;
  // Distances in whole domains give every rank of a large all-to-all the same load in each round.
  const bool by_domains = job.workload().collective->op == CollectiveOp::all_to_all &&
                          size > 2 * direct_peers_per_round;
  const int step =
      by_domains ? static_cast<int>(domains_of(job.topology, ranks)[0].members.size()) : 1;
  const int steps = static_cast<int>(ceil_div(size, step));

  std::vector<Block> blocks = blocks_of(job, ranks);
  std::erase_if(blocks, [](const Block& block) { return block.range.empty(); });
  const bool one_receiver = is_point_to_point(job.workload().collective->op);
  require_room(job, std::ssize(blocks) * (one_receiver ? 1 : size - 1), max_operations);
  const auto spread = [&](Chunk) {
    Spread result{.origins = blocks};
    for (const Block& block : blocks) {
      const Stream& stream = job.demand.streams_in(block.range).front();
      for (const Rank to : one_receiver ? job.demand.needers(stream) : ranks) {
        // In each round, every rank sends to the same distances, so no receiver is crowded.
        const int distance = (place[to] / step - place[block.owner] / step + steps - 1) % steps;
        result.move(distance * step / direct_peers_per_round, block.owner, to, block.range);
      }
    }
    return result;
  };
  return schedule_of(job, max_operations, {.spread = spread, .divisible = false}, "direct sends");
}

}  // namespace restitch::collective
