// List scheduling. A round is a matching of senders to receivers: the ports with most work left
// choose first, and a port that finds no free partner tries to displace one along an augmenting
// path.

#include "restitch/planner/auto/rounds.hpp"

#include <utility>

#include "restitch/planner/auto/hop_graph.hpp"

namespace restitch {
namespace {

class RoundAssigner : HopGraph {
 public:
  RoundAssigner(const Topology& topology, Ways ways, bool target_on_host, const Routes& routes,
                double round_seconds, const Tuning& tuning)
      : HopGraph(topology, std::move(ways), target_on_host, routes, round_seconds),
        backlog_limits_{static_cast<double>(tuning.backlog_rounds), 0.75 * tuning.backlog_rounds},
        in_order_(tuning.in_order),
        chunks_per_round_(static_cast<double>(routes.chunks.size()) * round_seconds /
                          std::max(round_seconds, routes.busiest_seconds)),
        window_(1 + static_cast<int>(chunks_per_round_ * (depth_ + tuning.backlog_rounds))),
        backlogs_(topology.gpus()),
        held_(backlogs_.size()) {
    if (in_order_) return;
    // Work that nothing waits for is spread out, lest it fill the NVLink rounds that others need.
    const double span = 0.85 * routes.busiest_seconds / round_seconds;
    for (int id = 0; id < std::ssize(hops_); ++id) {
      if (stops_[hops_[id].from].inputs > 0 || stops_[hops_[id].to].fed_by_others) continue;
      const StopState& to = stops_[hops_[id].to];
      const bool filler = queues_[hops_[id].queue].lane == 1 && to.height < network_height;
      held_back_.emplace_back(
          filler ? static_cast<int>(span * id / static_cast<double>(hops_.size())) : 0, id);
    }
    std::ranges::sort(held_back_, std::greater());
  }

  /// By chunk, then hop.
  std::vector<std::vector<int>> run() {
    for (std::size_t left = hops_.size(); left > 0; left -= finish_round()) {
      fill_round();
      // Ranks that wait for each other's backlog must not stall the plan.
      ignore_backlog_ = placed_.empty() && being_added_.empty();
      if (ignore_backlog_) fill_round();
      ignore_backlog_ = false;
    }
    std::vector<std::vector<int>> rounds(first_hop_.size() - 1);
    for (const HopState& hop : hops_) rounds[hop.chunk].push_back(hop.round);
    return rounds;
  }

 private:
  void enqueue(int id) {
    Queue& queue = queues_[hops_[id].queue];
    if (!std::exchange(hops_[id].queued, true))
      queue.ready.emplace(in_order_ ? 0 : stops_[hops_[id].to].height, -id);
    if (std::exchange(queue.listed, true)) return;
    std::vector<int>& listed = links_[queue.route.front()].queues;
    if (listed.empty()) senders_.push_back(queue.route.front());
    listed.push_back(hops_[id].queue);
  }

  void release(int id) {
    hops_[id].ready = true;
    if (StopState& to = stops_[hops_[id].to]; std::exchange(to.fed_by_others, false)) {
      for (int other = to.first_in; other >= 0; other = hops_[other].next_in) {
        if (stops_[hops_[other].from].inputs == 0) release(other);
      }
    }
    if (stops_[hops_[id].to].begun > 0) {
      urgent_.push_back(id);
    } else {
      enqueue(id);
    }
  }

  /// The first hop of a queue that has no round yet, or -1.
  int front(Queue& queue) {
    while (!queue.ready.empty() && hops_[-queue.ready.top().second].round >= 0) {
      hops_[-queue.ready.top().second].queued = false;
      queue.ready.pop();
    }
    return queue.ready.empty() ? -1 : -queue.ready.top().second;
  }

  [[nodiscard]] bool has_room(const HopState& hop, LinkId link) const {
    return links_[link].fill < least_share / 2 ||
           links_[link].fill + share(hop, link) <= full_round;
  }

  /// Whether all but the receiving port allow the hop now. A rank with a backlog takes nothing new
  /// from a source. It takes what is under way from a rank with a larger backlog, so that a ring
  /// keeps turning, and it has room in reserve for each height, so that ranks cannot block each
  /// other in a circle.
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
    for (int lane = 0; lane < 2 && to.begun == 0 && !ignore_backlog_ && !in_order_; ++lane) {
      const double waiting = backlogs_[to.rank][lane];
      if (to.onward[lane] == 0 || waiting < backlog_limits_[lane] - least_share) continue;
      const bool downhill =
          lane == queue.lane && waiting <= backlogs_[from.rank][lane] + least_share;
      const bool has_reserve = held_[to.rank].size() <= static_cast<std::size_t>(to.height) ||
                               held_[to.rank][to.height] < 2;
      if (from.inputs == 0 || !(downhill || has_reserve)) return false;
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
      std::vector<int>& held = held_[to.rank];
      held.resize(std::max<std::size_t>(held.size(), to.height + 1));
      held[to.height] += sign;
    }
    to.begun += sign;
    if (StopState& from = stops_[hop.from]; from.inputs > 0) {
      backlogs_[from.rank][queue.lane] -= sign * share(hop, queue.pacer);
      if (from.unsent == (sign > 0 ? 1 : 0)) held_[from.rank][from.height] -= sign;
      from.unsent -= sign;
    }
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
      if (links_[queues_[index].route.back()].fill + least_share > full_round) continue;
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
      LinkState& receiver = links_[queues_[index].route.back()];
      if (receiver.visited == search_ || receiver.hops.empty() || queues_[index].gathers) continue;
      const int id = front(queues_[index]);
      if (id < 0 || !can_leave(hops_[id])) continue;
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

