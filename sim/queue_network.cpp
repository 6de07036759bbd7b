#include "sim/queue_network.hpp"

#include <algorithm>
#include <map>

namespace restitch::sim {
namespace {

class QueueNetwork final : public Network {
 public:
  explicit QueueNetwork(const Topology& topology)
      : links_(topology.links()), free_at_(links_.size()) {}

  void start(int flow, std::span<const LinkId> links, Index bytes, double max_rate) override {
    const auto size = static_cast<double>(bytes);
    double end = now_ + size / max_rate;
    for (const LinkId link : links) {
      free_at_[link] = std::max(free_at_[link], now_) + size / links_[link].rate;
      end = std::max(end, free_at_[link]);
    }
    ends_[end].push_back(flow);
  }

  void run(const Listener& listener) override {
    for (std::vector<int> ended;;) {
      const double due = listener(now_, ended);
      ended.clear();
      if (!ends_.empty() && ends_.begin()->first <= due) {
        now_ = ends_.begin()->first;
        ended = std::move(ends_.extract(ends_.begin()).mapped());
      } else {
        now_ = due;
      }
      if (now_ == unlimited) return;
    }
  }

 private:
  const std::vector<Link>& links_;
  std::vector<double> free_at_;              // by link
  std::map<double, std::vector<int>> ends_;  // the flows that end at each time
  double now_ = 0;
};

}  // namespace

std::unique_ptr<Network> make_queue_network(const Topology& topology) {
  return std::make_unique<QueueNetwork>(topology);
}

}  // namespace restitch::sim
