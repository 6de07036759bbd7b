// Multiplicative weights over a fixed set of routes: a link's price is exponential in its load, and
// each route's share of its stream grows or shrinks with its price against that of the others.

#include "restitch/planner/auto/shares.hpp"

#include <cmath>
#include <map>

namespace restitch {
namespace {

constexpr int levelling_steps = 150;
constexpr double last_steepness = 150;  // a link 2% below the busiest then costs a twentieth

/// The seconds that one element of a route takes on a link, or of a pair's cap.
struct ResourceUse {
  int resource = 0;
  double seconds = 0;
};

std::vector<std::vector<ResourceUse>> uses_of(const Job& job, const Ways& ways,
                                              const Chunks& chunks, const Routes& routes,
                                              int& resources) {
  std::vector<std::vector<ResourceUse>> uses(chunks.all.size());
  std::map<std::pair<Rank, Rank>, int> pairs;
  resources = static_cast<int>(ways.links().size());
  for (std::size_t c = 0; c < uses.size(); ++c) {
    for (const Hop& hop : routes.chunks[c].hops) {
      const Rank from = routes.chunks[c].stops[hop.from].rank;
      const Rank to = routes.chunks[c].stops[hop.to].rank;
      const double bytes =
          static_cast<double>(hop.bytes) / static_cast<double>(chunks.all[c].range.size());
      std::vector<LinkId> links;
      ways.append_route(from, to, links);
      for (const LinkId link : links) uses[c].push_back({link, bytes / ways.links()[link].rate});
      const double cap = from == to ? unlimited : job.topology.joint_wire(from, to).pair_rate;
      if (cap == unlimited) continue;
      const auto [pair, is_new] = pairs.try_emplace({from, to}, resources);
      resources += is_new ? 1 : 0;
      uses[c].push_back({pair->second, bytes / cap});
    }
  }
  return uses;
}

/// The chunks that make up each stream for one set of receivers, by position.
std::vector<std::vector<int>> siblings_of(const Chunks& chunks) {
  std::map<std::pair<const Stream*, const Receivers*>, std::vector<int>> of_stream;
  for (int c = 0; c < std::ssize(chunks.all); ++c) {
    const Chunk& chunk = chunks.all[c];
    if (chunk.streams.size() == 1) of_stream[{chunk.streams.data(), chunk.receivers}].push_back(c);
  }
  std::vector<std::vector<int>> siblings;
  for (auto& [key, members] : of_stream) {
    std::ranges::sort(members, {}, [&](int c) { return chunks.all[c].range.begin; });
    if (members.size() > 1) siblings.push_back(std::move(members));
  }
  return siblings;
}

bool have_same_shape(const ChunkRoute& a, const ChunkRoute& b) {
  const auto of_stop = [](const Stop& stop) {
    return std::tuple{stop.rank, stop.kind, stop.adds_own_term, stop.completes, stop.delivers};
  };
  const auto of_hop = [](const Hop& hop) { return std::pair{hop.from, hop.to}; };
  return std::ranges::equal(a.stops, b.stops, {}, of_stop, of_stop) &&
         std::ranges::equal(a.hops, b.hops, {}, of_hop, of_hop);
}

/// Lays the siblings end to end with their new sizes. Those with one route become one chunk.
void resize(const Chunks& chunks, const std::vector<int>& siblings, std::vector<double>& elements,
            Routes& routes) {
  const Index end = chunks.all[siblings.back()].range.end;
  std::vector<int> distinct;
  for (const int c : siblings) {
    const auto twin = std::ranges::find_if(distinct, [&](int other) {
      return have_same_shape(routes.chunks[c], routes.chunks[other]);
    });
    if (twin == distinct.end()) {
      distinct.push_back(c);
    } else {
      elements[*twin] += elements[c];
      routes.chunks[c] = {};
    }
  }
  Range range{0, chunks.all[siblings.front()].range.begin};
  for (const int c : distinct) {
    range = {range.end, c == distinct.back()
                            ? end
                            : std::min<Index>(end, range.end + std::llround(elements[c]))};
    for (Stop& stop : routes.chunks[c].stops) stop.range = range;
    for (Hop& hop : routes.chunks[c].hops)
      hop.bytes = hop.bytes / chunks.all[c].range.size() * range.size();
  }
}

}  // namespace

void level_shares(const Job& job, const Ways& ways, const Chunks& chunks, Routes& routes) {
  int resources = 0;
  const std::vector<std::vector<ResourceUse>> uses = uses_of(job, ways, chunks, routes, resources);
  const std::vector<std::vector<int>> streams = siblings_of(chunks);
  std::vector<double> elements;
  elements.reserve(chunks.all.size());
  for (const Chunk& chunk : chunks.all) elements.push_back(static_cast<double>(chunk.range.size()));
  std::vector<double> best = elements;
  // Equal chunks keep the ranks in step, which is worth more than a smaller gain.
  constexpr double worth_unequal_chunks = 1.01;
  double least = routes.busiest_seconds / worth_unequal_chunks;
  for (int step = 1; step <= levelling_steps; ++step) {
    std::vector<double> prices(resources);
    for (std::size_t c = 0; c < uses.size(); ++c) {
      for (const ResourceUse& use : uses[c]) prices[use.resource] += elements[c] * use.seconds;
    }
    const double busiest = std::ranges::max(prices);
    if (busiest < least) {
      routes.busiest_seconds = least = busiest;
      best = elements;
    }
    const double steepness = 10 + last_steepness * step / levelling_steps;
    for (double& price : prices) price = std::exp(steepness * (price / busiest - 1));
    for (const std::vector<int>& siblings : streams) {
      double before = 0, after = 0;
      for (const int c : siblings) {
        double price = 0;
        for (const ResourceUse& use : uses[c]) price += prices[use.resource] * use.seconds;
        before += elements[c];
        after += elements[c] *= std::pow(price, -1 / steepness);
      }
      for (const int c : siblings) elements[c] *= before / after;
    }
  }
  for (const std::vector<int>& siblings : streams) resize(chunks, siblings, best, routes);
  std::erase_if(routes.chunks, [](const ChunkRoute& route) { return route.stops.empty(); });
}

}  // namespace restitch
