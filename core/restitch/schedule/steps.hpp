#pragma once

#include <array>
#include <span>
#include <vector>

#include "restitch/schedule/schedule.hpp"

namespace restitch {

inline constexpr int no_step = -1;

struct Step {
  Rank rank = 0;
  Lane lane = Lane::network;
  int round = 0;
  /// For each lane of the rank, the step to wait for. On this step's own lane, the previous step.
  std::array<int, lane_count> after{no_step, no_step, no_step, no_step};
};

/// A schedule seen as steps, numbered by (round, lane), so that a step only waits for lower
/// numbers.
class Steps {
 public:
  /// Throws CheckFailed where operations are out of order, or a wait names no earlier step.
  Steps(const Schedule& schedule, int gpus);

  [[nodiscard]] const std::vector<Step>& all() const { return steps_; }
  /// The operations that have an end in the step, ascending.
  [[nodiscard]] std::span<const int> operations(int step) const;
  /// The steps of an operation: that of `from`, then those of each other rank in `to`.
  [[nodiscard]] std::span<const int> of_operation(int operation) const;

 private:
  void link_waits(const Schedule& schedule, int gpus);

  std::vector<Step> steps_;
  std::vector<int> members_, first_member_;
  std::vector<int> ends_, first_end_;
};

}  // namespace restitch
