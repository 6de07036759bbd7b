#include "restitch/planner/auto/periodic.hpp"

#include <fmt/core.h>

#include <cmath>

#include "restitch/planner/auto/emit.hpp"
#include "restitch/planner/auto/shares.hpp"

namespace restitch {
namespace {

/// A chunk this many times smaller than the others hardly loads a link, so it is gathered with its
/// like, and cut into fewer slices.
constexpr Index negligible_ratio = 64;

/// Each hop as early as it can be. A sum gets a round for adding, so that no link waits for that.
std::vector<int> earliest_rounds(const Topology& topology, const ChunkRoute& route) {
  std::vector<int> ready(route.stops.size());
  std::vector<int> rounds;
  for (const Hop& hop : route.hops) {
    const Stop& to = route.stops[hop.to];
    const bool adds = to.kind == Stop::Kind::sum && topology.memory_bandwidth(to.rank) != unlimited;
    rounds.push_back(ready[hop.from]);
    ready[hop.to] = std::max(ready[hop.to], rounds.back() + (adds ? 2 : 1));
  }
  return rounds;
}

Index largest_hop(const ChunkRoute& route) {
  return route.hops.empty() ? 0 : std::ranges::max(route.hops, {}, &Hop::bytes).bytes;
}

ChunkRoute slice_of(ChunkRoute route, Index slices, Index slice) {
  const Range whole =
      std::ranges::max(route.stops, {}, [](const Stop& stop) { return stop.range.size(); }).range;
  const Range part = even_part(whole, slices, slice);
  for (Stop& stop : route.stops) {
    stop.range = {std::clamp(stop.range.begin, part.begin, part.end),
                  std::clamp(stop.range.end, part.begin, part.end)};
  }
  return route;
}

}  // namespace

Pattern find_pattern(const Job& job, const Pace& pace, const Tuning& tuning) {
  constexpr double margin = 1.02;  // lest a stream that is a little longer get one more chunk
  const auto bytes =
      static_cast<Index>(std::ceil(margin * pace.horizon * pace.rate / tuning.chunks_per_round));
  const Chunks chunks = cut_chunks(job, bytes, bytes / negligible_ratio);
  Routes routes = route_chunks(job, chunks, tuning, pace.horizon);
  level_shares(job, Ways(job, tuning), chunks, routes);
  Pattern pattern{.routes = std::move(routes.chunks),
                  .busiest_seconds = routes.busiest_seconds,
                  .chunk_bytes = std::max<Index>(1, chunks.bytes)};
  for (const ChunkRoute& route : pattern.routes) {
    for (const int round : pattern.rounds.emplace_back(earliest_rounds(job.topology, route)))
      pattern.depth = std::max(pattern.depth, round + 1);
    pattern.hops += std::ssize(route.hops);
  }
  return pattern;
}

Schedule plan_periodic(const Job& job, const Pattern& pattern, int periods, int idle_rounds) {
  Builder builder(job);
  if (job.workload().on_host(Side::source)) builder.leave_local_copies();
  for (std::size_t c = 0; c < pattern.routes.size(); ++c) {
    const ChunkRoute& route = pattern.routes[c];
    const Index slices = std::clamp<Index>(std::min(largest_hop(route), pattern.chunk_bytes) *
                                               negligible_ratio * periods / pattern.chunk_bytes,
                                           1, periods);
    for (Index slice = 0; slice < slices; ++slice) {
      std::vector<int> rounds = pattern.rounds[c];
      for (int& round : rounds) round += static_cast<int>(slice * periods / slices);
      emit_route(builder, job.demand, slice_of(route, slices, slice), rounds);
    }
  }
  const auto counted = [](Index count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  return std::move(builder).finish(
      fmt::format("{} with {} each, in {}", counted(std::ssize(pattern.routes), "route"),
                  counted(periods, "slice"), counted(periods + pattern.depth - 1, "round")),
      idle_rounds);
}

}  // namespace restitch
