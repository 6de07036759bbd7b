#pragma once

#include <array>
#include <map>

#include "restitch/schedule/steps.hpp"

namespace restitch {

/// For each lane of a rank, a step. As a clock: the last steps known to have ended.
using LaneSteps = std::array<int, lane_count>;
inline constexpr LaneSteps no_steps{no_step, no_step, no_step, no_step};

/// For each step, its clock when it starts.
inline std::vector<LaneSteps> lane_clocks(const Steps& steps) {
  std::vector<LaneSteps> clocks;
  for (const Step& step : steps.all()) {
    LaneSteps clock = step.after;
    for (const int earlier : step.after) {
      if (earlier == no_step) continue;
      for (int lane = 0; lane < lane_count; ++lane)
        clock[lane] = std::max(clock[lane], clocks[earlier][lane]);
    }
    clocks.push_back(clock);
  }
  return clocks;
}

/// What is known of a value. `terms` indexes the verifier's table of sets of contributions.
struct SymbolicValue {
  static constexpr int all_terms = 0;

  int terms = all_terms;
  bool divided = false;

  bool operator==(const SymbolicValue&) const = default;
};

/// A run of one rank's scratch (addressed in bytes) or target (addressed by position).
struct Segment {
  Index end = 0;
  Index origin = 0;  // the address at which position 0 would lie
  DType dtype = DType::float32;
  SymbolicValue value;
  int writer = no_step;
  LaneSteps readers = no_steps;

  bool operator==(const Segment&) const = default;
};

/// The written parts of an address space, as disjoint segments by their first address.
class SymbolicMemory {
 public:
  using Map = std::map<Index, Segment>;

  /// The segments that overlap `range`, first cut so that none crosses its ends.
  std::pair<Map::iterator, Map::iterator> isolate(Range range) {
    const auto first = cut_at(range.begin, segments.lower_bound(range.begin));
    auto next = first;
    while (next != segments.end() && next->first < range.end) ++next;
    return {first, cut_at(range.end, next)};
  }

  /// Fills the gap before `next`. A segment that only continues the one before it joins that.
  void insert(Map::iterator next, Index begin, const Segment& segment) {
    if (next != segments.begin()) {
      Segment& before = std::prev(next)->second;
      Segment longer = before;
      longer.end = segment.end;
      if (before.end == begin && longer == segment) return void(before = longer);
    }
    segments.emplace_hint(next, begin, segment);
  }

  Map segments;

 private:
  /// `next` is the first segment that begins at `address` or later, and so is the result.
  Map::iterator cut_at(Index address, Map::iterator next) {
    if (next == segments.begin() || std::prev(next)->second.end <= address) return next;
    Segment& straddling = std::prev(next)->second;
    const auto tail = segments.emplace_hint(next, address, straddling);
    straddling.end = address;
    return tail;
  }
};

}  // namespace restitch
