#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "restitch/planner/collective/spread.hpp"
#include "restitch/schedule/builder.hpp"

namespace restitch::collective {

/// Turns spreads into operations, keeping track of where each rank has its sums and its values.
class Exchange {
 public:
  /// With `stride` 2, a sum is passed on only in the round after next, so that adding it overlaps
  /// with the messages of another spread.
  Exchange(const Job& job, Index max_operations, int stride);

  /// Runs the spread backwards, forwards or both, as the collective needs, from round `start` on.
  /// Spreads have no positions in common.
  void add(Spread spread, int start);
  Schedule finish(std::string method) &&;
  Schedule finish(std::string method, int idle_rounds) &&;

 private:
  struct Part {
    Range range;
    std::optional<Slot> slot;  // none: only the rank's source has these positions
  };
  using Parts = std::map<Index, Part>;  // of one rank, by the end of their disjoint ranges

  static std::vector<Part> cover(const Parts& parts, Range range);
  Slot slot_of(const Part& part, Rank rank);
  Slot home(Rank rank, Range range);
  void fold(int round, Rank from, Rank to, Range range);
  void complete(int round, const Block& block);
  void pass(int round, Rank from, Rank to, Range range);

  const Job& job_;
  CollectiveOp op_;
  int stride_;
  Builder builder_;
  Range joint_;  // of the spread being added
  std::vector<Parts> sums_;
  std::vector<Parts> values_;
};

}  // namespace restitch::collective
