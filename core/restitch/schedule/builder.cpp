#include "restitch/schedule/builder.hpp"

#include <fmt/core.h>

#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/demand/locate.hpp"
#include "restitch/schedule/assemble.hpp"
#include "restitch/schedule/plan.hpp"

namespace restitch {
namespace {

int slot_index(Slot slot) { return static_cast<int>(slot); }

}  // namespace

Builder::Builder(const Job& job, Index max_operations)
    : job_(job), max_operations_(max_operations) {}

Slot Builder::add_slot(Place place, Range range, bool deliver) {
  slots_.push_back({place, range, deliver});
  return static_cast<Slot>(slots_.size() - 1);
}

Rank Builder::rank_of(Slot slot) const { return slots_[slot_index(slot)].place.rank; }

bool Builder::on_host(Slot slot) const { return is_on_host(job_, slots_[slot_index(slot)].place); }

Slot Builder::source(Rank rank, Range range) {
  return add_slot({rank, Space::source, job_.demand.format_at(range.begin).source}, range, false);
}

Slot Builder::target(Rank rank, Range range) {
  return add_slot({rank, Space::target, job_.demand.format_at(range.begin).target}, range, false);
}

Slot Builder::relay(Rank rank, Range range) {
  return add_slot({rank, Space::scratch, job_.demand.format_at(range.begin).wire}, range, false);
}

Slot Builder::partial(Rank rank, Range range) {
  return add_slot({rank, Space::scratch, job_.demand.format_at(range.begin).source}, range, false);
}

Slot Builder::inbox(Rank rank, Range range) {
  const Format& format = job_.demand.format_at(range.begin);
  if (format.wire == format.target && !job_.workload().target_on_host &&
      is_contiguous(job_, range, Side::target, rank) &&
      lacking(rank, range) == std::vector{range}) {
    return target(rank, range);
  }
  return add_slot({rank, Space::scratch, format.wire}, range, true);
}

std::vector<Range> Builder::lacking(Rank rank, Range range) const {
  const Demand& demand = job_.demand;
  const bool holds_anything = copies_locally_ && job_.footprints[rank].source_bytes > 0;
  const std::span<const Stream> streams = demand.streams_in(range);
  std::vector<Range> runs;
  if (!holds_anything && !streams.empty() && streams.front().needers == streams.back().needers) {
    if (demand.needs(streams.front(), rank)) runs.push_back(range);
    return runs;
  }
  int needers = -1;
  bool needs = false;
  for (const Stream& stream : streams) {
    if (stream.needers != needers) needs = demand.needs(stream, rank);
    needers = stream.needers;
    if (!needs || (holds_anything && demand.has_value(stream, rank))) continue;
    const Range part = intersect(stream.range, range);
    if (!runs.empty() && runs.back().end == part.begin) {
      runs.back().end = part.end;
    } else {
      runs.push_back(part);
    }
  }
  return runs;
}

void Builder::add(OpKind kind, Lane lane, int round, Range range, Slot from,
                  std::span<const Slot> to) {
  if (range.empty()) return;
  operations_ += std::ssize(to);
  if (operations_ > max_operations_) {
    throw NotApplicable(fmt::format(
        "the plan needs more than the limit of {} operations; larger buckets need fewer",
        max_operations_));
  }
  const auto place_in = [&](Slot slot) {
    const SlotInfo& info = slots_[slot_index(slot)];
    Place place = info.place;
    if (place.space == Space::scratch)
      place.offset = (range.begin - info.range.begin) * size_of(place.dtype);
    return place;
  };
  Draft& draft =
      drafts_.emplace_back(Draft{{kind, lane, round, range, place_in(from)}, slot_index(from)});
  for (const Slot slot : to) {
    draft.operation.to.push_back(place_in(slot));
    draft.to.push_back(slot_index(slot));
    int& last_write = slots_[slot_index(slot)].last_write;
    last_write = std::max(last_write, round);
  }
}

void Builder::add_bare(OpKind kind, Lane lane, int round, Place from, Place to) {
  drafts_.push_back({{kind, lane, round, {}, from, {to}}, -1, {-1}});
}

Slot Builder::staged(int round, Slot from, Range range, DType dtype) {
  const SlotInfo info = slots_[slot_index(from)];
  const bool in_one_run = info.place.space != Space::source ||
                          is_contiguous(job_, range, Side::source, info.place.rank);
  if (info.place.dtype == dtype && in_one_run && !on_host(from)) return from;
  if (info.packed >= 0) {
    // Holding a packed copy for long would cost more memory than packing again costs time.
    constexpr int rounds_kept = 2;
    const SlotInfo& packed = slots_[info.packed];
    if (packed.range == range && packed.place.dtype == dtype && packed.last_write <= round &&
        round <= packed.last_write + rounds_kept) {
      return static_cast<Slot>(info.packed);
    }
  }
  const Slot packed = add_slot({info.place.rank, Space::scratch, dtype}, range, false);
  slots_[slot_index(from)].packed = slot_index(packed);
  add(OpKind::copy, Lane::pack, round, range, from, {&packed, 1});
  return packed;
}

void Builder::add_message(OpKind kind, int round, Slot from, std::span<const Slot> to,
                          Range range) {
  if (range.empty() || to.empty()) return;
  const bool inside = std::ranges::all_of(
      to, [&](Slot slot) { return job_.topology.same_domain(rank_of(from), rank_of(slot)); });
  const Slot sent = staged(round, from, range, slots_[slot_index(to.front())].place.dtype);
  add(kind, inside ? Lane::nvlink : Lane::network, round, range, sent, to);
}

void Builder::send(int round, Slot from, Slot to, Range range) {
  if (rank_of(from) != rank_of(to))
    return add_message(OpKind::transfer, round, from, {&to, 1}, range);
  if (on_host(from) && on_host(to))
    from = staged(round, from, range, slots_[slot_index(from)].place.dtype);
  add(OpKind::copy, on_host(from) ? Lane::pack : Lane::local, round, range, from, {&to, 1});
}

void Builder::broadcast(int round, Slot from, std::span<const Slot> chain, Range range) {
  add_message(OpKind::broadcast, round, from, chain, range);
}

void Builder::reduce(int round, Slot from, Slot into, Range range) {
  if (on_host(from)) from = staged(round, from, range, slots_[slot_index(from)].place.dtype);
  add(OpKind::reduce, Lane::local, round, range, from, {&into, 1});
}

Slot Builder::complete(int round, Slot sum, bool deliver) {
  const SlotInfo info = slots_[slot_index(sum)];
  const Format& format = job_.demand.format_at(info.range.begin);
  if (format.reduction.divisor > 1)
    add(OpKind::divide, Lane::local, round, info.range, sum, {&sum, 1});
  if (format.source == format.wire) {
    slots_[slot_index(sum)].deliver = deliver;
    return sum;
  }
  const Slot cast =
      deliver ? inbox(info.place.rank, info.range) : relay(info.place.rank, info.range);
  send(round, sum, cast, info.range);
  return cast;
}

void Builder::signal(int round, Rank from, Rank to) {
  add_bare(OpKind::signal, job_.topology.same_domain(from, to) ? Lane::nvlink : Lane::network,
           round, {from}, {to});
}

void Builder::add_deliveries() {
  const std::size_t planned = slots_.size();
  for (std::size_t id = 0; id < planned; ++id) {
    const SlotInfo info = slots_[id];
    if (!info.deliver || info.last_write < 0) continue;
    for (const Range run : lacking(info.place.rank, info.range)) {
      send(info.last_write, static_cast<Slot>(id), target(info.place.rank, run), run);
    }
  }
}

/// Spread over the rounds in slices, so that no unpacking queues for long behind them. Returns
/// the number of rounds, which grows where slices from host to host take turns in scratch.
int Builder::add_local_copies(int rounds) {
  const Workload& workload = job_.workload();
  int most_rounds = rounds;
  const Demand& demand = job_.demand;
  std::vector<std::vector<Range>> kept(job_.footprints.size());
  for (const Stream& stream : demand.streams) {
    if (demand.format(stream).partial()) continue;
    for (const Holder& holder : demand.holders(stream)) {
      if (demand.needs(stream, holder.rank)) kept[holder.rank].push_back(stream.range);
    }
  }
  for (Rank rank = 0; rank < std::ssize(kept); ++rank) {
    Index total = 0;
    for (const Range range : kept[rank]) total += range.size();
    Index slices =
        job_.topology.memory_bandwidth(rank) == unlimited ? 1 : std::clamp(rounds, 1, 16);
    if (workload.source_on_host || workload.target_on_host) slices = std::min(rounds, 256);
    if (workload.source_on_host && workload.target_on_host && total > 0)
      slices = std::max<Index>(slices, 64);
    const Index span = std::max<Index>(rounds, slices);
    most_rounds = std::max(most_rounds, static_cast<int>(span));
    const Index slice = std::max<Index>(ceil_div(total, slices), 1 << 20);
    Index done = 0;
    for (const Range range : kept[rank]) {
      for (Index begin = range.begin; begin < range.end; begin += slice) {
        const Range part = intersect(range, {begin, begin + slice});
        send(static_cast<int>(done / slice * span / slices), source(rank, part), target(rank, part),
             part);
        done += part.size();
      }
    }
  }
  return most_rounds;
}

void Builder::add_whole_rank_work(int rounds) {
  std::vector<Draft> planned = std::exchange(drafts_, {});
  for (Rank rank = 0; rank < std::ssize(job_.footprints); ++rank) {
    const Footprint& footprint = job_.footprints[rank];
    const Place source{rank, Space::source};
    const Place target{rank, Space::target};
    if (footprint.source_quantize_traffic > 0)
      add_bare(OpKind::quantize, Lane::pack, 0, source, source);
    if (footprint.padding_bytes > 0) add_bare(OpKind::zero_fill, Lane::local, 0, target, target);
    if (footprint.target_quantize_traffic > 0)
      add_bare(OpKind::quantize, Lane::local, rounds, target, target);
  }
  // These go first within their steps.
  planned.insert(planned.begin(), drafts_.begin(), drafts_.end());
  drafts_ = std::move(planned);
}

Schedule Builder::finish(std::string method, int idle_rounds) && {
  int rounds = 1;
  for (const Draft& draft : drafts_) rounds = std::max(rounds, draft.operation.round + 1);
  add_deliveries();
  if (copies_locally_) rounds = add_local_copies(rounds);
  add_whole_rank_work(rounds);
  Schedule schedule = assemble(std::move(drafts_), slots_, job_.topology.gpus(), idle_rounds);
  schedule.method = std::move(method);
  return schedule;
}

}  // namespace restitch
