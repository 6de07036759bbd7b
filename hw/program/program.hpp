#pragma once

#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "hw/program/arena.hpp"
#include "hw/program/tasks.hpp"
#include "restitch/schedule/plan.hpp"

// What both back ends run. A *device* is a GPU, or its stand-in on a CPU: an arena and four lanes.
// It serves one rank, or several where there are too few devices.
namespace restitch::hw {

inline constexpr int no_stage = -1;

/// One end of a send and its receive.
struct Message {
  bool sends = false;
  int peer = 0;  // a device, which may be this one
  Address address = 0;
  Index bytes = 0;  // 0 for a signal
  int id = 0;       // the same at both ends
  int operation = 0;
};

/// NCCL's own collective, over all devices.
struct NcclCall {
  CollectiveOp op = CollectiveOp::all_reduce;
  Address input = 0;
  Address output = 0;
  Index count = 0;  // as NCCL's function takes it
  DType dtype = DType::float32;
  ReduceOp reduce = ReduceOp::sum;
  int root = 0;  // a device
};

/// One NCCL group, NCCL collective or kernel. A step of the schedule is one stage or several.
struct Stage {
  Lane lane = Lane::local;
  int round = 0;
  int phase = 0;  // within the step
  /// For each other lane, the earlier stage of this program to wait for.
  std::array<int, lane_count> after{no_stage, no_stage, no_stage, no_stage};
  std::vector<int> operations;  // ascending
  std::vector<Rank> ranks;      // of this device, that take part; ascending
  std::vector<Message> messages;
  std::optional<NcclCall> call;
  Kernel kernel;

  [[nodiscard]] auto order() const { return std::tuple(round, lane, phase); }
};

/// Where a device is, and whom it serves.
struct Seat {
  int process = 0;
  std::vector<Rank> ranks;
};

struct Program {
  Seat seat;
  Index arena_bytes = 0;
  std::vector<Stage> stages;  // by order(), which is also the order in which to issue them
};

/// A program for every device. Each process has all of them, but kernels only in its own.
using Programs = std::vector<Program>;

/// Deals the ranks, in order and evenly, to the processes and then to the devices that each offers.
std::vector<Seat> seat_ranks(const std::vector<Rank>& ranks, const std::vector<int>& offered);

struct Lowered {
  Storages storages;
  std::vector<Arena> arenas;  // by device
  Programs programs;
};

/// Lowers a plan, as seen by `process`. A broadcast is relayed in slices of at least `slice_bytes`.
Lowered lower(const Plan& plan, const std::vector<Seat>& seats, int process, Index slice_bytes);

/// Proves that the programs end under NCCL's rules, even if each device runs one stage at a time,
/// and that each receive gets the send that was meant. Throws CheckFailed.
void check_deadlock_free(const Programs& programs);

}  // namespace restitch::hw
