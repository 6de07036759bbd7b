// One pipeline stage at a time, a bucket is all-gathered in the stage's first replica while that
// replica's first rank broadcasts the bucket before it to every target rank, which keeps its part.

#include <map>
#include <set>

#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/baselines/parcels.hpp"
#include "restitch/planner/groups.hpp"

namespace restitch {
namespace {

struct GatherStage {
  std::vector<Range> runs;
  std::set<Rank> ranks;
};

class GatherBroadcast {
 public:
  GatherBroadcast(const Job& job, Index max_operations) : job_(job), builder_(job, max_operations) {
    std::set<Rank> targets;
    for (const std::vector<Rank>& needers : job.demand.needer_sets)
      targets.insert(needers.begin(), needers.end());
    targets_.assign(targets.begin(), targets.end());
    double bytes = 0;
    for (const Stream& stream : job.demand.streams)
      bytes += static_cast<double>(job.demand.wire_bytes(stream));
    refuse_if_above(
        bytes / static_cast<double>(job.options().bucket) * static_cast<double>(targets_.size()),
        max_operations);
    if (std::ranges::any_of(job.demand.formats, &Format::partial))
      gather_rounds_ += all_reduce_rounds;
  }

  void add_stage(const GatherStage& stage) {
    members_.assign(stage.ranks.begin(), stage.ranks.end());
    senders_ = {members_.front()};
    for (const Rank rank : members_) {
      const bool own_nic = job_.topology.port_of(rank) != job_.topology.port_of(senders_.back());
      if (job_.options().broadcast_all_nics && own_nic &&
          job_.topology.node_of(rank) == job_.topology.node_of(senders_[0]))
        senders_.push_back(rank);
    }
    Index filled = 0;
    for (Range run : stage.runs) {
      const Format& format = job_.demand.format_at(run.begin);
      const Index size = size_of(format.partial() ? format.source : format.wire);
      while (!run.empty()) {
        if (filled + size > job_.options().bucket)
          std::tie(filled, round_) = std::pair{0, round_ + 1};
        const Range part =
            intersect(run, {run.begin, run.begin + (job_.options().bucket - filled) / size});
        for (int channel = 0; channel < std::ssize(senders_); ++channel)
          move(aligned_part(format, part, std::ssize(senders_), channel), channel);
        filled += part.size() * size;
        run.begin = part.end;
      }
    }
    ++round_;
  }

  Schedule finish() && {
    return with_nccl_chains(
        std::move(builder_).finish("all-gather a bucket, then broadcast it to every target rank"));
  }

 private:
  void chain(int round, Slot from, const std::vector<Rank>& ranks, int channel, Range range,
             const std::function<Slot(Rank)>& slot_on) {
    std::vector<Slot> slots;
    for (const Rank rank : ring_from(job_.topology, builder_.rank_of(from), ranks, channel))
      slots.push_back(slot_on(rank));
    builder_.broadcast(round, from, slots, range);
  }

  void move(Range range, int channel) {
    if (range.empty()) return;
    const Rank root = senders_[channel];
    const Slot bucket = builder_.inbox(root, range);
    const auto streams = job_.demand.streams_in(range);
    // The ring of the all-gather is modelled for up to this many parts; beyond, only the root's
    // copy is.
    constexpr std::size_t most_rings = 32;
    for (const Stream& stream : streams) {
      const Range part = intersect(stream.range, range);
      const Ready value = finished_at(builder_, job_, round_, stream, 0, part);
      const auto slot_on = [&](Rank rank) {
        return rank == root ? bucket : builder_.relay(rank, part);
      };
      const bool at_root = builder_.rank_of(value.slot) == root;
      if (at_root || streams.size() > most_rings)
        builder_.send(value.round, value.slot, bucket, part);
      if (streams.size() > most_rings) continue;
      chain(at_root ? value.round + 1 : value.round, at_root ? bucket : value.slot, members_,
            channel, part, slot_on);
    }
    chain(round_ + gather_rounds_, bucket, targets_, channel, range,
          [&](Rank rank) { return builder_.inbox(rank, range); });
  }

  const Job& job_;
  Builder builder_;
  std::vector<Rank> targets_;
  std::vector<Rank> members_;  // of the current stage
  std::vector<Rank> senders_;
  int gather_rounds_ = 1;
  int round_ = 0;
};

}  // namespace

Schedule plan_gather_broadcast(const Job& job, Index max_operations) {
  const Demand& demand = job.demand;
  std::map<int, GatherStage> stages;
  const Stream* previous = nullptr;
  for (const Stream& stream : demand.streams) {
    GatherStage& stage = stages[stream.stage];
    stage.ranks.insert(demand.holders(stream).front().rank);
    if (previous != nullptr && previous->stage == stream.stage &&
        previous->format == stream.format) {
      stage.runs.back().end = stream.range.end;
    } else {
      stage.runs.push_back(stream.range);
    }
    previous = &stream;
  }
  GatherBroadcast planner(job, max_operations);
  for (const auto& [number, stage] : stages) planner.add_stage(stage);
  return std::move(planner).finish();
}

}  // namespace restitch
