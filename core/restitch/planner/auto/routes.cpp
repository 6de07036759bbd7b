#include "restitch/planner/auto/routes.hpp"

#include <map>
#include <numeric>

#include "restitch/planner/auto/readers.hpp"
#include "restitch/planner/auto/tree.hpp"
#include "restitch/planner/groups.hpp"

namespace restitch {
namespace {

class ChunkRouter {
 public:
  ChunkRouter(const Job& job, LinkPrices& prices, const Tuning& tuning)
      : job_(job), prices_(prices), grower_(job, prices, tuning) {}

  void allow_relays() { grower_.allow_relays(); }

  /// Takes the route's load off the links, and finds it anew.
  void reroute(const Chunk& chunk, ChunkRoute& route) {
    for (const Hop& hop : route.hops)
      prices_.load(route.stops[hop.from].rank, route.stops[hop.to].rank, -hop.bytes);
    route.stops.clear();
    route.hops.clear();
    route_ = &route;
    const Stream& stream = chunk.streams.front();
    if (job_.demand.format(stream).partial()) {
      spread(chunk.range, reduce(chunk), *chunk.receivers, chunk.turn);
    } else if (chunk.streams.size() > 1) {
      spread(chunk.range, gather(chunk), *chunk.receivers, chunk.turn);
    } else {
      spread(chunk.range, holders_of(stream, chunk.range, *chunk.receivers, chunk.turn),
             *chunk.receivers, chunk.turn);
    }
  }

 private:
  /// Ranks that have finished values, and their stops; -1 for a source that has none yet.
  struct Seeds {
    std::vector<Rank> ranks;
    std::vector<int> stops;
  };

  int add_stop(const Stop& stop) {
    route_->stops.push_back(stop);
    return static_cast<int>(route_->stops.size()) - 1;
  }

  Seeds holders_of(const Stream& stream, Range range, const Receivers& receivers, int turn) {
    Seeds seeds;
    for (const Holder& holder : job_.demand.holders(stream)) seeds.ranks.push_back(holder.rank);
    if (!job_.workload().on_host(Side::source)) {
      seeds.stops.assign(seeds.ranks.size(), -1);
      return seeds;
    }
    seeds.ranks = choose_readers(job_.topology, prices_, seeds.ranks, receivers, turn);
    const Index bytes = range.size() * size_of(job_.demand.format(stream).source);
    for (const Rank rank : seeds.ranks) {
      const bool wanted = std::ranges::any_of(receivers, [&](const std::vector<Rank>& ranks) {
        return std::ranges::binary_search(ranks, rank);
      });
      const int on_host = add_stop({range, rank});
      seeds.stops.push_back(
          add_stop({range, rank, wanted ? Stop::Kind::inbox : Stop::Kind::relay}));
      route_->hops.push_back({on_host, seeds.stops.back(), bytes});
      prices_.load(rank, rank, bytes);
    }
    return seeds;
  }

  /// With `into`, the one receiver's stop exists already.
  void spread(Range range, Seeds seeds, const Receivers& receivers, int turn, int into = -1) {
    const Index bytes = range.size() * size_of(job_.demand.format_at(range.begin).wire);
    std::vector<int>& stops = seeds.stops;
    const auto& tree = grower_.grow(seeds.ranks, receivers, bytes, turn, false);
    for (const TreeGrower::Vertex& vertex : std::span(tree).subspan(seeds.ranks.size())) {
      if (stops[vertex.parent] < 0)
        stops[vertex.parent] = add_stop({range, tree[vertex.parent].rank});
      stops.push_back(vertex.wanted && into >= 0
                          ? into
                          : add_stop({range, vertex.rank,
                                      vertex.wanted ? Stop::Kind::inbox : Stop::Kind::relay}));
      route_->hops.push_back({stops[vertex.parent], stops.back(), bytes});
    }
  }

