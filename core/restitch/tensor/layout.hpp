#pragma once

#include <memory>
#include <optional>
#include <span>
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

/// What each of `ranks` holds of one tensor in one buffer.
struct Shard {
  std::vector<Rank> ranks;
  std::vector<Tile> tiles;     // in local order; none is empty
  Index buffer_elements = 0;   // of the whole buffer, which fused tensors share
  std::string buffer_suffix;   // completes Holding::buffer_prefix to the buffer's name
  std::vector<Range> padding;  // buffer elements that no tensor owns; zero-filled on a target
  int contributor = 0;         // which term of a Partial this is
  Shape buffer_shape;          // empty: not known, or a scalar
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
  /// Cells are disjoint, ascend, and make up all that is held. Each lists every tile that contains
  /// it, by ascending shard; no other tile touches it.
  struct Cell {
    Box box;
    std::vector<TileRef> tiles;
  };

  /// Tiles may overlap or repeat, and a rank is in one shard for each of its buffers. Together the
  /// tiles must cover the tensor. `mesh` records where the layout came from, if from a mesh.
  Layout(Shape shape, std::vector<Shard> shards, Reduction reduction = {},
         std::optional<Mesh> mesh = {});
  /// The same, where parts of the tensor may be held nowhere.
  static std::shared_ptr<const Layout> partial(Shape shape, std::vector<Shard> shards);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const std::vector<Shard>& shards() const { return shards_; }
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }
  [[nodiscard]] const Reduction& reduction() const { return reduction_; }
  [[nodiscard]] const std::optional<Mesh>& mesh() const { return mesh_; }

  /// Ascending, ranks with an empty shard included.
  [[nodiscard]] std::vector<Rank> ranks() const;
  [[nodiscard]] bool covers_tensor() const;
  /// False where no rank stores an element twice or has two buffers.
  [[nodiscard]] bool may_repeat() const { return may_repeat_; }

  [[nodiscard]] std::vector<const Shard*> shards_of(Rank rank) const;
  /// Every place where the rank stores the cell.
  [[nodiscard]] std::vector<TileRef> tiles_of(int cell, Rank rank) const;
  // The first of those, or null.
  [[nodiscard]] const Shard* shard_of(Rank rank) const;
  [[nodiscard]] const Tile* tile_of(int cell, Rank rank) const;

 private:
  struct MayHaveGaps {};
  Layout(MayHaveGaps tag, Shape shape, std::vector<Shard> shards);
  [[nodiscard]] std::span<const std::pair<Rank, int>> entries_of(Rank rank) const;

  Shape shape_;
  std::vector<Shard> shards_;
  Reduction reduction_;
  std::optional<Mesh> mesh_;
  std::vector<Cell> cells_;
  std::vector<std::pair<Rank, int>> shard_by_rank_;
  bool may_repeat_ = false;
};

using LayoutPtr = std::shared_ptr<const Layout>;

/// PyTorch's layout for `mesh`. The stored mesh has non-negative shard dims. Throws InputError.
LayoutPtr mesh_layout(const Shape& shape, Mesh mesh);

/// For each dim, the runs of global indices that the `position`-th rank of the mesh holds, in local
/// order. Shard dims must be non-negative.
std::vector<std::vector<Range>> mesh_runs(const Shape& shape, const Mesh& mesh, Index position);

}  // namespace restitch
