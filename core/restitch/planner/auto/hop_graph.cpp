#include "restitch/planner/auto/hop_graph.hpp"

#include <utility>

namespace restitch {

HopGraph::HopGraph(const Topology& topology, Ways ways, bool target_on_host, const Routes& routes,
                   double round_seconds)
    : topology_(topology),
      ways_(std::move(ways)),
      links_(ways_.links().size()),
      target_on_host_(target_on_host),
      round_seconds_(round_seconds) {
  for (const ChunkRoute& route : routes.chunks) add_route(route);
  first_hop_.push_back(static_cast<int>(hops_.size()));
}

int HopGraph::queue_for(Rank from, Rank to, int onward_lanes, bool to_host) {
  const auto [entry, is_new] = queue_index_.try_emplace(
      (Index{from} << 32 | to) << 3 | (to_host ? 4 : 0) | onward_lanes, queues_.size());
  if (!is_new) return entry->second;
  const int index = entry->second;
  route_.clear();
  ways_.append_route(from, to, route_);
  const auto bridge = std::ranges::find(route_, Link::Kind::bridge,
                                        [&](LinkId link) { return ways_.links()[link].kind; });
  const LinkId pacer = bridge != route_.end() ? *bridge : route_.front();
  // The two ports stay first and last.
  if (to_host) route_.insert(route_.begin() + 1, topology_.pcie(to, Direction::out));
  queues_.push_back({{route_.begin(), route_.end()},
                     pacer,
                     topology_.same_domain(from, to) ? 1 : 0,
                     from == to ? unlimited : topology_.joint_wire(from, to).pair_rate,
                     index});
  if ((onward_lanes != 0 || to_host) && queues_[index].pair_rate != unlimited) {
    const int pair = queue_for(from, to, 0, false);
    queues_[index].pair = pair;
  }
  return index;
}

void HopGraph::add_route(const ChunkRoute& route) {
  const auto first_stop = static_cast<int>(stops_.size());
  const auto first_hop = static_cast<int>(hops_.size());
  for (const Stop& stop : route.stops) {
    stops_.push_back({.rank = stop.rank,
                      .adds = stop.kind == Stop::Kind::sum &&
                              topology_.memory_bandwidth(stop.rank) != unlimited});
  }
  const auto chunk = static_cast<int>(first_hop_.size());
  first_hop_.push_back(first_hop);
  hops_.resize(hops_.size() + route.hops.size());
  for (int h = static_cast<int>(route.hops.size()) - 1; h >= 0; --h) {
    const int id = first_hop + h;
    HopState& hop = hops_[id];
    hop = {.from = first_stop + route.hops[h].from,
           .to = first_stop + route.hops[h].to,
           .chunk = chunk,
           .bytes = static_cast<double>(route.hops[h].bytes)};
    StopState& from = stops_[hop.from];
    StopState& to = stops_[hop.to];
    hop.queue =
        queue_for(from.rank, to.rank, (to.onward[0] > 0 ? 1 : 0) | (to.onward[1] > 0 ? 2 : 0),
                  target_on_host_ && route.stops[route.hops[h].to].kind == Stop::Kind::inbox);
    hop.next_in = std::exchange(to.first_in, id);
    hop.next_out = std::exchange(from.first_out, id);
    to.missing = ++to.inputs;
    ++from.unsent;
    const Queue& queue = queues_[hop.queue];
    from.height = std::max(from.height, to.height + (queue.lane == 0 ? network_height : 1));
    from.onward[queue.lane] += share(hop, queue.pacer);
    for (const LinkId link : queue.route) links_[link].work_left += share(hop, link);
  }
  std::vector<int> depths(route.stops.size());
  for (const Hop& hop : route.hops) {
    depths[hop.to] =
        std::max(depths[hop.to], depths[hop.from] + (stops_[first_stop + hop.from].adds ? 2 : 1));
    depth_ = std::max(depth_, depths[hop.to]);
    if (stops_[first_stop + hop.from].inputs > 0) stops_[first_stop + hop.to].fed_by_others = true;
  }
}

}  // namespace restitch