  Seeds gather(const Chunk& chunk) {
    const auto domains = static_cast<int>(chunk.receivers->size());
    const std::vector<Rank>& first = (*chunk.receivers)[chunk.turn % domains];
    const Rank entry = grower_.cheapest_entry(first, chunk.turn / domains);
    const int whole = add_stop(
        {chunk.range, entry,
         std::ranges::binary_search(first, entry) ? Stop::Kind::inbox : Stop::Kind::relay});
    const Receivers only_entry{{entry}};
    for (const Stream& stream : chunk.streams) {
      const Range part = intersect(stream.range, chunk.range);
      spread(part, holders_of(stream, part, only_entry, chunk.turn), only_entry, chunk.turn, whole);
    }
    return {{entry}, {whole}};
  }

  /// Each needing domain that holds every term reduces for itself. Failing that, one rank of each
  /// such site does, and failing that one rank for all.
  Seeds reduce(const Chunk& chunk) {
    const Stream& stream = chunk.streams.front();
    const std::vector<Holder>& holders = job_.demand.holders(stream);
    const int terms = job_.demand.format(stream).reduction.contributors;
    const auto has_every_term = [&](const std::vector<Holder>& some) {
      std::vector<bool> held(terms);
      for (const Holder& holder : some) held[holder.contributor] = true;
      return std::ranges::count(held, true) == terms;
    };
    std::map<int, std::vector<Holder>> holders_in;
    for (const Holder& holder : holders)
      holders_in[job_.topology.domain_of(holder.rank)].push_back(holder);
    Seeds seeds;
    std::vector<Holder> near_needers;
    for (const std::vector<Rank>& ranks : *chunk.receivers) {
      const auto local = holders_in.find(job_.topology.domain_of(ranks[0]));
      if (local == holders_in.end()) continue;
      near_needers.insert(near_needers.end(), local->second.begin(), local->second.end());
      if (has_every_term(local->second))
        reduce_on(cheapest_root(chunk, local->second), chunk, local->second, seeds);
    }
    std::vector<Holder> in_needing_sites;
    for (int site = 0; site < job_.topology.sites() && job_.topology.sites() > 1; ++site) {
      const auto is_here = [&](Rank rank) { return job_.topology.site_of(rank) == site; };
      if (std::ranges::any_of(seeds.ranks, is_here) ||
          std::ranges::none_of(*chunk.receivers, is_here,
                               [](const auto& ranks) { return ranks[0]; }))
        continue;
      const auto those_here = [&](std::vector<Holder> some) {
        std::erase_if(some, [&](const Holder& holder) { return !is_here(holder.rank); });
        return some;
      };
      const std::vector<Holder> local = those_here(holders);
      const std::vector<Holder> near = those_here(near_needers);
      in_needing_sites.insert(in_needing_sites.end(), local.begin(), local.end());
      if (has_every_term(local))
        reduce_on(cheapest_root(chunk, near.empty() ? local : near), chunk, local, seeds);
    }
    if (near_needers.empty()) near_needers = std::move(in_needing_sites);
    if (seeds.ranks.empty())
      reduce_on(cheapest_root(chunk, near_needers.empty() ? holders : near_needers), chunk, holders,
                seeds);
    return seeds;
  }

  [[nodiscard]] Holder cheapest_root(const Chunk& chunk,
                                     const std::vector<Holder>& candidates) const {
    const Stream& stream = chunk.streams.front();
    const bool sends_on =
        chunk.receivers->size() > 1 ||
        !job_.topology.same_domain(candidates[0].rank, chunk.receivers->front().front());
    const auto cost = [&](const Holder& holder) {
      const double onward = sends_on ? std::min(prices_.nic(holder.rank, Direction::out), 1e9) : 0;
      return std::pair{!job_.demand.needs(stream, holder.rank),
                       prices_.nvlink(holder.rank, Direction::in) + onward};
    };
    const Holder* best = &candidates[chunk.turn % candidates.size()];
    for (const Holder& holder : candidates) {
      if (cost(holder) < cost(*best)) best = &holder;
    }
    return *best;
  }