  /// In rounds: the most work that is left on the way of this hop and of the next `lookahead`.
  [[nodiscard]] double urgency(int id, int lookahead) const {
    const Queue& queue = queues_[hops_[id].queue];
    const StopState& to = stops_[hops_[id].to];
    double work =
        links_[queue.route.back()].work_left + static_cast<double>(to.height) / network_height;
    for (int next = lookahead > 0 ? to.first_out : -1; next >= 0; next = hops_[next].next_out) {
      const Queue& onward = queues_[hops_[next].queue];
      if (onward.lane == 1 && stops_[hops_[next].to].height == 0) continue;
      work = std::max(
          work, 1 + std::max(links_[onward.route.front()].work_left, urgency(next, lookahead - 1)));
    }
    return work;
  }

  void sort_by_urgency() {
    for (const LinkId sender : senders_) {
      std::vector<int>& queues = links_[sender].queues;
      std::erase_if(queues, [&](int index) {
        Queue& queue = queues_[index];
        const int id = front(queue);
        queue.listed = id >= 0;
        if (!queue.listed) return true;
        queue.gathers = stops_[hops_[id].to].inputs > 1;
        queue.urgency = urgency(id, queue.gathers ? 0 : 2) -
                        (in_order_ ? hops_[id].chunk / chunks_per_round_ : 0);
        return false;
      });
      std::ranges::stable_sort(queues, std::greater(),
                               [&](int index) { return queues_[index].urgency; });
    }
    std::erase_if(senders_, [&](LinkId sender) { return links_[sender].queues.empty(); });
    std::ranges::stable_sort(senders_, std::greater(),
                             [&](LinkId sender) { return links_[sender].work_left; });
  }

  void move_window() {
    const int chunks = static_cast<int>(first_hop_.size()) - 1;
    while (hops_[first_open_hop_].round >= 0) ++first_open_hop_;
    for (; admitted_ < std::min(chunks, hops_[first_open_hop_].chunk + window_); ++admitted_) {
      for (int id = first_hop_[admitted_]; id < first_hop_[admitted_ + 1]; ++id) {
        if (stops_[hops_[id].from].inputs == 0 && !stops_[hops_[id].to].fed_by_others) release(id);
      }
    }
  }

  void fill_round() {
    if (in_order_) move_window();
    for (; !held_back_.empty() && held_back_.back().first <= round_; held_back_.pop_back())
      release(held_back_.back().second);
    for (const int id : std::exchange(urgent_, {})) {
      if (hops_[id].round >= 0) continue;
      if (fits(hops_[id])) {
        place(id);
      } else {
        urgent_.push_back(id);
      }
    }
    sort_by_urgency();
    std::vector<std::pair<double, int>> by_weight;
    for (const LinkId sender : senders_) {
      for (const int index : links_[sender].queues) {
        by_weight.emplace_back(-links_[sender].work_left - queues_[index].urgency, index);
      }
    }
    std::ranges::sort(by_weight);
    while (!by_weight.empty()) {
      std::erase_if(by_weight, [&](const auto& entry) {
        if (links_[queues_[entry.second].route.back()].fill + least_share > full_round) return true;
        const int id = front(queues_[entry.second]);
        if (id < 0 || !fits(hops_[id])) return true;
        place(id);
        return false;
      });
    }
    for (const LinkId sender : senders_) {
      // Only a port that would stay much underused is worth a search.
      while (links_[sender].fill < 0.8 && displace(sender)) ++search_;
      for (const int id : std::exchange(enqueue_later_, {})) enqueue(id);
    }
  }

  std::size_t finish_round() {
    std::ranges::sort(placed_);
    placed_.erase(std::unique(placed_.begin(), placed_.end()), placed_.end());
    std::erase_if(placed_, [&](int id) { return hops_[id].round < 0; });
    for (const int id : std::exchange(being_added_, {})) release(id);
    for (const int id : placed_) {
      const HopState& hop = hops_[id];
      queues_[queues_[hop.queue].pair].pair_fill = 0;
      for (const LinkId link : queues_[hop.queue].route) {
        links_[link].work_left -= share(hop, link);
        links_[link].fill = 0;
        links_[link].hops.clear();
      }
      if (--stops_[hop.to].missing > 0) continue;
      for (int next = stops_[hop.to].first_out; next >= 0; next = hops_[next].next_out) {
        if (stops_[hop.to].adds) {
          being_added_.push_back(next);
        } else {
          release(next);
        }
      }
    }
    ++round_;
    ++search_;
    return std::exchange(placed_, {}).size();
  }

  ByLane backlog_limits_;
  bool in_order_;
  double chunks_per_round_;
  int window_;  // in chunks
  int admitted_ = 0;
  int first_open_hop_ = 0;
  std::vector<ByLane> backlogs_;        // by rank
  std::vector<std::vector<int>> held_;  // by rank and height: stops that wait to be passed on
  std::vector<LinkId> senders_;         // ports with ready hops
  std::vector<std::pair<int, int>> held_back_;  // first round and hop, latest first
  std::vector<int> being_added_;                // hops whose sums are complete in the next round
  std::vector<int> urgent_;
  std::vector<int> placed_;
  std::vector<int> enqueue_later_;
  int round_ = 0;
  int search_ = 0;
  bool ignore_backlog_ = false;
};

}  // namespace

std::vector<std::vector<int>> assign_rounds(const Topology& topology, const Routes& routes,
                                            double round_seconds, const Tuning& tuning) {
  return RoundAssigner(topology, Ways(topology), false, routes, round_seconds, tuning).run();
}

std::vector<std::vector<int>> order_hops(const Job& job, const Routes& routes, double round_seconds,
                                         const Tuning& tuning) {
  return RoundAssigner(job.topology, Ways(job, tuning), job.workload().on_host(Side::target),
                       routes, round_seconds, tuning)
      .run();
}

}  // namespace restitch
