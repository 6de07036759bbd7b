#pragma once

#include <map>

#include "restitch/tensor/geometry.hpp"

namespace restitch::gui {

/// A value for every index, stored as runs.
template <class Value>
class RangeMap {
 public:
  [[nodiscard]] const Value& at(Index index) const {
    return std::prev(runs_.upper_bound(index))->second;
  }
  /// Calls `visit(size, value)` for each run of `range`.
  template <class Visit>
  void each(Range range, Visit visit) {
    const auto last = cut(range.end);
    for (auto run = cut(range.begin); run != last; ++run) {
      visit(std::next(run)->first - run->first, run->second);
    }
  }
  void assign(Range range, Value value) {
    if (range.empty()) return;
    const auto last = cut(range.end);
    runs_.erase(cut(range.begin), last);
    runs_.emplace_hint(last, range.begin, value);
  }

 private:
  auto cut(Index index) { return runs_.try_emplace(index, at(index)).first; }

  std::map<Index, Value> runs_{{0, Value{}}};
};

}  // namespace restitch::gui
