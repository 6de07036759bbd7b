// Each piece goes to each needer from the least loaded holder. A needer adds up a Partial itself.

#include "restitch/demand/locate.hpp"
#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/baselines/parcels.hpp"
#include "restitch/planner/groups.hpp"

namespace restitch {
namespace {

/// Such a stream needs no bucket, and goes as one message.
bool needs_no_staging(const Job& job, const Stream& stream) {
  const Format& format = job.demand.format(stream);
  return !format.partial() && format.source == format.target &&
         is_contiguous(job, stream.range, Side::source, job.demand.holders(stream).front().rank) &&
         is_contiguous(job, stream.range, Side::target, job.demand.needers(stream).front());
}

}  // namespace

Schedule plan_direct(const Job& job, Index max_operations) {
  const Demand& demand = job.demand;
  Builder builder(job, max_operations);
  RoundPacker packer(job);
  LeastLoaded senders(job);
  for (const Parcel& parcel : interleaved_parcels(job, max_operations)) {
    const Stream& stream = *parcel.stream;
    const Format& format = demand.format(stream);
    const bool whole = needs_no_staging(job, stream);
    if (whole && parcel.index > 0) continue;
    const Range range = whole ? stream.range : parcel.range;
    const Index bytes = range.size() * size_of(format.partial() ? format.source : format.wire);
    std::vector<std::optional<Slot>> sources(demand.holders(stream).size());

    std::vector<Rank> needers = demand.missing(stream);
    std::ranges::rotate(needers, needers.begin() + stream.holders % std::ssize(needers));
    for (const Rank needer : needers) {
      std::vector<Slot> own;
      std::vector<Ready> arrived;
      for (int term = 0; term < format.reduction.contributors; ++term) {
        const int holder = senders.choose(stream, term, needer, bytes);
        const Rank sender = demand.holders(stream)[holder].rank;
        if (!sources[holder]) sources[holder] = builder.source(sender, range);
        if (sender == needer) {
          own.push_back(*sources[holder]);
          continue;
        }
        const int round = packer.place(sender, {&needer, 1}, bytes, 0);
        arrived.push_back({round + 1, format.partial() ? builder.partial(needer, range)
                                                       : builder.inbox(needer, range)});
        builder.send(round, *sources[holder], arrived.back().slot, range);
      }
      if (!format.partial()) continue;
      const Ready sum = add_up(builder, own, std::move(arrived), range);
      builder.complete(sum.round - 1, sum.slot);
    }
  }
  return std::move(builder).finish("each piece straight to each rank that needs it");
}

}  // namespace restitch
