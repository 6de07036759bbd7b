#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "hw/gpu/nccl.hpp"
#include "hw/gpu/upload.hpp"
#include "hw/run/runner.hpp"

namespace restitch::hw {

/// The caller's communicators. One is needed only where the program has messages on its lane.
struct Communicators {
  Communicator network;  // of all ranks
  Communicator nvlink;   // of those in this rank's NVLink domain
  /// Whether NCCL keeps their launches in order (`Nccl::orders_launches`). If not, running both at
  /// once could hang, so they take turns on one stream.
  bool ordered = false;
};

/// One program on the caller's GPU memory: a lane is a stream, a wait is an event, and a step is
/// one NCCL group or a few launches. Its GPU must be the calling thread's current device. Any
/// thread may call it, one at a time but for `unfinished_step`.
class GpuRunner {
 public:
  /// Throws InputError for memory that does not suit the program. Once `cancelled` is set, any call
  /// that waits throws BackendError.
  explicit GpuRunner(Part part, const std::atomic<bool>* cancelled = nullptr);

  /// Opens the connection to each peer, which NCCL would otherwise do within the first run. All
  /// ranks must call it, and it blocks until the peers have.
  void connect(Communicators communicators);
  /// In place of that, where a runner of the same program has opened them.
  void adopt(Communicators communicators) { communicators_ = std::move(communicators); }

  /// Queues one run, which begins after the work already on `stream` and ends before any that
  /// follows. It returns at once, unless hundreds of steps or two whole runs are still queued.
  void issue(cudaStream_t stream, bool traced = false);
  /// Waits for the last run. Throws BackendError, also where a transfer has failed.
  void finish() const;

  /// Of the last run, which must have been traced and be finished.
  void append_intervals(std::vector<Interval>& intervals) const;
  /// `program::none` where all have ended.
  [[nodiscard]] int unfinished_step() const;
  [[nodiscard]] const program::Program& lowered() const { return *part_.program; }

 private:
  struct Prepared {
    std::vector<GpuKernel> kernels;
    GpuEvent begin;
    GpuEvent end;
  };

  [[nodiscard]] cudaStream_t stream_of(Lane lane) const;
  [[nodiscard]] const Communicator& communicator_of(Lane lane) const;
  void issue_step(int index, bool traced);
  void await(const GpuEvent& event) const;

  Part part_;
  const std::atomic<bool>* cancelled_;
  GpuMemory spare_, tasks_;
  std::array<GpuStream, lane_count> streams_;
  Communicators communicators_;
  std::vector<Prepared> steps_;
  GpuEvent start_, lane_end_;
  GpuEvent finish_, previous_finish_;  // of the last run, and of the one before it
  std::atomic<int> issued_ = 0;        // steps of the run that is being issued
};

}  // namespace restitch::hw
