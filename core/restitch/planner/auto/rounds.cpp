// List scheduling. A round is a matching of senders to receivers: the ports with most work left
// choose first, and a port that finds no free partner tries to displace one along an augmenting
// path.

#include "restitch/planner/auto/rounds.hpp"

#include <boost/container/static_vector.hpp>

#include <queue>
#include <unordered_map>
#include <utility>

namespace restitch {
namespace {

constexpr double full_round = 1.025;      // chunks of nearly one size all fit
constexpr double least_share = 1.0 / 32;  // bounds the messages of a step
constexpr double backlog_rounds = 2;      // of work that a rank may have waiting to be passed on

class RoundAssigner {
 public:
  RoundAssigner(const Topology& topology, const Routes& routes, double round_seconds)
      : topology_(topology),
        round_seconds_(round_seconds),
        links_(topology.links().size()),
        backlogs_(topology.cluster().gpus()) {
    for (const ChunkRoute& route : routes.chunks) add_route(route);
    for (int stop = 0; stop < std::ssize(stops_); ++stop) {
      if (stops_[stop].missing == 0) release(stop);
    }
  }

  std::vector<int> run() {
    for (std::size_t left = hops_.size(); left > 0; left -= finish_round()) {
      fill_round();
      // Ranks that wait for each other's backlog must not stall the plan.
      ignore_backlog_ = placed_.empty();
      if (ignore_backlog_) fill_round();
      ignore_backlog_ = false;
    }
    std::vector<int> rounds;
    rounds.reserve(hops_.size());
    for (const HopState& hop : hops_) rounds.push_back(hop.round);
    return rounds;
  }

 private:
  using ByLane = std::array<double, 2>;  // network, NVLink

  struct StopState {
    Rank rank = 0;
    int inputs = 0;
    int missing = 0;
    int begun = 0;    // inputs that have a round
    ByLane onward{};  // the work of passing it on, in rounds
    int first_in = -1;
    int first_out = -1;
    int height = 0;  // the longest way on from here
  };
  struct HopState {
    int from = 0;
    int to = 0;
    int queue = 0;
    int next_in = -1;
    int next_out = -1;
    int round = -1;
    bool ready = false;
    double bytes = 0;
  };
  /// The ready hops between two ranks, to stops that pass them on over the same lanes.
  struct Queue {
    boost::container::static_vector<LinkId, 4> route;
    int lane = 0;
    double pair_rate = unlimited;
    int pair = 0;  // the queue that counts for the pair's rate cap
    double pair_fill = 0;
    std::priority_queue<std::pair<int, int>> ready;  // height, -hop
    bool listed = false;
    double urgency = 0;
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
    return share(hop, topology_.links()[link].rate);
  }

  int queue_for(Rank from, Rank to, int onward_lanes) {
    const auto [entry, is_new] =
        queue_index_.try_emplace((Index{from} << 32 | to) << 2 | onward_lanes, queues_.size());
    if (!is_new) return entry->second;
    const int index = entry->second;
    route_.clear();
    topology_.append_route(from, to, route_);
    queues_.push_back({{route_.begin(), route_.end()},
                       topology_.same_domain(from, to) ? 1 : 0,
                       topology_.wire(from, to).pair_rate,
                       index});
    if (onward_lanes != 0 && queues_[index].pair_rate != unlimited) {
      const int pair = queue_for(from, to, 0);
      queues_[index].pair = pair;
    }
    return index;
  }

  void add_route(const ChunkRoute& route) {
    const auto first_stop = static_cast<int>(stops_.size());
    const auto first_hop = static_cast<int>(hops_.size());
    for (const Stop& stop : route.stops) stops_.push_back({.rank = stop.rank});
    hops_.resize(hops_.size() + route.hops.size());
    for (int h = static_cast<int>(route.hops.size()) - 1; h >= 0; --h) {
      const int id = first_hop + h;
      HopState& hop = hops_[id];
      hop = {.from = first_stop + route.hops[h].from,
             .to = first_stop + route.hops[h].to,
             .bytes = static_cast<double>(route.hops[h].bytes)};
      StopState& from = stops_[hop.from];
      StopState& to = stops_[hop.to];
      hop.queue =
          queue_for(from.rank, to.rank, (to.onward[0] > 0 ? 1 : 0) | (to.onward[1] > 0 ? 2 : 0));
      hop.next_in = std::exchange(to.first_in, id);
      hop.next_out = std::exchange(from.first_out, id);
      to.missing = ++to.inputs;
      const Queue& queue = queues_[hop.queue];
      from.height = std::max(from.height, to.height + (queue.lane == 0 ? network_height : 1));
      from.onward[queue.lane] += share(hop, queue.route.front());
      for (const LinkId link : queue.route) links_[link].work_left += share(hop, link);
    }
  }

