// Each target shard is dealt out in stripes among its replicas. A stripe is sent once, and then
// goes round the ring of the replicas.

#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/baselines/parcels.hpp"
#include "restitch/planner/groups.hpp"

namespace restitch {

Schedule plan_stripe_gather(const Job& job, Index max_operations) {
  const Demand& demand = job.demand;
  Builder builder(job, max_operations);
  RoundPacker packer(job);
  LeastLoaded senders(job);
  std::vector<Index> streams_of_shard(demand.needer_sets.size());
  for (const Stream& stream : demand.streams) ++streams_of_shard[stream.needers];
  const auto stripes = [&](const Stream& stream) {
    return ceil_div(std::ssize(demand.needers(stream)), streams_of_shard[stream.needers]);
  };

  std::vector<Index> dealt(job.topology.gpus());
  for (const Parcel& parcel : interleaved_parcels(job, max_operations, stripes)) {
    const Stream& stream = *parcel.stream;
    const Range range = parcel.range;
    const Index bytes = range.size() * size_of(demand.format(stream).wire);
    const std::vector<Rank> replicas = demand.missing(stream);
    const Rank first =
        *std::ranges::min_element(replicas, {}, [&](Rank rank) { return dealt[rank]; });
    dealt[first] += bytes;

    const int holder = senders.choose(stream, -1, first, bytes);
    const Rank sender = demand.holders(stream)[holder].rank;
    const int lead = demand.format(stream).partial() ? all_reduce_rounds : 0;
    const int round =
        sender == first ? lead + parcel.index : packer.place(sender, {&first, 1}, bytes, lead);
    const Slot stripe = builder.inbox(first, range);
    builder.send(round, finished_at(builder, job, round - lead, stream, holder, range).slot, stripe,
                 range);

    const auto channel = std::ranges::count_if(
        replicas, [&](Rank rank) { return rank < first && job.topology.same_domain(rank, first); });
    const std::vector<Rank> ring =
        ring_from(job.topology, first, replicas, static_cast<int>(channel));
    std::vector<Slot> chain;
    chain.reserve(ring.size());
    for (const Rank rank : ring) chain.push_back(builder.inbox(rank, range));
    builder.broadcast(packer.place(first, ring, bytes, round + 1), stripe, chain, range);
  }
  return with_nccl_chains(
      std::move(builder).finish("a stripe to each replica, then an all-gather among the replicas"));
}

}  // namespace restitch
