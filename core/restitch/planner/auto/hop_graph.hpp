#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <queue>
#include <unordered_map>
#include <vector>

#include "restitch/planner/auto/routes.hpp"
#include "restitch/planner/auto/ways.hpp"

namespace restitch {

/// The hops of all routes as one graph, with the work that they give each link, for a list
/// scheduler to build on. Work is counted in rounds; a hop's *share* is the part of a round that it
/// takes.
class HopGraph {
 protected:
  HopGraph(const Topology& topology, const Routes& routes, double round_seconds)
      : HopGraph(topology, Ways(topology), false, routes, round_seconds) {}
  HopGraph(const Topology& topology, Ways ways, bool target_on_host, const Routes& routes,
           double round_seconds);

  static constexpr double least_share = 1.0 / 256;  // bounds the messages of a step
  static constexpr int network_height = 4;          // an NVLink hop counts 1

  using ByLane = std::array<double, 2>;  // network, NVLink

  struct StopState {
    Rank rank = 0;
    int inputs = 0;
    int missing = 0;
    int unsent = 0;              // hops out that have no round
    int begun = 0;               // inputs that have a round
    ByLane onward{};             // the work of passing it on, in rounds
    bool fed_by_others = false;  // than sources; their hops wait for the first of those
    /// Adding its terms takes time. It gets a round, lest the links wait for it in every round.
    bool adds = false;
    int first_in = -1;
    int first_out = -1;
    int height = 0;  // the longest way on from here
  };
  struct HopState {
    int from = 0;
    int to = 0;
    int queue = 0;
    int chunk = 0;
    int next_in = -1;
    int next_out = -1;
    int round = -1;
    bool ready = false;
    bool queued = false;
    double bytes = 0;
  };
  /// The ready hops between two ranks, to stops that pass them on over the same lanes.
  struct Queue {
    boost::container::small_vector<LinkId, 4> route;
    LinkId pacer = 0;  // a backlog counts in rounds of this link: the bridge, or the sending port
    int lane = 0;
    double pair_rate = unlimited;
    int pair = 0;  // the queue that counts for the pair's rate cap
    double pair_fill = 0;
    std::priority_queue<std::pair<int, int>> ready;  // height, -hop
    bool listed = false;
    double urgency = 0;
    bool gathers = false;  // its first hop is one of several to a stop, which are never displaced
  };
  struct LinkState {
    double work_left = 0;  // in rounds
    double fill = 0;
    std::vector<int> queues;  // of a sending port: those that have ready hops
    std::vector<int> hops;    // of a receiving port: this round's
    int visited = -1;
  };

  [[nodiscard]] double share(const HopState& hop, double rate) const {
    return std::max(least_share, hop.bytes / (rate * round_seconds_));
  }
  [[nodiscard]] double share(const HopState& hop, LinkId link) const {
    return share(hop, ways_.links()[link].rate);
  }

  const Topology& topology_;
  Ways ways_;
  std::vector<StopState> stops_;
  std::vector<HopState> hops_;  // in the order of the routes
  std::vector<int> first_hop_;  // by chunk, with the total last
  int depth_ = 0;               // the most hops in a row
  std::vector<Queue> queues_;
  std::vector<LinkState> links_;

 private:
  int queue_for(Rank from, Rank to, int onward_lanes, bool to_host);
  void add_route(const ChunkRoute& route);

  bool target_on_host_;
  double round_seconds_;
  std::unordered_map<Index, int> queue_index_;
  std::vector<LinkId> route_;
};

}  // namespace restitch