  /// One holder of each term: in as few domains and sites as is easy, and otherwise the least busy.
  [[nodiscard]] std::vector<Rank> choose_terms(Holder root,
                                               const std::vector<Holder>& holders) const {
    std::map<int, std::vector<Rank>> copies_of_term;
    for (const Holder& holder : holders) {
      if (holder.contributor != root.contributor)
        copies_of_term[holder.contributor].push_back(holder.rank);
    }
    std::vector<bool> used(job_.topology.domains());
    used[job_.topology.domain_of(root.rank)] = true;
    SiteSet sites = 1U << job_.topology.site_of(root.rank);
    std::vector<Rank> chosen;
    for (const auto& [term, copies] : copies_of_term) {
      chosen.push_back(std::ranges::min(copies, {}, [&](Rank rank) {
        const bool known = used[job_.topology.domain_of(rank)];
        const bool far = (sites >> job_.topology.site_of(rank) & 1) == 0;
        return std::tuple{
            far, !known,
            known ? prices_.nvlink(rank, Direction::out) : prices_.nic(rank, Direction::out)};
      }));
      used[job_.topology.domain_of(chosen.back())] = true;
      sites |= 1U << job_.topology.site_of(chosen.back());
    }
    std::ranges::sort(chosen);
    return chosen;
  }

  void reduce_on(Holder root, const Chunk& chunk, const std::vector<Holder>& holders,
                 Seeds& seeds) {
    const Stream& stream = chunk.streams.front();
    const Index bytes = chunk.range.size() * size_of(job_.demand.format(stream).source);
    std::vector<Rank> terms = choose_terms(root, holders);
    terms.insert(std::ranges::lower_bound(terms, root.rank), root.rank);
    const auto& tree =
        grower_.grow({&root.rank, 1}, by_domain(job_.topology, terms), bytes, chunk.turn, true);
    const auto first = static_cast<int>(route_->stops.size());
    for (const TreeGrower::Vertex& vertex : tree)
      add_stop({.range = chunk.range,
                .rank = vertex.rank,
                .adds_own_term = vertex.wanted || vertex.parent < 0});
    for (int v = static_cast<int>(tree.size()) - 1; v > 0; --v) {
      route_->stops[first + tree[v].parent].kind = Stop::Kind::sum;
      route_->hops.push_back({first + v, first + tree[v].parent, bytes});
    }
    route_->stops[first].completes = true;
    route_->stops[first].delivers = job_.demand.needs(stream, root.rank);
    seeds.ranks.push_back(root.rank);
    seeds.stops.push_back(first);
  }

  const Job& job_;
  LinkPrices& prices_;
  TreeGrower grower_;
  ChunkRoute* route_ = nullptr;
};

}  // namespace

Routes route_chunks(const Job& job, const Chunks& chunks, const Tuning& tuning, double horizon) {
  LinkPrices prices(job, chunks.bytes, tuning);
  ChunkRouter router(job, prices, tuning);
  const std::size_t count = chunks.all.size();
  Routes routes{std::vector<ChunkRoute>(count)};
  const auto is_level = [&] {
    routes.busy_seconds = prices.busy_seconds();
    return (routes.busiest_seconds = prices.busiest_seconds()) <= 1.003 * horizon;
  };

  prices.set_horizon(horizon, 10);
  for (std::size_t c = 0; c < count; ++c) router.reroute(chunks.all[c], routes.chunks[c]);
  if (is_level()) return routes;

  // Detours must be spread evenly over the chunks, or some links idle while others are the limit.
  // So the chunks are rerouted in a scattered order.
  router.allow_relays();
  auto stride = static_cast<std::size_t>(0.618 * static_cast<double>(count));
  while (std::gcd(stride, count) != 1) ++stride;

  std::size_t next = 0;
  for (const double steepness : {10, 20, 40, 80, 120}) {
    // A horizon that stays out of reach moves up, so that a relay still has to earn its cost.
    prices.set_horizon(steepness > 20 ? std::max(horizon, 0.97 * routes.busiest_seconds) : horizon,
                       steepness);
    for (std::size_t c = 0; c < count; ++c, next = (next + stride) % count)
      router.reroute(chunks.all[next], routes.chunks[next]);
    if (is_level()) break;
  }
  return routes;
}

}  // namespace restitch
