// Source replicas take consecutive blocks of the target's domains. The sources of a target shard
// are dealt among its replicas in a domain, the leaders; a piece is chained through the same leader
// of every domain in the block, and fans out over NVLink. Every target rank takes tensors in order,
// so pipeline stages follow one another.

#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/baselines/parcels.hpp"
#include "restitch/planner/groups.hpp"

namespace restitch {
namespace {

/// What the model plans but the library itself refuses, if anything.
std::string beyond_the_library(const Job& job) {
  for (const Family& family : job.demand.families) {
    const Tensor& tensor = job.workload().tensors[family.tensors.front()];
    if (tensor.source.dtype != tensor.target.dtype) return "casts";
    for (const Rank rank : tensor.source.layout->ranks()) {
      if (tensor.target.layout->shard_of(rank) != nullptr) return "overlapping meshes";
    }
    for (const Side side : {Side::source, Side::target}) {
      const std::optional<Mesh>& mesh = tensor.on(side).layout->mesh();
      int sharded = 0;
      for (std::size_t m = 0; mesh && m < mesh->shape.size(); ++m) {
        if (mesh->placements[m].kind != Placement::Kind::shard || mesh->shape[m] == 1) continue;
        if (++sharded > 1) return "two sharded mesh dims";
        if (tensor.shape()[mesh->placements[m].dim] % mesh->shape[m] != 0) return "uneven shards";
      }
    }
  }
  return "";
}

/// For each stream, the place of its source among the sources of its target shard.
std::vector<std::size_t> source_places(const Demand& demand) {
  std::vector<std::size_t> places;
  for (std::size_t s = 0; s < demand.streams.size(); ++s) {
    const bool same_shard = s > 0 && demand.streams[s].needers == demand.streams[s - 1].needers &&
                            demand.streams[s].stage == demand.streams[s - 1].stage;
    places.push_back(same_shard ? places.back() + 1 : 0);
  }
  return places;
}

}  // namespace

Schedule plan_nccl_m2n(const Job& job, Index max_operations) {
  const Demand& demand = job.demand;
  if (std::ranges::any_of(demand.formats, &Format::partial))
    throw NotApplicable("NCCL M2N does not reduce a Partial source");
  Builder builder(job, max_operations);
  RoundPacker packer(job);
  const std::vector<std::size_t> places = source_places(demand);
  std::vector<Parcel> parcels = interleaved_parcels(job, max_operations);
  std::ranges::stable_sort(parcels, {}, [](const Parcel& parcel) { return parcel.stream->stage; });

  std::vector<int> busy_until(job.topology.gpus());
  std::vector<int> stage_start = busy_until;
  int stage = 0;
  for (const Parcel& parcel : parcels) {
    const Stream& stream = *parcel.stream;
    if (std::exchange(stage, stream.stage) != stream.stage) stage_start = busy_until;
    const Range range = parcel.range;
    const Index bytes = range.size() * size_of(demand.format(stream).wire);
    const std::vector<std::vector<Rank>> domains = by_domain(job.topology, demand.missing(stream));
    const Index blocks = std::min(std::ssize(domains), std::ssize(demand.holders(stream)));
    for (Index block = 0; block < blocks; ++block) {
      const Rank sender = demand.holders(stream)[block].rank;
      const Range served = even_part({0, std::ssize(domains)}, blocks, block);
      std::vector<Rank> leaders;
      std::vector<Slot> chain;
      int earliest = 0;
      for (Index d = served.begin; d < served.end; ++d) {
        leaders.push_back(domains[d][places[&stream - demand.streams.data()] % domains[d].size()]);
        chain.push_back(builder.inbox(leaders.back(), range));
        earliest = std::max(earliest, stage_start[leaders.back()]);
      }
      const int round = packer.place(sender, leaders, bytes, earliest);
      builder.broadcast(round, builder.source(sender, range), chain, range);
      for (std::size_t i = 0; i < leaders.size(); ++i) {
        busy_until[leaders[i]] = std::max(busy_until[leaders[i]], round + 1);
        const std::vector<Rank> mates =
            ring_from(job.topology, leaders[i], domains[served.begin + i], 0);
        std::vector<Slot> fan;
        fan.reserve(mates.size());
        for (const Rank rank : mates) fan.push_back(builder.inbox(rank, range));
        builder.broadcast(packer.place(leaders[i], mates, bytes, round + 1), chain[i], fan, range);
      }
    }
  }
  const std::string refused = beyond_the_library(job);
  Schedule schedule = std::move(builder).finish(
      "chains through a leader in each domain, then NVLink" +
      (refused.empty() ? "" : " (the library itself refuses " + refused + ")"));
  schedule.timed_as_library = schedule.one_sided = true;
  return schedule;
}

}  // namespace restitch
