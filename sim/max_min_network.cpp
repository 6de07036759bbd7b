// Rates are max-min fair exactly when every flow is at its cap or has a bottleneck: a full link on
// which no flow is faster. So after a change, only the flows near it are solved again, with the
// others' rates fixed, and that region grows until no flow has lost its bottleneck. SimGrid solves
// every flow that is connected to the change, which in a large job is nearly all of them.

#include "sim/max_min_network.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <utility>

namespace restitch::sim {
namespace {

class MaxMinNetwork : public Network {
 public:
  MaxMinNetwork(const Topology& topology, double precision, std::function<void()> tick)
      : precision_(precision), tick_(std::move(tick)) {
    for (const Link& link : topology.links()) links_.push_back({.rate = link.rate});
  }

  void start(int id, std::span<const LinkId> links, Index bytes, double max_rate) override {
    if (unused_.empty()) {
      unused_.push_back(static_cast<int>(flows_.size()));
      flows_.emplace_back();
    }
    const int index = unused_.back();
    unused_.pop_back();
    flows_[index] = {.id = id,
                     .links = {links.begin(), links.end()},
                     .cap = max_rate,
                     .bytes = static_cast<double>(bytes)};
    for (const LinkId link : links) links_[link].flows.push_back(index);
    changed_.insert(changed_.end(), links.begin(), links.end());
  }

  void run(const Listener& listener) override {
    std::vector<int> ended;
    for (unsigned events = 1;; ++events) {
      if (events % 4096 == 0) tick_();
      const double deadline = listener(now_, ended);
      share_links();
      now_ = std::min(deadline, next_end());
      if (now_ == unlimited) return;
      for (ended.clear(); next_end() <= now_ + precision_;) ended.push_back(end_next_flow());
    }
  }

 private:
  static constexpr double equal_within = 1e-5;  // of a link's rate; SimGrid's precision too
  static constexpr int passes_before_doubling = 6;
  static constexpr LinkId own_cap = -1;

  struct Flow {
    int id = 0;
    boost::container::small_vector<LinkId, 4> links;
    double cap = 0;
    double bytes = 0;  // left at the time `since`
    double since = 0;
    double rate = 0;
    double end = unlimited;
    LinkId bottleneck = own_cap;
    bool in_region = false;
    double new_rate = 0;  // negative while it still rises
  };
  struct SharedLink {
    double rate = 0;
    std::vector<int> flows;
    // Of the region being solved.
    bool touched = false;
    bool limits = false;  // a flow of the region
    int rising = 0;
    double spare = 0;
    double fastest = 0;
  };
  using Entry = std::pair<double, int>;

  double next_end() {
    while (!ends_.empty() && flows_[ends_[0].second].end != ends_[0].first) pop(ends_);
    return ends_.empty() ? unlimited : ends_[0].first;
  }

  int end_next_flow() {
    const int index = pop(ends_).second;
    Flow& flow = flows_[index];
    flow.end = unlimited;
    for (const LinkId link : flow.links) {
      std::vector<int>& others = links_[link].flows;
      *std::ranges::find(others, index) = others.back();
      others.pop_back();
      changed_.push_back(link);
    }
    unused_.push_back(index);
    return flow.id;
  }

  static void push(std::vector<Entry>& heap, Entry entry) {
    heap.push_back(entry);
    std::ranges::push_heap(heap, std::greater());
  }
  static Entry pop(std::vector<Entry>& heap) {
    std::ranges::pop_heap(heap, std::greater());
    const Entry least = heap.back();
    heap.pop_back();
    return least;
  }

  void include(int index) {
    if (!std::exchange(flows_[index].in_region, true)) region_.push_back(index);
  }

  void share_links() {
    std::ranges::sort(changed_);
    changed_.erase(std::unique(changed_.begin(), changed_.end()), changed_.end());
    for (const LinkId link : changed_) {
      for (const int index : links_[link].flows) include(index);
    }
    changed_.clear();
    for (int passes = 1; !region_.empty(); ++passes) {
      const std::size_t solved = region_.size();
      fill_region();
      include_flows_without_bottleneck();
      if (region_.size() == solved) break;
      // A change that travels far must not cost a pass for each link on its way.
      for (std::size_t i = solved;
           passes > passes_before_doubling && i < region_.size() && region_.size() < 2 * solved;
           ++i) {
        for (const LinkId link : flows_[region_[i]].links) {
          for (const int index : links_[link].flows) include(index);
        }
      }
    }
    adopt_new_rates();
  }

