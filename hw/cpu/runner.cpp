// Each lane of each program is a thread. A message within the process is copied by the end that
// reaches it second, which then notifies both. A message between processes is handed to the calling
// thread, the only one that uses the transport. Every signal is a count that only grows, so nothing
// is reset between runs.
#include "hw/cpu/runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <limits>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>

#include "hw/cpu/kernels.hpp"
#include "hw/run/world.hpp"

namespace restitch::hw {
namespace {

struct Cancelled {};

class Count {
 public:
  /// Wakes the waiters only when one of them can go on.
  void add(Index amount = 1) {
    std::unique_lock lock(mutex_);
    value_ += amount;
    if (value_ < awaited_) return;
    awaited_ = never;
    lock.unlock();
    changed_.notify_all();
  }
  void cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    changed_.notify_all();
  }
  [[nodiscard]] Index value() const { return value_; }

  void wait_for(Index target) {
    if (value_ >= target) return;
    std::unique_lock lock(mutex_);
    while (value_ < target) {
      if (cancelled_) throw Cancelled{};
      awaited_ = std::min(awaited_, target);
      changed_.wait(lock);
    }
  }

 private:
  static constexpr Index never = std::numeric_limits<Index>::max();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Index> value_ = 0;
  Index awaited_ = never;  // the lowest target
  bool cancelled_ = false;
};

struct HostLane {
  std::vector<int> steps;
  Count ended_steps;
  Count ended_messages;
};

/// Both ends of a message. An end in another process has no lane.
struct Meeting {
  std::atomic<unsigned> arrivals = 0;  // odd while one end waits
  std::array<char*, 2> data{};         // by Message::sends
  std::array<HostLane*, 2> lanes{};

  void notify() {
    for (HostLane* lane : lanes) {
      if (lane != nullptr) lane->ended_messages.add();
    }
  }
};

struct HostStep {
  int place_in_lane = 0;
  std::vector<Kernel> kernels;
  std::vector<Meeting*> meetings;  // by message
  Interval interval;
};

struct HostPart {
  Part given;
  std::array<HostLane, lane_count> lanes;
  std::vector<HostStep> steps;
};

/// A message for the transport.
struct Posting {
  Lane lane = Lane::network;
  const program::Message* message = nullptr;
  Meeting* meeting = nullptr;
};

class CpuRunner final : public Runner {
 public:
  CpuRunner(std::vector<Part> parts, double timeout, std::unique_ptr<Transport> transport)
      : timeout_(timeout), transport_(std::move(transport)) {
    for (const Part& part : parts) {
      require_memory_of(*part.program, part.memory);
      ranks_.insert(ranks_.end(), part.program->ranks.begin(), part.program->ranks.end());
    }
    std::ranges::sort(ranks_);
    for (Part& part : parts) {
      parts_.emplace_back().given = std::move(part);
      prepare(parts_.back());
    }
    try {
      for (HostPart& part : parts_) {
        for (HostLane& lane : part.lanes) {
          if (lane.steps.empty()) continue;
          threads_.emplace_back(&CpuRunner::serve, this, std::ref(part), std::ref(lane));
        }
      }
    } catch (const std::system_error& error) {
      stop();
      throw BackendError(
          fmt::format("cannot start a thread: {}; --devices lowers their number", error.what()));
    }
  }

  ~CpuRunner() override { stop(); }

  double run(int times) override {
    start_ = Clock::now();
    {
      const std::lock_guard lock(mutex_);
      unfinished_ = times * std::ssize(threads_);
    }
    allowed_runs_.add(times);
    const double limit = timeout_ * times;
    for (Clock::time_point busy = start_;;) {
      // A transport moves data only inside its calls: spin while that pays, then poll at intervals.
      double pause = limit - seconds_since(start_);
      if (transport_ && !transport_->idle()) pause = seconds_since(busy) < 20e-6 ? 0 : 50e-6;
      std::unique_lock lock(mutex_);
      if (pause > 0) {
        wake_.wait_for(lock, std::chrono::duration<double>(pause),
                       [&] { return unfinished_ == 0 || !outbox_.empty(); });
      }
      if (unfinished_ == 0) return seconds_since(start_);
      const std::vector<Posting> fresh = std::exchange(outbox_, {});
      lock.unlock();
      if (transport_ && pump(fresh)) busy = Clock::now();
      if (seconds_since(start_) > limit) throw_if_stalled();
    }
  }

  double run_traced(std::vector<Interval>& steps) override {
    const double seconds = run(1);
    for (const HostPart& part : parts_) {
      for (const HostStep& step : part.steps) steps.push_back(step.interval);
    }
    return seconds;
  }

 private:
  [[nodiscard]] bool is_local(Rank rank) const { return std::ranges::binary_search(ranks_, rank); }

  void prepare(HostPart& part) {
    const Memory& memory = part.given.memory;
    for (const program::Step& step : part.given.program->steps) {
      if (step.call) throw InputError("only a GPU can run NCCL's own call");
      HostLane& lane = part.lanes[static_cast<int>(step.lane)];
      lane.steps.push_back(static_cast<int>(part.steps.size()));
      HostStep& prepared = part.steps.emplace_back();
      prepared.place_in_lane = static_cast<int>(lane.steps.size()) - 1;
      for (const program::Kernel& kernel : step.kernels) {
        prepared.kernels.push_back(compile(kernel, memory));
      }
      for (const program::Message& message : step.messages) {
        if (!transport_ && !is_local(message.peer)) {
          throw InputError(
              fmt::format("rank {} has no transport to reach rank {}", message.rank, message.peer));
        }
        Meeting* meeting = prepared.meetings.emplace_back(&meetings_[message.id]);
        meeting->data[message.sends] = data_of(message, memory);
        meeting->lanes[message.sends] = &lane;
      }
    }
  }