  void enqueue(int id) {
    Queue& queue = queues_[hops_[id].queue];
    queue.ready.emplace(stops_[hops_[id].to].height, -id);
    if (std::exchange(queue.listed, true)) return;
    std::vector<int>& listed = links_[queue.route.front()].queues;
    if (listed.empty()) senders_.push_back(queue.route.front());
    listed.push_back(hops_[id].queue);
  }

  void release(int stop) {
    for (int id = stops_[stop].first_out; id >= 0; id = hops_[id].next_out) {
      hops_[id].ready = true;
      if (stops_[hops_[id].to].begun > 0) {
        urgent_.push_back(id);
      } else {
        enqueue(id);
      }
    }
  }

  /// The first hop of a queue that has no round yet, or -1.
  int front(Queue& queue) {
    while (!queue.ready.empty() && hops_[-queue.ready.top().second].round >= 0) queue.ready.pop();
    return queue.ready.empty() ? -1 : -queue.ready.top().second;
  }

  [[nodiscard]] bool has_room(const HopState& hop, LinkId link) const {
    return links_[link].fill < least_share / 2 ||
           links_[link].fill + share(hop, link) <= full_round;
  }

  /// Whether all but the receiving port allow the hop now. A rank with a backlog only takes more
  /// from one with a larger backlog, so that a ring keeps turning.
  [[nodiscard]] bool can_leave(const HopState& hop) const {
    const Queue& queue = queues_[hop.queue];
    if (!std::all_of(queue.route.begin(), queue.route.end() - 1,
                     [&](LinkId link) { return has_room(hop, link); }))
      return false;
    const double pair_fill = queues_[queue.pair].pair_fill;
    if (pair_fill > least_share / 2 && pair_fill + share(hop, queue.pair_rate) > full_round)
      return false;
    const StopState& to = stops_[hop.to];
    const StopState& from = stops_[hop.from];
    for (int lane = 0; lane < 2 && to.begun == 0 && !ignore_backlog_; ++lane) {
      const double waiting = backlogs_[to.rank][lane];
      const bool downhill = from.inputs > 0 && lane == queue.lane &&
                            waiting <= backlogs_[from.rank][lane] + least_share;
      if (to.onward[lane] > 0 && waiting >= backlog_rounds - least_share && !downhill) return false;
    }
    return true;
  }

  [[nodiscard]] bool fits(const HopState& hop) const {
    return has_room(hop, queues_[hop.queue].route.back()) && can_leave(hop);
  }

  /// `sign` is 1 to put the hop in this round, and -1 to take it out again.
  void book(int id, int sign) {
    HopState& hop = hops_[id];
    const Queue& queue = queues_[hop.queue];
    hop.round = sign > 0 ? round_ : -1;
    for (const LinkId link : queue.route) links_[link].fill += sign * share(hop, link);
    if (queue.pair_rate != unlimited)
      queues_[queue.pair].pair_fill += sign * share(hop, queue.pair_rate);
    StopState& to = stops_[hop.to];
    if (to.begun == (sign > 0 ? 0 : 1)) {
      for (int lane = 0; lane < 2; ++lane) backlogs_[to.rank][lane] += sign * to.onward[lane];
    }
    to.begun += sign;
    if (stops_[hop.from].inputs > 0)
      backlogs_[stops_[hop.from].rank][queue.lane] -= sign * share(hop, queue.route.front());
    std::vector<int>& arriving = links_[queue.route.back()].hops;
    if (sign > 0) {
      arriving.push_back(id);
    } else {
      std::erase(arriving, id);
    }
  }

  /// The other parts of a gather or a sum go next, since the first has claimed their memory.
  void place(int id) {
    book(id, 1);
    placed_.push_back(id);
    const StopState& to = stops_[hops_[id].to];
    for (int other = to.begun == 1 ? to.first_in : -1; other >= 0; other = hops_[other].next_in) {
      if (!hops_[other].ready || hops_[other].round >= 0) continue;
      if (fits(hops_[other])) {
        place(other);
      } else {
        urgent_.push_back(other);
      }
    }
  }

  bool send_one(LinkId sender) {
    for (const int index : links_[sender].queues) {
      const int id = front(queues_[index]);
      if (id < 0 || !fits(hops_[id])) continue;
      place(id);
      return true;
    }
    return false;
  }

