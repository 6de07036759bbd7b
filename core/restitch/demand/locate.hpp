#pragma once

#include <string>
#include <vector>

#include "restitch/demand/job.hpp"

// From positions back to tensors and buffers.
namespace restitch {

/// A box of one copy of a tensor, whose elements in row-major order have consecutive positions.
struct Extent {
  Index position = 0;  // of the first element
  int tensor = 0;
  Index copy = 0;
  Box box;
  const Piece* piece = nullptr;
};

/// The extents that make up `range`, in order.
std::vector<Extent> extents_of(const Demand& demand, Range range);

/// An extent in the buffer of one shard, for the extent's copy.
struct Location {
  const Shard* shard = nullptr;
  Tile tile;
};

/// Every place where `rank` stores the extent. A read takes the first, and a write goes to all.
std::vector<Location> locate_all(const Workload& workload, const Extent& extent, Side side,
                                 Rank rank);
/// The first of them, which must exist.
Tile locate(const Workload& workload, const Extent& extent, Side side, Rank rank);

/// Whether `range` is one run of memory in one buffer of the rank, so that it needs no staging. A
/// target that stores any of it twice is not.
bool is_contiguous(const Job& job, Range range, Side side, Rank rank);

/// "tensor w (copy 3) [0:4, 8:16]", with a note where the range goes on past that box.
std::string describe_range(const Job& job, Range range);

}  // namespace restitch
