#pragma once

#include <optional>
#include <string>
#include <vector>

#include "restitch/tensor/workload.hpp"

// One side of a weight sync by itself: what a framework or a layout file gives.
namespace restitch {

/// A quantised value is its code times the scale of its block.
struct Scaling {
  std::string scales;  // the tensor that has them, in row-major order of the blocks
  Index rows = 0;      // of a block
  Index columns = 0;

  bool operator==(const Scaling&) const = default;
};

/// A tensor under its checkpoint name, in the form in which the side stores it.
struct HeldTensor {
  std::string name;
  Holding holding;
  int stage = 0;
  std::optional<Scaling> scaling;
};

struct SideLayout {
  std::vector<Rank> ranks;  // in the side's own order
  /// A tensor whose buffers differ in dtype has an entry for each dtype, in a row.
  std::vector<HeldTensor> tensors;
};

/// Puts a side whose ranks count from 0 on `ranks`, which are enough for one replica or several.
SideLayout seat(const SideLayout& side, const std::vector<Rank>& ranks);

/// Pairs tensors by name. Where the target stores FP8 with scales and the source wider values,
/// `quantizing` makes them, a source first bringing split blocks together. The result has not
/// passed the door. Throws InputError.
Workload join_sides(const SideLayout& source, const SideLayout& target,
                    Side quantizing = Side::target);

/// In the side's own order.
std::vector<Rank> ranks_of_side(const Workload& workload, Side side);

/// One side of any workload. The copies of a tensor "w" become "w.0", "w.1" and so on. Throws
/// InputError for a Partial.
SideLayout side_of(const Workload& workload, Side side);

}  // namespace restitch