  /// Gives the sender a hop whose receiver is taken, by finding that receiver's sender another.
  bool displace(LinkId sender) {
    if (send_one(sender)) return true;
    for (const int index : links_[sender].queues) {
      const int id = front(queues_[index]);
      LinkState& receiver = links_[queues_[index].route.back()];
      if (id < 0 || receiver.visited == search_ || receiver.hops.empty() || !can_leave(hops_[id]))
        continue;
      receiver.visited = search_;
      const int rival = receiver.hops.back();
      const LinkId rival_sender = queues_[hops_[rival].queue].route.front();
      if (rival_sender == sender || stops_[hops_[rival].to].inputs > 1 ||
          stops_[hops_[id].to].inputs > 1)
        continue;
      book(rival, -1);
      if (fits(hops_[id])) {
        book(id, 1);
        if (displace(rival_sender)) {
          placed_.push_back(id);
          enqueue_later_.push_back(rival);
          return true;
        }
        book(id, -1);
        enqueue_later_.push_back(id);
      }
      book(rival, 1);
    }
    return false;
  }

  void sort_by_urgency() {
    for (const LinkId sender : senders_) {
      std::vector<int>& queues = links_[sender].queues;
      std::erase_if(queues, [&](int index) {
        Queue& queue = queues_[index];
        const int id = front(queue);
        queue.listed = id >= 0;
        if (queue.listed)
          queue.urgency = links_[queue.route.back()].work_left +
                          static_cast<double>(stops_[hops_[id].to].height) / network_height;
        return !queue.listed;
      });
      std::ranges::stable_sort(queues, std::greater(),
                               [&](int index) { return queues_[index].urgency; });
    }
    std::erase_if(senders_, [&](LinkId sender) { return links_[sender].queues.empty(); });
    std::ranges::stable_sort(senders_, std::greater(),
                             [&](LinkId sender) { return links_[sender].work_left; });
  }

  void fill_round() {
    for (const int id : std::exchange(urgent_, {})) {
      if (hops_[id].round >= 0) continue;
      if (fits(hops_[id])) {
        place(id);
      } else {
        urgent_.push_back(id);
      }
    }
    sort_by_urgency();
    for (int sweep = 0; sweep < 2; ++sweep) {
      for (const LinkId sender : senders_) {
        while (links_[sender].fill + least_share <= full_round && send_one(sender)) continue;
        // Only a port that would stay much underused is worth a search.
        while (sweep == 0 && links_[sender].fill < 0.8 && displace(sender)) ++search_;
        for (const int id : std::exchange(enqueue_later_, {})) enqueue(id);
      }
    }
  }

  std::size_t finish_round() {
    std::ranges::sort(placed_);
    placed_.erase(std::unique(placed_.begin(), placed_.end()), placed_.end());
    std::erase_if(placed_, [&](int id) { return hops_[id].round < 0; });
    for (const int id : placed_) {
      const HopState& hop = hops_[id];
      queues_[queues_[hop.queue].pair].pair_fill = 0;
      for (const LinkId link : queues_[hop.queue].route) {
        links_[link].work_left -= share(hop, link);
        links_[link].fill = 0;
        links_[link].hops.clear();
      }
      if (--stops_[hop.to].missing == 0) release(hop.to);
    }
    ++round_;
    ++search_;
    return std::exchange(placed_, {}).size();
  }

  static constexpr int network_height = 4;  // an NVLink hop counts 1

  const Topology& topology_;
  double round_seconds_;
  std::vector<StopState> stops_;
  std::vector<HopState> hops_;
  std::vector<Queue> queues_;
  std::unordered_map<Index, int> queue_index_;
  std::vector<LinkState> links_;
  std::vector<ByLane> backlogs_;  // by rank
  std::vector<LinkId> senders_;   // ports with ready hops
  std::vector<int> urgent_;
  std::vector<int> placed_;
  std::vector<int> enqueue_later_;
  std::vector<LinkId> route_;
  int round_ = 0;
  int search_ = 0;
  bool ignore_backlog_ = false;
};

}  // namespace

std::vector<std::vector<int>> assign_rounds(const Topology& topology, const Routes& routes,
                                            double round_seconds) {
  const std::vector<int> flat = RoundAssigner(topology, routes, round_seconds).run();
  std::vector<std::vector<int>> rounds;
  auto next = flat.begin();
  for (const ChunkRoute& route : routes.chunks) {
    rounds.emplace_back(next, next + std::ssize(route.hops));
    next += std::ssize(route.hops);
  }
  return rounds;
}

}  // namespace restitch
