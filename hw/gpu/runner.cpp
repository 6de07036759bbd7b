// Each GPU is driven by a thread of its own, so one process with eight GPUs behaves as eight
// processes do. The calling thread only keeps the time, because NCCL's calls can block for ever.
#include "hw/gpu/runner.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <latch>
#include <map>
#include <mutex>
#include <thread>

#include "hw/gpu/device.hpp"
#include "restitch/base/quantity.hpp"

namespace restitch::hw {
namespace {

/// Connecting takes NCCL a while on a large cluster, however short the runs are.
constexpr double connect_seconds = 120;

/// All that the threads touch. They share its ownership, since a stuck one outlives the runner.
struct Fleet {
  std::shared_ptr<const Programs> programs;
  std::map<int, GpuDevice> devices;
  std::mutex mutex;  // guards the rest
  std::condition_variable changed;
  std::size_t working = 0;
  double slowest = 0;
  std::optional<std::string> error;  // the first
};

/// Process 0 makes an id for each lane that communicates, and every process gets them.
CommunicatorIds share_communicator_ids(const Programs& programs, World& world) {
  CommunicatorIds ids;
  for (const Program& program : programs) {
    for (const Stage& stage : program.stages) {
      if (is_communication(stage.lane)) ids[static_cast<int>(stage.lane)].emplace();
    }
  }
  const Nccl& nccl = Nccl::instance();
  for (std::optional<ncclUniqueId>& id : ids) {
    if (!id) continue;
    if (world.process() == 0) nccl.require(nccl.get_unique_id(&*id), "make a communicator's id");
    const std::string mine(id->internal, sizeof id->internal);
    world.gather(mine, "to connect").front().copy(id->internal, sizeof id->internal);
  }
  return ids;
}

class GpuRunner final : public Runner {
 public:
  GpuRunner(World& world, const std::shared_ptr<const Programs>& programs,
            const std::vector<int>& ordinals)
      : timeout_(world.timeout()), fleet_(std::make_shared<Fleet>()) {
    fleet_->programs = programs;
    const int count = static_cast<int>(programs->size());
    for (int id = 0; id < count; ++id) {
      if ((*programs)[id].seat.process != world.process()) continue;
      fleet_->devices.try_emplace(id, ordinals[fleet_->devices.size()], (*programs)[id]);
    }
    const auto connect = [ids = share_communicator_ids(*programs, world), count](int id,
                                                                                 GpuDevice& gpu) {
      gpu.connect(ids, id, count);
      return 0.0;
    };
    const double limit = std::max(timeout_, connect_seconds);
    if (together(connect, limit)) return;
    throw BackendError(fmt::format(
        "timed out after {} while NCCL was connecting; NCCL_DEBUG=INFO shows how far it got",
        format_seconds(limit)));
  }

  ~GpuRunner() override {
    // After an error the peers may be gone, and destroying a communicator would wait for them.
    if (abandoned_ || std::uncaught_exceptions() > 0) return;
    try {
      const auto disconnect = [](int /*id*/, GpuDevice& gpu) {
        gpu.disconnect();
        return 0.0;
      };
      if (!together(disconnect, timeout_))
        std::fputs("timed out while NCCL disconnected\n", stderr);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
  }

  double run(int times) override { return run_all(times, false); }

  double run_traced(std::vector<Interval>& stages) override {
    const double seconds = run_all(1, true);
    for (const auto& [id, gpu] : fleet_->devices) selected(id).append_intervals(stages);
    return seconds;
  }

  void launch(int device, const Kernel& kernel) override { selected(device).launch(kernel); }
  void write_stamps(int device, const std::vector<Stamp>& stamps) override {
    selected(device).stamp(stamps, false);
  }
  Mismatches check_stamps(int device, const std::vector<Stamp>& stamps) override {
    return selected(device).stamp(stamps, true);
  }
  Bits read(int device, Address address, DType dtype) override {
    return selected(device).read(address, dtype);
  }
  double time_plain_copy(int device, Ends ends, Index bytes) override {
    return selected(device).time_plain_copy(ends, bytes);
  }

 private:
  GpuDevice& selected(int device) {
    GpuDevice& gpu = fleet_->devices.at(device);
    gpu.select();
    return gpu;
  }

  double run_all(int times, bool traced) {
    const std::optional<double> seconds = together(
        [=](int /*id*/, GpuDevice& gpu) { return gpu.run(times, traced); }, timeout_ * times);
    if (seconds) return *seconds;
    // The unfinished stage that is first in the global order: the others may be waiting for it.
    std::vector<std::tuple<std::tuple<int, Lane, int>, int, int>> suspects;
    for (const auto& [id, gpu] : fleet_->devices) {
      const int index = gpu.unfinished_stage();
      if (index == no_stage) continue;
      suspects.emplace_back((*fleet_->programs)[id].stages[index].order(), id, index);
    }
    if (suspects.empty()) throw BackendError("a run ended, but only after its --timeout");
    const auto [order, id, index] = std::ranges::min(suspects);
    throw Stalled(id, index, -1);
  }

  /// Starts `work` on all devices at once. Returns the largest result, or none after `limit`
  /// seconds.
  std::optional<double> together(const std::function<double(int, GpuDevice&)>& work, double limit) {
    Fleet& fleet = *fleet_;
    fleet.working = fleet.devices.size();
    fleet.slowest = 0;
    const auto gate = std::make_shared<std::latch>(std::ssize(fleet.devices));
    std::vector<std::thread> threads;
    threads.reserve(fleet.devices.size());
    for (const auto& entry : fleet.devices) {
      threads.emplace_back(&GpuRunner::drive, fleet_, entry.first, gate, work);
    }
    std::unique_lock lock(fleet.mutex);
    fleet.changed.wait_for(lock, std::chrono::duration<double>(limit),
                           [&] { return fleet.working == 0 || fleet.error; });
    if (fleet.working == 0 && !fleet.error) {
      for (std::thread& thread : threads) thread.join();
      return fleet.slowest;
    }
    for (std::thread& thread : threads) thread.detach();
    abandon();
    if (fleet.error) throw BackendError(*fleet.error);
    return std::nullopt;
  }

  static void drive(const std::shared_ptr<Fleet>& fleet, int id,
                    const std::shared_ptr<std::latch>& gate,
                    const std::function<double(int, GpuDevice&)>& work) {
    double result = 0;
    std::optional<std::string> error;
    try {
      GpuDevice& gpu = fleet->devices.at(id);
      gpu.select();
      gate->arrive_and_wait();
      result = work(id, gpu);
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    const std::lock_guard lock(fleet->mutex);
    fleet->slowest = std::max(fleet->slowest, result);
    if (!fleet->error) fleet->error = error;
    --fleet->working;
    fleet->changed.notify_all();
  }

  /// Kernels may be spinning, so freeing memory or tearing CUDA down would wait for ever. Keep it
  /// all, and let the process end with a back end's exit status before CUDA's own exit handlers.
  void abandon() {
    abandoned_ = true;
    static std::vector<std::shared_ptr<Fleet>> kept;
    kept.push_back(fleet_);
    std::atexit([] {
      std::fflush(nullptr);
      std::_Exit(3);
    });
  }

  double timeout_;
  std::shared_ptr<Fleet> fleet_;
  bool abandoned_ = false;
};

}  // namespace

std::unique_ptr<Runner> make_gpu_runner(World& world,
                                        const std::shared_ptr<const Programs>& programs,
                                        const std::vector<int>& ordinals) {
  return std::make_unique<GpuRunner>(world, programs, ordinals);
}

}  // namespace restitch::hw