  /// Progressive filling: the rates rise together, and each stops at its first limit.
  void fill_region() {
    touched_.clear();
    for (const int index : region_) {
      flows_[index].new_rate = -1;
      for (const LinkId link : flows_[index].links) {
        if (!std::exchange(links_[link].touched, true)) touched_.push_back(link);
      }
    }
    // A limit is a link, or as ~index a flow's cap.
    for (const LinkId id : touched_) {
      SharedLink& link = links_[id];
      link.touched = link.limits = false;
      link.rising = 0;
      link.fastest = 0;
      link.spare = link.rate;
      for (const int index : link.flows) {
        if (flows_[index].in_region) {
          ++link.rising;
        } else {
          link.spare -= flows_[index].rate;
        }
      }
      limits_.emplace_back(link.spare / link.rising, id);
    }
    for (const int index : region_) {
      if (flows_[index].cap != unlimited) limits_.emplace_back(flows_[index].cap, ~index);
    }
    std::ranges::make_heap(limits_, std::greater());
    for (rising_ = region_.size(); rising_ > 0;) {
      const auto [level, limit] = pop(limits_);
      if (limit < 0) {
        stop_rising(flows_[~limit], level, own_cap);
      } else if (SharedLink& link = links_[limit]; link.rising == 0) {
        continue;
      } else if (link.spare / link.rising > level * (1 + 1e-11) + 1e-6) {
        push(limits_, {link.spare / link.rising, limit});
      } else {
        link.limits = true;
        for (const int index : link.flows) stop_rising(flows_[index], std::max(level, 0.0), limit);
      }
    }
    limits_.clear();
  }

  void stop_rising(Flow& flow, double rate, LinkId bottleneck) {
    if (!flow.in_region || flow.new_rate >= 0) return;
    flow.new_rate = rate;
    flow.bottleneck = bottleneck;
    --rising_;
    for (const LinkId id : flow.links) {
      SharedLink& link = links_[id];
      --link.rising;
      link.spare -= rate;
      link.fastest = rate;
    }
  }

  void include_flows_without_bottleneck() {
    for (const LinkId id : touched_) {
      const SharedLink& link = links_[id];
      const double margin = equal_within * link.rate;
      for (const int index : link.flows) {
        const Flow& flow = flows_[index];
        const bool takes_too_much = link.limits && flow.rate > link.fastest + margin;
        const bool takes_too_little =
            flow.bottleneck == id && (link.spare > margin || link.fastest > flow.rate + margin);
        if (takes_too_much || takes_too_little) include(index);
      }
    }
  }

  void adopt_new_rates() {
    for (const int index : region_) {
      Flow& flow = flows_[index];
      flow.in_region = false;
      if (flow.new_rate == flow.rate) continue;
      flow.bytes = std::max(0.0, flow.bytes - flow.rate * (now_ - flow.since));
      flow.since = now_;
      flow.rate = flow.new_rate;
      flow.end = now_ + flow.bytes / flow.rate;
      push(ends_, {flow.end, index});
    }
    region_.clear();
    if (ends_.size() < 4 * flows_.size()) return;
    std::erase_if(ends_, [&](Entry entry) { return flows_[entry.second].end != entry.first; });
    std::ranges::make_heap(ends_, std::greater());
  }

  double precision_;
  std::function<void()> tick_;
  double now_ = 0;
  std::vector<SharedLink> links_;
  std::vector<Flow> flows_;
  std::vector<int> unused_;      // places in flows_
  std::vector<Entry> ends_;      // a heap, in which an end that has moved stays until it is met
  std::vector<LinkId> changed_;  // have gained or lost a flow
  std::vector<int> region_;
  std::vector<LinkId> touched_;  // by the region
  std::vector<Entry> limits_;    // a heap, by the rate at which each is reached
  std::size_t rising_ = 0;
};

}  // namespace

std::unique_ptr<Network> make_max_min_network(const Topology& topology, double precision,
                                              std::function<void()> tick) {
  return std::make_unique<MaxMinNetwork>(topology, precision, std::move(tick));
}

}  // namespace restitch::sim
