#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/tensor/dtype.hpp"
#include "restitch/tensor/geometry.hpp"

namespace restitch {

/// What one mesh dim does to a tensor, as in PyTorch's DTensor.
struct Placement {
  enum class Kind : std::uint8_t { replicate, shard, partial };

  Kind kind = Kind::replicate;
  int dim = 0;             // of a shard; negative counts from the last
  Index split_factor = 1;  // above 1, a _StridedShard
  ReduceOp op = ReduceOp::sum;

  static Placement shard(int dim, Index split_factor = 1) {
    return {.kind = Kind::shard, .dim = dim, .split_factor = split_factor};
  }
  static Placement partial(ReduceOp op = ReduceOp::sum) {
    return {.kind = Kind::partial, .op = op};
  }
  bool operator==(const Placement&) const = default;
};

/// Placements separated by commas, as PyTorch takes or prints them. Throws InputError.
std::vector<Placement> parse_placements(std::string_view text);
std::string to_string(const Placement& placement);

/// A device mesh, and one placement for each of its dims.
struct Mesh {
  Shape shape;
  std::vector<Rank> ranks;  // row-major
  std::vector<Placement> placements;

  bool operator==(const Mesh&) const = default;
};

}  // namespace restitch
