// Follows the stamp map's routes, all at once and a bucket at a time: a send for one receiver, a
// broadcast for several. A Partial is first all-reduced in the sender's group.

#include <map>

#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/baselines/parcels.hpp"
#include "restitch/planner/groups.hpp"
#include "restitch/stamps/replicas.hpp"

namespace restitch {
namespace {

void send_along_route(Builder& builder, const Job& job, Ready value,
                      const std::vector<Rank>& receivers, Range range) {
  const Rank sender = builder.rank_of(value.slot);
  if (std::ranges::binary_search(receivers, sender))
    builder.send(value.round, value.slot, builder.inbox(sender, range), range);
  std::vector<Slot> chain;
  for (const Rank rank : ring_from(job.topology, sender, receivers, 0))
    chain.push_back(builder.inbox(rank, range));
  if (chain.size() == 1) return builder.send(value.round, value.slot, chain[0], range);
  builder.broadcast(value.round, value.slot, chain, range);
}

}  // namespace

Schedule plan_etha(const Job& job, Index max_operations) {
  const Demand& demand = job.demand;
  Builder builder(job, max_operations);
  std::map<int, Replicas> replicas_of_family;
  for (const Stream& stream : demand.streams) {
    const Piece& piece = demand.pieces_in(stream.range).front();
    const Tensor& tensor = job.workload().tensors[demand.families[piece.family].tensors.front()];
    const Replicas& replicas = replicas_of_family.try_emplace(piece.family, tensor).first->second;
    const std::vector<Holder> holders = replicas.holders(piece.source_cell);

    // Receivers by sender, and senders by the group that reduces for them.
    std::map<int, std::vector<Rank>> routes;
    for (const Rank needer : demand.missing(stream))
      routes[replicas.of_target(needer) % static_cast<int>(holders.size())].push_back(needer);
    std::map<std::vector<Rank>, std::vector<int>> groups;
    for (const auto& route : routes)
      groups[reduce_group(holders, route.first)].push_back(route.first);
    if (groups.empty()) continue;

    int round = 0;
    for (const Range range : cut_range(demand.format(stream), stream.range, job.options().bucket)) {
      for (const auto& [group, senders] : groups) {
        std::vector<Slot> values;
        for (const Rank rank : group) values.push_back(builder.source(rank, range));
        if (group.size() > 1) values = all_reduce(builder, job.topology, round, values, range);
        for (const int sender : senders) {
          Ready value{round, values[holders[sender].contributor]};
          if (group.size() > 1)
            value = {round + all_reduce_rounds,
                     builder.complete(round + all_reduce_rounds - 1, value.slot, false)};
          send_along_route(builder, job, value, routes[sender], range);
        }
      }
      ++round;
    }
  }
  return with_nccl_chains(
      std::move(builder).finish("along the stamp map's routes, a bucket per route at a time"));
}

}  // namespace restitch
