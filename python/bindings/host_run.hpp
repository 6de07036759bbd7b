#pragma once

#include <array>
#include <condition_variable>
#include <mutex>

#include "hw/cpu/runner.hpp"

namespace restitch::python {

/// One program on host memory. The `cpu` back end runs it, and for each lane that has messages, a
/// thread of the caller carries that lane's groups in order: `await_group`, send and receive, and
/// `end_group`.
class HostRun {
 public:
  HostRun(hw::Part part, double timeout);

  /// Throws hw::Stalled, or BackendError once cancelled. Nothing is written after it has thrown.
  std::vector<hw::Interval> run();
  /// False once cancelled.
  bool await_group(Lane lane);
  void end_group(Lane lane);
  /// For good, and from any thread.
  void cancel();

 private:
  class Handover;
  struct Group {
    std::vector<void*> owners;  // of its messages
    bool ready = false;
    std::condition_variable changed;
  };

  std::mutex mutex_;
  std::array<Group, lane_count> groups_;
  std::vector<void*> ended_;
  std::condition_variable group_ended_;
  bool cancelled_ = false;
  std::unique_ptr<hw::Runner> runner_;
};

}  // namespace restitch::python
