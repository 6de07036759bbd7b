#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "hw/gpu/cuda.hpp"
#include "hw/gpu/kernels.hpp"
#include "hw/gpu/nccl.hpp"
#include "hw/run/backend.hpp"

namespace restitch::hw {

/// For each lane, the id of its communicator; none where no device communicates on it.
using CommunicatorIds = std::array<std::optional<ncclUniqueId>, lane_count>;

/// One program on one GPU: a lane is a stream, a wait is an event, and a stage is one NCCL group or
/// one launch. Any thread may call it, one at a time but for `unfinished_stage`.
class GpuDevice {
 public:
  GpuDevice(int ordinal, const Program& program);

  /// Makes this the calling thread's device. Every other function needs that.
  void select() const;
  /// Each blocks until the other devices have called it too.
  void connect(const CommunicatorIds& ids, int device, int devices);
  void disconnect();

  /// Issues the runs, waits for them, and returns the seconds that they took on the GPU.
  double run(int times, bool traced);
  /// Of the last run, which must have been traced.
  void append_intervals(std::vector<Interval>& intervals) const;
  [[nodiscard]] int unfinished_stage() const;

  void launch(const Kernel& kernel);
  /// Writes the stamps, or checks them.
  Mismatches stamp(const std::vector<Stamp>& stamps, bool check);
  Bits read(Address address, DType dtype);
  double time_plain_copy(Ends ends, Index bytes);

 private:
  struct Prepared {
    TaskBatch<Move> moves;
    TaskBatch<Quantize> quantizes;
    GpuEvent begin;
    GpuEvent end;
  };

  [[nodiscard]] cudaStream_t main_stream() const { return streams_[0].get(); }
  void issue(std::size_t index, bool traced);
  void await_finish() const;

  int ordinal_;
  const Program& program_;
  GpuMemory arena_, spare_, tasks_;
  std::array<GpuStream, lane_count> streams_;
  std::array<ncclComm_t, lane_count> communicators_{};
  std::vector<Prepared> stages_;
  GpuEvent start_, lane_end_, finish_;
  std::atomic<int> issued_ = 0;  // stages of the run that is being issued
};

}  // namespace restitch::hw
