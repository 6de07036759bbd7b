#include "restitch/planner/auto/pipeline.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "restitch/base/quantity.hpp"
#include "restitch/planner/auto/mixed.hpp"
#include "restitch/planner/auto/rounds.hpp"
#include "restitch/planner/groups.hpp"
#include "restitch/schedule/builder.hpp"

namespace restitch {
namespace {

/// Moves each cut within a stream back to a multiple of 16 bytes: NCCL copies a message byte by
/// byte unless it is so aligned. It comes last, so that routing and ordering see equal chunks.
ChunkRoute with_aligned_cuts(const Demand& demand, ChunkRoute route) {
  for (Stop& stop : route.stops) {
    for (Index* cut : {&stop.range.begin, &stop.range.end}) {
      if (*cut == demand.positions()) continue;
      const Stream& stream = demand.streams_in({*cut, *cut + 1}).front();
      *cut -= (*cut - stream.range.begin) % (16 / size_of(demand.format(stream).wire));
    }
  }
  return route;
}

void emit_route(Builder& builder, const ChunkRoute& route, const std::vector<int>& rounds) {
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
    if (route.stops[index].completes) slot_of(index);
  }
}

/// Starts the shifts up to three latencies apart, and returns the rounds that this takes. A rank
/// has no clock to wait for, but a signal to another site takes one latency.
int stagger_shifts(const Job& job, const Ways& ways, const Routes& routes, Builder& builder) {
  constexpr int starts = 4;
  std::map<Rank, Rank> first_peers;
  for (const ChunkRoute& route : routes.chunks) {
    for (const Hop& hop : route.hops) {
      const Rank from = route.stops[hop.from].rank;
      const Rank to = route.stops[hop.to].rank;
      if (job.topology.site_of(from) != job.topology.site_of(to)) first_peers.emplace(from, to);
    }
  }
  for (const auto& [from, to] : first_peers) {
    for (int round = 0; round < ways.shift_of(from) % starts; ++round)
      builder.signal(round, from, to);
  }
  return std::min(ways.shifts(), starts) - 1;
}

}  // namespace

Pace pace_of(const Job& job) {
  const Demand& demand = job.demand;
  const Topology& topology = job.topology;
  Pace pace;
  bool uses_network = false;
  std::map<int, double> bytes_by_ring;
  for (const Stream& stream : demand.streams) {
    const std::vector<Rank> lacking = destinations(job, stream);
    if (lacking.empty()) continue;
    const int terms = demand.format(stream).reduction.contributors;
    std::map<int, std::set<int>> terms_in;
    for (const Holder& holder : demand.holders(stream))
      terms_in[topology.domain_of(holder.rank)].insert(holder.contributor);
    int remote = 0;
    for (std::size_t i = 0; i < lacking.size(); ++i) {
      const int domain = topology.domain_of(lacking[i]);
      if (i > 0 && domain == topology.domain_of(lacking[i - 1])) continue;
      const auto local = terms_in.find(domain);
      if (local == terms_in.end() || std::ssize(local->second) < terms) ++remote;
    }
    uses_network = uses_network || remote > 0;
    const int reduced_from =
        remote > 0 ? terms / static_cast<int>(terms_in.begin()->second.size()) : 0;

    pace.passes_on = pace.passes_on || lacking.size() > 1 || terms > 1;
    const double bytes =
        static_cast<double>(stream.range.size() * travelling_size(demand.format(stream))) *
        static_cast<double>(lacking.size() + terms - 1);
    pace.delivered_bytes += bytes;
    bytes_by_ring[std::max(remote, reduced_from)] += bytes;
  }
  double counted = 0;
  for (const auto& [ring, bytes] : bytes_by_ring) {
    if (counted < 0.9 * pace.delivered_bytes || pace.longest_ring == 0) pace.longest_ring = ring;
    counted += bytes;
  }
  const std::vector<Rank>& ranks = job.workload().ranks;
  const Wire wire = uses_network ? topology.fastest_nic(ranks) : topology.fastest_nvlink(ranks);
  pace.rate = wire.bandwidth * wire.efficiency;
  pace.round_overhead = wire.latency + topology.host().per_bucket + topology.host().per_message;
  pace.horizon = job.floor.seconds / wire.efficiency;
  if (is_mixed(job)) pace_by_trial(job, pace);
  return pace;
}

Schedule plan_pipeline(const Job& job, const Pace& pace, const Tuning& tuning) {
  const Chunks chunks = cut_chunks(job, tuning.chunk_bytes);
  // A small job is not worth a detour to level its links.
  const double horizon =
      (pace.horizon + pace.round_overhead) * (tuning.spread == Spread::tree ? 2.5 : 1);
  const Routes routes = route_chunks(job, chunks, tuning, horizon);
  const Ways ways(job, tuning);
  double round_seconds = static_cast<double>(chunks.bytes * tuning.chunks_per_round) / pace.rate;
  if (pace.mixed) round_seconds = fitting_round(ways, routes, chunks.bytes, round_seconds);
  std::vector<std::vector<int>> rounds = assign_rounds(job, routes, round_seconds, tuning);

  Builder builder(job);
  if (job.workload().on_host(Side::source)) builder.leave_local_copies();
  const int first_round = stagger_shifts(job, ways, routes, builder);
  int last_round = 0;
  for (std::size_t c = 0; c < routes.chunks.size(); ++c) {
    for (int& round : rounds[c]) round += first_round;
    emit_route(builder, with_aligned_cuts(job.demand, routes.chunks[c]), rounds[c]);
    for (const int round : rounds[c]) last_round = std::max(last_round, round);
  }
  const char* shape = tuning.spread == Spread::tree   ? "trees"
                      : tuning.spread == Spread::ring ? "rings"
                                                      : "the cheapest links";
  std::string method = chunks.all.empty()
                           ? "local work only"
                           : fmt::format("chunks of {} over {}, in {} round{}",
                                         format_bytes(static_cast<double>(chunks.bytes)), shape,
                                         last_round + 1, last_round > 0 ? "s" : "");
  if (tuning.shifts > 1) method += fmt::format(", with {} shifts between sites", tuning.shifts);
  return std::move(builder).finish(std::move(method), tuning.idle_rounds);
}

}  // namespace restitch
