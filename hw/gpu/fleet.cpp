// Each GPU is driven by a thread of its own, so one process with eight GPUs behaves as eight
// processes do. The calling thread only keeps the time, because NCCL's calls can block for ever.
#include "hw/gpu/fleet.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <latch>
#include <mutex>
#include <thread>

#include "hw/gpu/communicators.hpp"
#include "restitch/base/quantity.hpp"

namespace restitch::hw {
namespace {

/// Connecting takes NCCL a while on a large cluster, however short the runs are.
constexpr double connect_seconds = 120;

struct FleetGpu {
  FleetGpu(int cuda_ordinal, int team_device, Part part)
      : ordinal(cuda_ordinal), device(team_device), runner(std::move(part)) {}

  /// Issues the runs, waits for them, and returns the seconds that they took on the GPU.
  double run(int times, bool traced) {
    record_event(start, stream.get());
    for (int done = 0; done < times; ++done) runner.issue(stream.get(), traced);
    record_event(end, stream.get());
    runner.finish();
    require(cudaStreamSynchronize(stream.get()), "finish a run");
    return seconds_between(start, end);
  }

  int ordinal;
  int device;
  GpuRunner runner;
  Communicators communicators;
  GpuStream stream = make_stream(false);
  GpuEvent start = make_event();
  GpuEvent end = make_event();
};

/// All that the threads touch. They share its ownership, since a stuck one outlives the runner.
struct Fleet {
  std::deque<FleetGpu> gpus;
  std::mutex mutex;  // guards the rest
  std::condition_variable changed;
  std::size_t working = 0;
  double slowest = 0;
  std::optional<std::string> error;  // the first
};

class FleetRunner final : public Runner {
 public:
  FleetRunner(World& world, const std::shared_ptr<const Team>& team, std::vector<Memory> memory,
              const std::vector<int>& ordinals)
      : timeout_(world.timeout()), fleet_(std::make_shared<Fleet>()) {
    for (Part& part : parts_of(team, world.process(), std::move(memory))) {
      const int ordinal = ordinals[fleet_->gpus.size()];
      select_gpu(ordinal);
      const auto device = static_cast<int>(part.program.get() - team->programs.data());
      for (const program::Step& step : part.program->steps) connects_in_run_ |= !!step.call;
      fleet_->gpus.emplace_back(ordinal, device, std::move(part));
    }
    const auto connect = [ids = CommunicatorIds(team, world)](FleetGpu& gpu) {
      gpu.communicators = ids.join(gpu.device);
      gpu.runner.connect(gpu.communicators);
      return 0.0;
    };
    const double limit = std::max(timeout_, connect_seconds);
    if (together(connect, limit)) return;
    throw BackendError(fmt::format(
        "timed out after {} while NCCL was connecting; NCCL_DEBUG=INFO shows how far it got",
        format_seconds(limit)));
  }

  ~FleetRunner() override {
    // After an error the peers may be gone, and destroying a communicator would wait for them.
    if (gpus_abandoned || std::uncaught_exceptions() > 0) return;
    try {
      const auto disconnect = [](FleetGpu& gpu) {
        leave(gpu.communicators);
        return 0.0;
      };
      if (!together(disconnect, timeout_))
        std::fputs("timed out while NCCL disconnected\n", stderr);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    }
  }

  double run(int times) override { return run_all(times, false); }

  double run_traced(std::vector<Interval>& steps) override {
    const double seconds = run_all(1, true);
    for (const FleetGpu& gpu : fleet_->gpus) {
      select_gpu(gpu.ordinal);
      gpu.runner.append_intervals(steps);
    }
    return seconds;
  }

 private:
  using Work = std::function<double(FleetGpu&)>;

  double run_all(int times, bool traced) {
    const double limit =
        timeout_ * times + (std::exchange(connects_in_run_, false) ? connect_seconds : 0);
    const std::optional<double> seconds =
        together([=](FleetGpu& gpu) { return gpu.run(times, traced); }, limit);
    if (seconds) return *seconds;
    // The unfinished step that is first in the global order: the others may be waiting for it.
    std::vector<std::tuple<int, Lane, int, int>> suspects;
    for (int part = 0; part < std::ssize(fleet_->gpus); ++part) {
      const GpuRunner& runner = fleet_->gpus[part].runner;
      const int index = runner.unfinished_step();
      if (index == program::none) continue;
      const program::Step& step = runner.lowered().steps[index];
      suspects.emplace_back(step.round, step.lane, part, index);
    }
    if (suspects.empty()) throw BackendError("a run ended, but only after its --timeout");
    const auto [round, lane, part, index] = std::ranges::min(suspects);
    throw Stalled(part, index, -1);
  }

  /// Starts `work` on all devices at once. Returns the largest result, or none after `limit`
  /// seconds.
  std::optional<double> together(const Work& work, double limit) {
    Fleet& fleet = *fleet_;
    fleet.working = fleet.gpus.size();
    fleet.slowest = 0;
    const auto gate = std::make_shared<std::latch>(std::ssize(fleet.gpus));
    std::vector<std::thread> threads;
    threads.reserve(fleet.gpus.size());
    for (FleetGpu& gpu : fleet.gpus) {
      threads.emplace_back(&FleetRunner::drive, fleet_, std::ref(gpu), gate, work);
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

  static void drive(const std::shared_ptr<Fleet>& fleet, FleetGpu& gpu,
                    const std::shared_ptr<std::latch>& gate, const Work& work) {
    double result = 0;
    std::optional<std::string> error;
    try {
      select_gpu(gpu.ordinal);
      gate->arrive_and_wait();
      result = work(gpu);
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
    gpus_abandoned = true;
    static std::vector<std::shared_ptr<Fleet>> kept;
    kept.push_back(fleet_);
    std::atexit([] {
      std::fflush(nullptr);
      std::_Exit(3);
    });
  }

  double timeout_;
  std::shared_ptr<Fleet> fleet_;
  bool connects_in_run_ = false;  // as NCCL's own collectives do, in their first
};

}  // namespace

std::unique_ptr<Runner> make_gpu_fleet(World& world, const std::shared_ptr<const Team>& team,
                                       std::vector<Memory> memory,
                                       const std::vector<int>& ordinals) {
  return std::make_unique<FleetRunner>(world, team, std::move(memory), ordinals);
}

}  // namespace restitch::hw
