#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/tensor/dtype.hpp"
#include "restitch/tensor/geometry.hpp"

// The schedule that is verified is the one that is simulated and the one that runs.
//
// Every rank has four lanes, which run side by side like CUDA streams. The operations of one rank,
// lane and round are a *step*. A lane runs its steps in round order, and a step starts once its
// waits are met. On `network` and `nvlink` a step is one NCCL group: its operations start together,
// each as soon as all of its ends have reached it. On `pack` and `local` they run one after
// another. Rounds order work and are not barriers. A step may only wait for an earlier (round,
// lane), so no schedule that verifies can deadlock.
namespace restitch {

enum class Lane : std::uint8_t { pack, network, nvlink, local };
inline constexpr int lane_count = 4;

inline bool is_communication(Lane lane) { return lane == Lane::network || lane == Lane::nvlink; }

enum class Space : std::uint8_t { source, target, scratch };

/// One end of an operation. In scratch the range's elements are packed from byte `offset` on. In
/// the source and target they are where the layout puts them, and a message needs that to be
/// contiguous.
struct Place {
  Rank rank = 0;
  Space space = Space::source;
  DType dtype = DType::float32;
  Index offset = 0;

  bool operator==(const Place&) const = default;
};

enum class OpKind : std::uint8_t {
  transfer,   // a send and its receive
  broadcast,  // a finely pipelined chain through `to`, in order
  signal,     // no data; `to` learns that `from` has reached this step
  copy,       // packs, unpacks or casts
  reduce,     // to = op(to, from)
  divide,     // in place (from == to), by the format's divisor
  zero_fill,  // all padding of the rank's target
  quantize,   // the rank's Quantizations on the side `from.space`, in the wave `from.offset`
  library,    // NCCL's own call for the whole collective, on the ranks of `to`; predicted only
};

struct Operation {
  OpKind kind = OpKind::transfer;
  Lane lane = Lane::network;
  int round = 0;
  Range range;  // of positions; empty for the kinds that name none
  Place from;
  std::vector<Place> to;  // one place, but for broadcast and library

  /// The size of what `from` gives.
  [[nodiscard]] Index bytes() const { return range.size() * size_of(from.dtype); }
  bool operator==(const Operation&) const = default;
};

/// The step (rank, lane, round) starts after the same rank's step (on_lane, on_round) has ended.
struct Wait {
  Rank rank = 0;
  int round = 0;
  Lane lane = Lane::network;
  Lane on_lane = Lane::network;
  int on_round = 0;

  auto operator<=>(const Wait&) const = default;
};

/// What a `library` operation is predicted to do.
struct LibraryCall {
  std::string algorithm;
  double seconds = 0;
  Index network_bytes = 0;
  Index nvlink_bytes = 0;

  bool operator==(const LibraryCall&) const = default;
};

struct Schedule {
  std::vector<Operation> operations;  // by (round, lane); an operation's id is its index
  std::vector<Wait> waits;
  std::optional<LibraryCall> library;
  std::string method;  // how it was planned, in a few words for the report
  /// Whether it is timed as the library that it stands for, not as our own sends: a broadcast is
  /// then one flow, free of any cap on a pair. It is lowered and run in the same way regardless.
  bool timed_as_library = false;
  /// Whether that library puts straight into the target, and so needs no packing and no scratch.
  bool one_sided = false;

  bool operator==(const Schedule&) const = default;
};

/// The size of each rank's scratch buffer, for ranks 0 to `gpus` - 1.
std::vector<Index> scratch_bytes(const Schedule& schedule, int gpus);

std::string_view name_of(Lane lane);
std::string_view name_of(Space space);
std::string_view name_of(OpKind kind);

/// "transfer 0 -> 8 in round 3"
std::string to_string(const Operation& operation);

}  // namespace restitch
