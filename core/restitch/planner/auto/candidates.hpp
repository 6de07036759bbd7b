#pragma once

#include <optional>
#include <vector>

#include "restitch/planner/strategy.hpp"

namespace restitch {

/// For each rank, the extra memory that a plan may take.
using MemoryCaps = std::vector<Index>;

/// `options.extra_memory` for every rank, or no bound.
MemoryCaps stated_caps(const Job& job);
/// No more than that, nor than a GPU has left. A GPU that its weights overfill adds no bound.
MemoryCaps fitting_caps(const Job& job);

/// The plans that a search has timed. Of those within 1% of the fastest, it chooses the one with
/// least memory, and then with fewest rounds.
class Candidates {
 public:
  static constexpr double as_good = 1.01;

  Candidates(const Job& job, Timer timer, MemoryCaps caps);

  /// The most that a rank takes of its cap: above 1, the schedule does not fit. Only a schedule
  /// that is `always_tried` before giving up can vouch for a cap that would do.
  double share_of_cap(const Schedule& schedule, bool always_tried);
  [[nodiscard]] std::optional<Index> least_sufficient_cap() const { return sufficient_; }
  /// The scratch that every rank may take.
  [[nodiscard]] Index least_cap() const;

  /// Times a schedule that fits, unless its estimate shows that it cannot be chosen, and returns
  /// the time or that estimate. Nothing slower than a `binding` candidate is chosen.
  double offer(Schedule schedule, bool binding = false);

  /// Nothing slower is chosen, unless all are.
  void limit_to(double seconds);

  [[nodiscard]] bool empty() const { return timed_.empty(); }
  [[nodiscard]] double best_seconds() const { return best_seconds_; }
  /// Empty where nothing was offered.
  std::optional<Schedule> choose() &&;

 private:
  struct Timed {
    Schedule schedule;
    double seconds = 0;
    std::pair<Index, int> cost;  // the most extra memory of a rank, and the rounds
  };

  const Job& job_;
  Timer timer_;
  MemoryCaps caps_;
  std::vector<Timed> timed_;  // only those that can still be chosen
  std::optional<Index> sufficient_;
  double best_seconds_ = unlimited;
  double slowest_choice_ = unlimited;
};

}  // namespace restitch
