#pragma once

#include <array>
#include <optional>
#include <vector>

#include "hw/program/team.hpp"
#include "hw/run/runner.hpp"
#include "restitch/trace/trace.hpp"

namespace restitch::hw {

/// Percentiles are by nearest rank, so each is a sample that was taken.
struct Statistics {
  double median = 0;
  double min = 0;
  double p95 = 0;
  int samples = 0;

  [[nodiscard]] double spread() const { return median > 0 ? (p95 - min) / median : 0; }
};

/// Throws BackendError where there are none.
Statistics summarise(std::vector<double> samples);

/// One traced run of all processes, each timed from when it left the barrier before it.
struct Sample {
  double seconds = 0;                        // of the slowest process
  std::vector<std::vector<Interval>> steps;  // by device
};

struct RankTimes {
  Rank rank = 0;
  Statistics finish;
  /// The time in each lane's steps, which includes waiting for peers. None for an unused lane.
  std::array<std::optional<Statistics>, lane_count> lanes;
};

/// Those of a program's ranks that take part in one of its steps, ascending.
std::vector<Rank> ranks_in(const program::Program& program, const program::Step& step,
                           const Schedule& schedule);

/// By ascending rank.
std::vector<RankTimes> rank_times(const Programs& programs, const Schedule& schedule,
                                  const std::vector<Sample>& samples);

/// An operation's span is that of the steps that carry it: a step is timed as a whole.
Trace make_trace(const Programs& programs, std::size_t operations, const Sample& sample);

}  // namespace restitch::hw
