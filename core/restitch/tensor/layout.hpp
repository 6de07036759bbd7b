#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "restitch/tensor/dtype.hpp"
#include "restitch/tensor/geometry.hpp"
#include "restitch/tensor/placement.hpp"

namespace restitch {

/// A box of a tensor inside a buffer. Offset (of the box's first element) and strides are in
/// elements.
struct Tile {
  Box box;
  Index offset = 0;
  std::vector<Index> strides;

  /// Where `part`, which lies within the box, is stored.
  [[nodiscard]] Tile narrow(const Box& part) const;
};

/// What each of `ranks` holds of one tensor, all in one buffer.
struct Shard {
  std::vector<Rank> ranks;
  std::vector<Tile> tiles;     // in local order; none is empty
  Index buffer_elements = 0;   // of the whole buffer, which fused tensors share
  std::string buffer_suffix;   // completes Holding::buffer_prefix to the buffer's name
  std::vector<Range> padding;  // buffer elements that no tensor owns; zero-filled on a target
  int contributor = 0;         // which term of a Partial this is
};

/// A value is `op` over `contributors` terms, then divided by `divisor`. `op` is never avg.
struct Reduction {
  ReduceOp op = ReduceOp::sum;
  int contributors = 1;
  int divisor = 1;

  auto operator<=>(const Reduction&) const = default;
};

/// Who holds what of one tensor. Tensors with equal layouts should share one object: work is done
/// once per distinct pair of objects.
class Layout {
 public:
  struct TileRef {
    int shard = 0;
    int tile = 0;
  };
  /// A distinct box, and every tile that stores it, by ascending shard.
  struct Cell {
    Box box;
    std::vector<TileRef> tiles;
  };

  /// Any two tiles must be disjoint or have equal boxes, together they must cover the tensor, and a
  /// rank may be in one shard only. `mesh` records where the layout came from, if from a mesh.
  Layout(Shape shape, std::vector<Shard> shards, Reduction reduction = {},
         std::optional<Mesh> mesh = {});

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const std::vector<Shard>& shards() const { return shards_; }
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }
  [[nodiscard]] const Reduction& reduction() const { return reduction_; }
  [[nodiscard]] const std::optional<Mesh>& mesh() const { return mesh_; }

  /// Ascending, ranks with an empty shard included.
  [[nodiscard]] std::vector<Rank> ranks() const;
  /// Null where the rank has no part in this layout.
  [[nodiscard]] const Shard* shard_of(Rank rank) const;
  /// Null where the rank does not hold the cell.
  [[nodiscard]] const Tile* tile_of(int cell, Rank rank) const;

 private:
  Shape shape_;
  std::vector<Shard> shards_;
  Reduction reduction_;
  std::optional<Mesh> mesh_;
  std::vector<Cell> cells_;
  std::vector<std::pair<Rank, int>> shard_by_rank_;
};

using LayoutPtr = std::shared_ptr<const Layout>;

/// PyTorch's layout for `mesh`. The stored mesh has non-negative shard dims. Throws InputError.
LayoutPtr mesh_layout(const Shape& shape, Mesh mesh);

/// For each dim, the runs of global indices that the `position`-th rank of the mesh holds, in local
/// order. Shard dims must be non-negative.
std::vector<std::vector<Range>> mesh_runs(const Shape& shape, const Mesh& mesh, Index position);

}  // namespace restitch
