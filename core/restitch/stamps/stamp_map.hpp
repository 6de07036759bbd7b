#pragma once

#include <string>
#include <vector>

#include "restitch/tensor/workload.hpp"

// Who sends which cell to whom, found as Etha finds it: align, stamp, gather, send, decode,
// all-gather. The map keeps what each stage produces. A cell's number is its row-major index in the
// grid.
namespace restitch {

using Coordinates = std::vector<Index>;

inline constexpr Rank no_rank = -1;

/// A cell as one rank knows it.
struct LocalCell {
  Rank rank = 0;
  Coordinates at;

  auto operator<=>(const LocalCell&) const = default;
};

/// The cells of one rank: for each grid dim, the grid indices that it holds, in local order.
struct CellBlock {
  Rank rank = 0;
  std::vector<std::vector<Index>> indices;
  /// Where it holds only some of the cells that those span: their numbers, ascending.
  std::vector<Index> only;

  [[nodiscard]] Shape shape() const;
  /// For a cell within its span.
  [[nodiscard]] bool holds(Index cell) const;
  /// The grid coordinates of a local cell.
  [[nodiscard]] Coordinates global(const Coordinates& local) const;
};

struct Route {
  LocalCell from;
  std::vector<LocalCell> to;  // none: the rank only takes part in reducing the cell
  Index cell = 0;
};

struct StampMap {
  // Align.
  std::vector<std::vector<Index>> cuts;  // for each grid dim, the cells' boundaries in the tensor
  Shape grid;
  bool uniform = false;  // whether this is Etha's lcm grid, or one cut at the real boundaries
  Shape source_slicers;  // cells per dim of the largest shard
  Shape target_slicers;
  // Stamp.
  Index base = 0;
  std::vector<CellBlock> sources;  // in mesh order
  // Gather: sources[i] sees the grid views[view_of_source[i]], the stamping rank of each cell.
  std::vector<std::vector<int>> views;  // indices into `sources`; -1 where no rank holds it
  std::vector<int> view_of_source;
  // Send: targets[i] gets the grid views[view_of_target[i]] from sources[sender_of_target[i]].
  std::vector<CellBlock> targets;
  std::vector<int> sender_of_target;
  std::vector<int> view_of_target;
  // Decode and all-gather.
  std::vector<Route> routes;  // by `from`

  [[nodiscard]] Index cells() const { return volume(grid); }
  /// The cell's part of a tensor of this shape.
  [[nodiscard]] Box box(Index cell, const Shape& shape) const;
  /// Which rank stamped the cell in a view, and its local coordinates there. A cell that the
  /// source does not hold has `no_rank`.
  [[nodiscard]] LocalCell origin(int view, Index cell) const;
  /// The stamp in decimal: exact even past 64 bits, and empty for `no_rank`.
  [[nodiscard]] std::string stamp(const LocalCell& cell) const;
};

/// Throws InputError where the grid has too many cells to list, or nothing moves.
StampMap make_stamp_map(const Tensor& tensor);

}  // namespace restitch
