#include "python/bindings/host_run.hpp"

#include <chrono>
#include <utility>

namespace restitch::python {

/// The runner starts all messages of a group, and then polls.
class HostRun::Handover final : public hw::Transport {
 public:
  Handover(HostRun& run, const program::Program& program) : run_(run) {
    for (const program::Step& step : program.steps) {
      if (!step.messages.empty()) used_[static_cast<int>(step.lane)] = true;
    }
  }

  void start(Lane lane, const program::Message& /*message*/, char* /*data*/, void* owner) override {
    started_[static_cast<int>(lane)].push_back(owner);
    ++under_way_;
  }

  bool poll(std::vector<void*>& ended) override {
    std::unique_lock lock(run_.mutex_);
    bool all_busy = true;
    for (int lane = 0; lane < lane_count; ++lane) {
      Group& group = run_.groups_[lane];
      if (!started_[lane].empty()) {
        group.owners = std::exchange(started_[lane], {});
        group.ready = true;
        group.changed.notify_one();
      }
      all_busy &= !used_[lane] || !group.owners.empty();
    }
    // Sleeping here holds back a lane that has a group to start, so only briefly if one may.
    if (under_way_ > 0) {
      run_.group_ended_.wait_for(lock, std::chrono::microseconds(all_busy ? 20'000 : 200),
                                 [&] { return !run_.ended_.empty() || run_.cancelled_; });
    }
    if (run_.cancelled_) throw BackendError("the run was cancelled");
    ended = std::exchange(run_.ended_, {});
    under_way_ -= ended.size();
    return true;
  }

  [[nodiscard]] bool idle() const override { return under_way_ == 0; }

 private:
  HostRun& run_;
  std::array<bool, lane_count> used_{};
  std::array<std::vector<void*>, lane_count> started_;
  std::size_t under_way_ = 0;
};

HostRun::HostRun(hw::Part part, double timeout) {
  auto handover = std::make_unique<Handover>(*this, *part.program);
  runner_ = hw::make_cpu_runner({std::move(part)}, timeout, std::move(handover));
}

std::vector<hw::Interval> HostRun::run() try {
  if (!runner_) throw BackendError("an earlier run has failed");
  std::vector<hw::Interval> intervals;
  runner_->run_traced(intervals);
  return intervals;
} catch (...) {
  cancel();
  runner_.reset();
  throw;
}

bool HostRun::await_group(Lane lane) {
  std::unique_lock lock(mutex_);
  Group& group = groups_[static_cast<int>(lane)];
  group.changed.wait(lock, [&] { return group.ready || cancelled_; });
  group.ready = false;
  return !cancelled_;
}

void HostRun::end_group(Lane lane) {
  const std::lock_guard lock(mutex_);
  std::vector<void*>& owners = groups_[static_cast<int>(lane)].owners;
  ended_.insert(ended_.end(), owners.begin(), owners.end());
  owners.clear();
  group_ended_.notify_one();
}

void HostRun::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  for (Group& group : groups_) group.changed.notify_all();
  group_ended_.notify_all();
}

}  // namespace restitch::python
