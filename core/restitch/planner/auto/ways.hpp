#pragma once

#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/planner/auto/tuning.hpp"

namespace restitch {

/// The links and routes that the planner books: the topology's, with two additions.
///
/// A hop from a rank to itself reads the rank's source from its host, over PCIe.
///
/// A step waits out its latency before it sends, so ranks that keep step leave a long link idle
/// once in every round. The ranks of each domain can therefore work in *shifts*. Network hops stay
/// within a shift, each shift has its share of every bridge, and they start at different times.
/// From then on some send while others wait.
class Ways {
 public:
  /// With one shift.
  explicit Ways(const Topology& topology);
  Ways(const Job& job, const Tuning& tuning);

  /// Every domain of the job needs a rank with a live NIC for each shift.
  [[nodiscard]] static int most_shifts(const Job& job);

  /// The later shifts' shares of the bridges follow the topology's links.
  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] int shifts() const { return shifts_; }
  [[nodiscard]] int shift_of(Rank rank) const { return shift_of_[rank]; }
  [[nodiscard]] LinkId bridge(int from, int to, int shift) const {
    return share_of(topology_.bridge(from, to), shift);
  }
  void append_route(Rank from, Rank to, std::vector<LinkId>& route) const;

 private:
  [[nodiscard]] LinkId share_of(LinkId bridge, int shift) const {
    return shift == 0 ? bridge : bridge + to_shares_ + (shift - 1) * bridges_;
  }

  const Topology& topology_;
  std::vector<Link> links_;
  int shifts_ = 1;
  std::vector<int> shift_of_;  // by rank
  int bridges_;
  LinkId to_shares_ = 0;
};

}  // namespace restitch
