#pragma once

#include <vector>

#include "restitch/tensor/layout.hpp"

// Tiles seen from their buffer, which is a dense row-major array.
namespace restitch {

/// A box of a tensor that is also a box of a buffer, as layout files have them.
struct BufferPiece {
  static constexpr int no_axis = -1;

  Box box;
  std::vector<Index> offset;  // of its first element, by axis of the buffer
  std::vector<int> axes;      // the tensor's axis along each axis of the buffer

  [[nodiscard]] Box buffer_box() const;
};

/// The shard's `buffer_shape`, or else one that suits the strides of its first tile.
Shape buffer_shape_of(const Shard& shard);

/// The shape without its dims of size 1.
Shape squeezed(Shape shape);
/// A tile of a tensor of shape `from` as one of shape `to`. The two must squeeze to the same.
Tile reshaped(const Tile& tile, const Shape& from, const Shape& to);

/// The piece must lie within the buffer.
Tile tile_of_piece(const BufferPiece& piece, const Shape& buffer);

/// Appends the pieces that make up a tile, which must lie within the buffer: one, unless its
/// strides are not the buffer's. Throws InputError past limits::tiles.
void append_pieces(const Tile& tile, const Shape& buffer, std::vector<BufferPiece>& pieces);

}  // namespace restitch
