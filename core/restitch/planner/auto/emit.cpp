#include "restitch/planner/auto/emit.hpp"

#include "restitch/planner/groups.hpp"

namespace restitch {
namespace {

/// Moves each cut within a stream back to a multiple of 16 bytes: NCCL copies a message byte by
/// byte unless it is so aligned. It comes last, so that routing and ordering see equal chunks.
void align_cuts(const Demand& demand, ChunkRoute& route) {
  for (Stop& stop : route.stops) {
    for (Index* cut : {&stop.range.begin, &stop.range.end}) {
      if (*cut == demand.positions()) continue;
      const Stream& stream = demand.streams_in({*cut, *cut + 1}).front();
      *cut -= (*cut - stream.range.begin) % (16 / size_of(demand.format(stream).wire));
    }
  }
}

}  // namespace

void emit_route(Builder& builder, const Demand& demand, ChunkRoute route,
                const std::vector<int>& rounds) {
  align_cuts(demand, route);
  std::vector<std::optional<Slot>> slots(route.stops.size());
  std::vector<std::vector<Ready>> terms(route.stops.size());
  const auto slot_of = [&](int index) {
    const Stop& stop = route.stops[index];
    std::optional<Slot>& slot = slots[index];
    if (slot) return *slot;
    if (stop.kind == Stop::Kind::source) slot = builder.source(stop.rank, stop.range);
    if (stop.kind == Stop::Kind::inbox) slot = builder.inbox(stop.rank, stop.range);
    if (stop.kind == Stop::Kind::relay) slot = builder.relay(stop.rank, stop.range);
    if (slot) return *slot;
    std::vector<Slot> own;
    if (stop.adds_own_term) own.push_back(builder.source(stop.rank, stop.range));
    const Ready sum = add_up(builder, own, std::move(terms[index]), stop.range);
    return slot.emplace(stop.completes ? builder.complete(sum.round - 1, sum.slot, stop.delivers)
                                       : sum.slot);
  };
  for (std::size_t h = 0; h < route.hops.size(); ++h) {
    const Hop& hop = route.hops[h];
    const Stop& to = route.stops[hop.to];
    if (route.stops[hop.from].range.empty()) continue;
    const Slot into =
        to.kind == Stop::Kind::sum
            ? terms[hop.to]
                  .emplace_back(Ready{rounds[h] + 1, builder.partial(to.rank, to.range)})
                  .slot
            : slot_of(hop.to);
    builder.send(rounds[h], slot_of(hop.from), into,
                 intersect(route.stops[hop.from].range, to.range));
  }
  for (int index = 0; index < std::ssize(route.stops); ++index) {
    if (route.stops[index].completes && !route.stops[index].range.empty()) slot_of(index);
  }
}

}  // namespace restitch
