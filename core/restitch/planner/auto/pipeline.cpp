#include "restitch/planner/auto/pipeline.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "restitch/base/quantity.hpp"
#include "restitch/planner/auto/emit.hpp"
#include "restitch/planner/auto/mixed.hpp"
#include "restitch/planner/auto/rounds.hpp"

namespace restitch {
namespace {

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

/// Refuses a plan before it is routed.
void require_few_enough_hops(const Job& job, const Chunks& chunks) {
  Index hops = 0;
  for (const Chunk& chunk : chunks.all) {
    hops += job.demand.format(chunk.streams[0]).reduction.contributors - 1;
    for (const std::vector<Rank>& ranks : *chunk.receivers) hops += std::ssize(ranks);
  }
  if (hops <= limits::operations) return;
  throw NotApplicable(fmt::format(
      "it would take {} messages on {} ranks, and the limit is {}; plan it on fewer ranks{}", hops,
      job.workload().ranks.size(), limits::operations,
      job.workload().collective ? ", or predict NCCL's own call with the strategy nccl" : ""));
}

}  // namespace

Pace pace_of(const Job& job) {
  const Demand& demand = job.demand;
  const Topology& topology = job.topology;
  Pace pace;
  bool uses_network = false;
  std::map<int, double> bytes_by_ring;
  std::vector<std::set<int>> domains_of_needers;
  for (const std::vector<Rank>& needers : demand.needer_sets) {
    std::set<int>& domains = domains_of_needers.emplace_back();
    for (const Rank rank : needers) domains.insert(topology.domain_of(rank));
  }
  for (const Stream& stream : demand.streams) {
    const int terms = demand.format(stream).reduction.contributors;
    std::size_t lacking = demand.needers(stream).size();
    std::map<int, std::set<int>> terms_in;
    for (const Holder& holder : demand.holders(stream)) {
      terms_in[topology.domain_of(holder.rank)].insert(holder.contributor);
      if (terms == 1 && !job.workload().source_on_host && demand.needs(stream, holder.rank))
        --lacking;
    }
    if (lacking == 0) continue;
    const std::set<int>& domains = domains_of_needers[stream.needers];
    const auto remote =
        static_cast<int>(std::ssize(domains) - std::ranges::count_if(terms_in, [&](const auto& in) {
                           return std::ssize(in.second) == terms && domains.contains(in.first);
                         }));
    uses_network = uses_network || remote > 0;
    const int reduced_from =
        remote > 0 ? terms / static_cast<int>(terms_in.begin()->second.size()) : 0;

    pace.passes_on = pace.passes_on || lacking > 1 || terms > 1;
    const double bytes =
        static_cast<double>(stream.range.size() * travelling_size(demand.format(stream))) *
        static_cast<double>(lacking + terms - 1);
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
  pace.horizon = job.effective_floor.seconds;
  if (is_mixed(job)) pace_by_trial(job, pace);
  return pace;
}

Schedule plan_pipeline(const Job& job, const Pace& pace, const Tuning& tuning) {
  const Chunks chunks = cut_chunks(job, tuning.chunk_bytes);
  require_few_enough_hops(job, chunks);
  // A small job is not worth a detour to level its links.
  const double horizon =
      (pace.horizon + pace.round_overhead) * (tuning.spread == Spread::tree ? 2.5 : 1);
  const Routes routes = route_chunks(job, chunks, tuning, horizon);
  const Ways ways(job, tuning);
  double round_seconds = static_cast<double>(chunks.bytes * tuning.chunks_per_round) / pace.rate;
  if (pace.mixed) round_seconds = fitting_round(ways, routes, chunks.bytes, round_seconds);
  std::vector<std::vector<int>> rounds = order_hops(job, routes, round_seconds, tuning);

  Builder builder(job);
  if (job.workload().on_host(Side::source)) builder.leave_local_copies();
  const int first_round = stagger_shifts(job, ways, routes, builder);
  int last_round = 0;
  for (std::size_t c = 0; c < routes.chunks.size(); ++c) {
    for (int& round : rounds[c]) round += first_round;
    emit_route(builder, job.demand, routes.chunks[c], rounds[c]);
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
