#pragma once

#include <optional>
#include <vector>

#include "restitch/schedule/plan.hpp"

namespace restitch::program {

/// Where the ranks run. By default each has its own GPU, in the job's own cluster.
struct Seating {
  std::vector<int> device_of;  // by rank; empty for the rank itself
  bool one_domain = false;     // whether NVLink joins all devices, whatever the cluster says

  [[nodiscard]] int device(Rank rank) const { return device_of.empty() ? rank : device_of[rank]; }
};

/// A schedule as it is issued: every message is one send and its receive, and every step is a
/// group that NCCL can take. So chains are sliced, each hop is on the lane of its own link, and a
/// crowded step is split. The result is a schedule like any other, with more rounds.
///
/// It is the first half of the lowering, and all that the simulator needs of it.
class Groups {
 public:
  /// `schedule` must outlive this.
  Groups(const Job& job, const Schedule& schedule, const Seating& seating = {});

  /// The schedule to time: that of the groups, unless it is timed as a library.
  static Groups to_time(const Job& job, const Schedule& schedule);

  [[nodiscard]] const Schedule& schedule() const { return cut_ ? *cut_ : given_; }
  /// The operation of the given schedule that an operation of `schedule()` is part of.
  [[nodiscard]] int origin(int id) const { return cut_ ? origins_[id] : id; }

 private:
  explicit Groups(const Schedule& schedule) : given_(schedule) {}
  /// By default NCCL cannot run two communicators side by side, so a rank's groups take turns.
  void share_one_stream(int gpus);

  const Schedule& given_;
  std::optional<Schedule> cut_;
  std::vector<int> origins_;
};

}  // namespace restitch::program
