// Each lane of each device is a thread. A message within the process is copied by the end that
// reaches it second, which then notifies both. A message between processes is handed to the calling
// thread, the only one that uses MPI. Every signal is a count that only grows, so nothing is reset
// between runs.
#include "hw/cpu/runner.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <limits>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "hw/cpu/courier.hpp"
#include "hw/cpu/kernels.hpp"
#include "restitch/base/quantity.hpp"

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

class HostMemory {
 public:
  explicit HostMemory(Index bytes)
      : bytes_(std::max<Index>(bytes, 1)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (data_ != MAP_FAILED) return;
    throw BackendError(fmt::format("cannot allocate {}: {}; --scale shrinks the tensors",
                                   format_bytes(static_cast<double>(bytes)), std::strerror(errno)));
  }
  ~HostMemory() { munmap(data_, bytes_); }
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;

  [[nodiscard]] char* data() const { return static_cast<char*>(data_); }

 private:
  std::size_t bytes_;
  void* data_;
};

struct HostLane {
  std::vector<int> stages;
  Count ended_stages;
  Count ended_messages;
};

struct HostDevice {
  explicit HostDevice(const Program& given)
      : program(given), memory(given.arena_bytes), intervals(given.stages.size()) {}

  const Program& program;
  HostMemory memory;
  std::array<HostLane, lane_count> lanes;
  std::vector<int> place_in_lane;  // by stage
  std::vector<Interval> intervals;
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

class CpuRunner final : public Runner {
 public:
  CpuRunner(World& world, std::shared_ptr<const Programs> programs)
      : world_(world), courier_(world), programs_(std::move(programs)) {
    int messages = 0;
    for (int id = 0; id < std::ssize(*programs_); ++id) {
      const Program& program = (*programs_)[id];
      if (program.seat.process != world.process()) continue;
      devices_.try_emplace(id, program);
      for (const Stage& stage : program.stages) {
        for (const Message& m : stage.messages) messages = std::max(messages, m.id + 1);
      }
    }
    meetings_ = std::vector<Meeting>(messages);
    for (auto& [id, device] : devices_) index(device);
    try {
      for (auto& [id, device] : devices_) {
        for (HostLane& lane : device.lanes) {
          if (lane.stages.empty()) continue;
          threads_.emplace_back(&CpuRunner::serve, this, id, std::ref(device), std::ref(lane));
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
    const double limit = world_.timeout() * times;
    for (Clock::time_point busy = start_;;) {
      // MPI moves data only inside its calls: spin while that pays, then poll at intervals.
      double pause = limit - seconds_since(start_);
      if (!courier_.idle()) pause = seconds_since(busy) < 20e-6 ? 0 : 50e-6;
      std::unique_lock lock(mutex_);
      if (pause > 0) {
        wake_.wait_for(lock, std::chrono::duration<double>(pause),
                       [&] { return unfinished_ == 0 || !outbox_.empty(); });
      }
      if (unfinished_ == 0) return seconds_since(start_);
      const std::vector<World::Transfer> fresh = std::exchange(outbox_, {});
      lock.unlock();
      if (pump(fresh)) busy = Clock::now();
      if (seconds_since(start_) > limit) throw_if_stalled();
    }
  }

  double run_traced(std::vector<Interval>& stages) override {
    const double seconds = run(1);
    for (const auto& [id, device] : devices_) {
      stages.insert(stages.end(), device.intervals.begin(), device.intervals.end());
    }
    return seconds;
  }

  void launch(int device, const Kernel& kernel) override { run_on_host(arena(device), kernel); }
  void write_stamps(int device, const std::vector<Stamp>& stamps) override {
    write_stamps_on_host(arena(device), stamps);
  }
  Mismatches check_stamps(int device, const std::vector<Stamp>& stamps) override {
    return check_stamps_on_host(arena(device), stamps);
  }
  Bits read(int device, Address address, DType dtype) override {
    return load_element(arena(device) + address, dtype);
  }
  double time_plain_copy(int device, Ends ends, Index bytes) override {
    const Clock::time_point start = Clock::now();
    std::memcpy(arena(device) + ends.to, arena(device) + ends.from, bytes);
    return seconds_since(start);
  }

 private:
  [[nodiscard]] char* arena(int device) const { return devices_.at(device).memory.data(); }

  void index(HostDevice& device) {
    for (const Stage& stage : device.program.stages) {
      HostLane& lane = device.lanes[static_cast<int>(stage.lane)];
      lane.stages.push_back(static_cast<int>(device.place_in_lane.size()));
      device.place_in_lane.push_back(static_cast<int>(lane.stages.size()) - 1);
      for (const Message& message : stage.messages) {
        meetings_[message.id].data[message.sends] = device.memory.data() + message.address;
        meetings_[message.id].lanes[message.sends] = &lane;
      }
    }
  }

  void serve(int id, HostDevice& device, HostLane& lane) try {
    Index messages = 0;
    for (Index run = 0;; ++run) {
      allowed_runs_.wait_for(run + 1);
      for (HostLane& other : device.lanes) {
        other.ended_stages.wait_for(run * std::ssize(other.stages));
      }
      for (const int index : lane.stages) {
        const Stage& stage = device.program.stages[index];
        for (int on = 0; on < lane_count; ++on) {
          if (stage.after[on] == no_stage) continue;
          HostLane& other = device.lanes[on];
          other.ended_stages.wait_for(run * std::ssize(other.stages) +
                                      device.place_in_lane[stage.after[on]] + 1);
        }
        device.intervals[index].start = seconds_since(start_);
        run_on_host(device.memory.data(), stage.kernel);
        post(id, stage);
        lane.ended_messages.wait_for(messages += std::ssize(stage.messages));
        device.intervals[index].end = seconds_since(start_);
        lane.ended_stages.add();
      }
      const std::lock_guard lock(mutex_);
      if (--unfinished_ == 0) wake_.notify_one();
    }
  } catch (const Cancelled&) {
    return;
  }

  /// Announces every message of the group before it copies any, since they progress together.
  void post(int id, const Stage& stage) {
    std::vector<const Message*> to_copy;
    std::vector<World::Transfer> remote;
    for (const Message& m : stage.messages) {
      Meeting& meeting = meetings_[m.id];
      if (meeting.arrivals++ % 2 == 1) to_copy.push_back(&m);
      const int process = (*programs_)[m.peer].seat.process;
      if (process == world_.process()) continue;
      const int from = (m.sends ? id : m.peer) % max_cpu_devices;
      const int to = (m.sends ? m.peer : id) % max_cpu_devices;
      const int tag = 2 * (from * max_cpu_devices + to) + (stage.lane == Lane::nvlink ? 1 : 0);
      remote.push_back({m.sends, process, tag, meeting.data[m.sends], m.bytes, &meeting});
    }
    if (!remote.empty()) {
      const std::lock_guard lock(mutex_);
      outbox_.insert(outbox_.end(), remote.begin(), remote.end());
      wake_.notify_one();
    }
    for (const Message* message : to_copy) {
      Meeting& meeting = meetings_[message->id];
      std::memcpy(meeting.data[0], meeting.data[1], message->bytes);
      meeting.notify();
    }
  }

  /// Returns whether anything began or ended.
  bool pump(const std::vector<World::Transfer>& fresh) {
    for (const World::Transfer& transfer : fresh) courier_.start(transfer);
    std::vector<void*> ended;
    const bool moved = courier_.poll(ended);
    for (void* owner : ended) {
      auto* meeting = static_cast<Meeting*>(owner);
      ++meeting->arrivals;
      meeting->notify();
    }
    return moved || !fresh.empty();
  }

  /// Blames the unfinished stage that is first in the global order: the others may wait for it.
  void throw_if_stalled() const {
    using Suspect = std::tuple<Index, std::tuple<int, Lane, int>, int, int>;
    std::vector<Suspect> suspects;  // run, order, device, stage
    for (const auto& [id, device] : devices_) {
      for (const HostLane& lane : device.lanes) {
        const Index ended = lane.ended_stages.value();
        const Index stages = std::ssize(lane.stages);
        if (ended == allowed_runs_.value() * stages) continue;
        const int index = lane.stages[ended % stages];
        suspects.emplace_back(ended / stages, device.program.stages[index].order(), id, index);
      }
    }
    if (suspects.empty()) return;
    const auto [run, order, id, index] = std::ranges::min(suspects);
    for (const Message& message : (*programs_)[id].stages[index].messages) {
      if (meetings_[message.id].arrivals % 2 == 1) throw Stalled(id, index, message.operation);
    }
    throw Stalled(id, index, -1);
  }

  void stop() {
    allowed_runs_.cancel();
    for (auto& [id, device] : devices_) {
      for (HostLane& lane : device.lanes) {
        lane.ended_stages.cancel();
        lane.ended_messages.cancel();
      }
    }
    for (std::thread& thread : threads_) thread.join();
  }

  World& world_;
  Courier courier_;
  std::shared_ptr<const Programs> programs_;
  std::map<int, HostDevice> devices_;
  std::vector<Meeting> meetings_;  // by message id
  std::vector<std::thread> threads_;
  Count allowed_runs_;
  Clock::time_point start_;

  std::mutex mutex_;  // guards the two below
  Index unfinished_ = 0;
  std::vector<World::Transfer> outbox_;
  std::condition_variable wake_;
};

}  // namespace

std::unique_ptr<Runner> make_cpu_runner(World& world, std::shared_ptr<const Programs> programs) {
  return std::make_unique<CpuRunner>(world, std::move(programs));
}

}  // namespace restitch::hw