  void serve(HostPart& part, HostLane& lane) try {
    Index messages = 0;
    for (Index run = 0;; ++run) {
      allowed_runs_.wait_for(run + 1);
      for (HostLane& other : part.lanes) other.ended_steps.wait_for(run * std::ssize(other.steps));
      for (const int index : lane.steps) {
        const program::Step& step = part.given.program->steps[index];
        for (int on = 0; on < lane_count; ++on) {
          if (step.after[on] == program::none) continue;
          HostLane& other = part.lanes[on];
          other.ended_steps.wait_for(run * std::ssize(other.steps) +
                                     part.steps[step.after[on]].place_in_lane + 1);
        }
        HostStep& prepared = part.steps[index];
        prepared.interval.start = seconds_since(start_);
        for (const Kernel& kernel : prepared.kernels) run_on_host(kernel);
        post(step, prepared);
        lane.ended_messages.wait_for(messages += std::ssize(step.messages));
        prepared.interval.end = seconds_since(start_);
        lane.ended_steps.add();
      }
      const std::lock_guard lock(mutex_);
      if (--unfinished_ == 0) wake_.notify_one();
    }
  } catch (const Cancelled&) {
    return;
  }

  /// Announces every message of the group before it copies any, since they progress together.
  void post(const program::Step& step, const HostStep& prepared) {
    std::vector<Posting> to_copy;
    std::vector<Posting> remote;
    for (std::size_t i = 0; i < step.messages.size(); ++i) {
      const Posting posting{step.lane, &step.messages[i], prepared.meetings[i]};
      if (posting.meeting->arrivals++ % 2 == 1) to_copy.push_back(posting);
      if (!is_local(posting.message->peer)) remote.push_back(posting);
    }
    if (!remote.empty()) {
      const std::lock_guard lock(mutex_);
      outbox_.insert(outbox_.end(), remote.begin(), remote.end());
      wake_.notify_one();
    }
    for (const auto& [lane, message, meeting] : to_copy) {
      if (message->bytes > 0) std::memcpy(meeting->data[0], meeting->data[1], message->bytes);
      meeting->notify();
    }
  }

  /// Returns whether anything began or ended.
  bool pump(const std::vector<Posting>& fresh) {
    for (const auto& [lane, message, meeting] : fresh) {
      transport_->start(lane, *message, meeting->data[message->sends], meeting);
    }
    std::vector<void*> ended;
    const bool moved = transport_->poll(ended);
    for (void* owner : ended) {
      auto* meeting = static_cast<Meeting*>(owner);
      ++meeting->arrivals;
      meeting->notify();
    }
    return moved || !fresh.empty();
  }

  /// Blames the unfinished step that is first in the global order: the others may wait for it.
  void throw_if_stalled() const {
    std::vector<std::tuple<Index, int, Lane, int, int>> suspects;  // run, round, lane, part, step
    for (int id = 0; id < std::ssize(parts_); ++id) {
      for (const HostLane& lane : parts_[id].lanes) {
        const Index ended = lane.ended_steps.value();
        const Index steps = std::ssize(lane.steps);
        if (ended == allowed_runs_.value() * steps) continue;
        const int index = lane.steps[ended % steps];
        const program::Step& step = parts_[id].given.program->steps[index];
        suspects.emplace_back(ended / steps, step.round, step.lane, id, index);
      }
    }
    if (suspects.empty()) return;
    const auto [run, round, lane, id, index] = std::ranges::min(suspects);
    for (const program::Message& message : parts_[id].given.program->steps[index].messages) {
      if (meetings_.at(message.id).arrivals % 2 == 1) throw Stalled(id, index, message.operation);
    }
    throw Stalled(id, index, -1);
  }

  void stop() {
    allowed_runs_.cancel();
    for (HostPart& part : parts_) {
      for (HostLane& lane : part.lanes) {
        lane.ended_steps.cancel();
        lane.ended_messages.cancel();
      }
    }
    for (std::thread& thread : threads_) thread.join();
  }

  double timeout_;
  std::unique_ptr<Transport> transport_;
  std::vector<Rank> ranks_;  // of all parts, ascending
  std::deque<HostPart> parts_;
  std::unordered_map<int, Meeting> meetings_;  // by message id
  std::vector<std::thread> threads_;
  Count allowed_runs_;
  Clock::time_point start_;

  std::mutex mutex_;  // guards the two below
  Index unfinished_ = 0;
  std::vector<Posting> outbox_;
  std::condition_variable wake_;
};

}  // namespace

std::unique_ptr<Runner> make_cpu_runner(std::vector<Part> parts, double timeout,
                                        std::unique_ptr<Transport> transport) {
  return std::make_unique<CpuRunner>(std::move(parts), timeout, std::move(transport));
}

}  // namespace restitch::hw
