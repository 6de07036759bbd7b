#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hw/gpu/runner.hpp"

namespace restitch::python {

/// One rank's NCCL communicators, and its program on a GPU's memory. Only `cancel` may be called
/// while another call is under way.
class GpuRun {
 public:
  /// A communicator: its id, and its members by their rank in the plan.
  using Circle = std::pair<std::string, std::vector<Rank>>;

  static std::string make_id();
  static int nccl_version();

  /// Blocks until the other members have joined.
  GpuRun(int device, Rank rank, const Circle& network, const Circle& nvlink);
  GpuRun(const GpuRun&) = delete;
  GpuRun& operator=(const GpuRun&) = delete;
  ~GpuRun();

  /// Takes the program's memory, anew whenever that has moved. The first time, it blocks until it
  /// is connected to its peers.
  void bind(hw::Part part);
  /// Begins after the work that is on `stream`, and returns when it has ended. Throws BackendError.
  std::vector<hw::Interval> run(std::uintptr_t stream);
  void cancel() { cancelled_ = true; }

 private:
  int device_;
  hw::Communicators communicators_;
  std::atomic<bool> cancelled_ = false;
  std::unique_ptr<hw::GpuRunner> runner_;
};

}  // namespace restitch::python
