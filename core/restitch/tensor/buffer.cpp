#include "restitch/tensor/buffer.hpp"

#include <fmt/core.h>

#include <set>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"

namespace restitch {

Box BufferPiece::buffer_box() const {
  Box covered;
  for (std::size_t a = 0; a < axes.size(); ++a)
    covered.push_back({offset[a], offset[a] + (axes[a] == no_axis ? 1 : box[axes[a]].size())});
  return covered;
}

Shape buffer_shape_of(const Shard& shard) {
  if (!shard.buffer_shape.empty()) return shard.buffer_shape;
  if (shard.tiles.empty()) return {shard.buffer_elements};
  const Tile& tile = shard.tiles.front();
  if (tile.box.empty() && shard.buffer_elements == 1) return {};
  std::set<Index, std::greater<>> strides(tile.strides.begin(), tile.strides.end());
  strides.insert(1);
  Shape shape;
  Index outer = shard.buffer_elements;
  for (const Index stride : strides) {
    if (stride < 1 || outer % stride != 0) continue;
    shape.push_back(outer / stride);
    outer = stride;
  }
  return shape;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Tile reshaped(const Tile& tile, const Shape& from, const Shape& to) {
  if (from == to) return tile;
  Tile result{Box(to.size(), {0, 1}), tile.offset, std::vector<Index>(to.size(), 1)};
  for (std::size_t d = 0, own = 0; d < to.size(); ++d) {
    if (to[d] == 1) continue;
    while (from[own] == 1) ++own;
    result.box[d] = tile.box[own];
    result.strides[d] = tile.strides[own++];
  }
  return result;
}

Tile tile_of_piece(const BufferPiece& piece, const Shape& buffer) {
  // An axis of length 1 that the buffer does not have is never stepped along.
  Tile tile{.box = piece.box, .strides = std::vector<Index>(piece.box.size(), 0)};
  Index stride = 1;
  for (std::size_t a = buffer.size(); a-- > 0; stride *= buffer[a]) {
    tile.offset += piece.offset[a] * stride;
    if (piece.axes[a] != BufferPiece::no_axis) tile.strides[piece.axes[a]] = stride;
  }
  return tile;
}

void append_pieces(const Tile& tile, const Shape& buffer, std::vector<BufferPiece>& pieces) {
  const std::vector<Index> strides = row_major_strides(buffer);
  BufferPiece piece{tile.box, unravel(tile.offset, buffer),
                    std::vector<int>(buffer.size(), BufferPiece::no_axis)};
  // Long dims choose their axes first; a dim of length 1 may go without.
  for (const bool long_dims : {true, false}) {
    for (int d = 0; d < std::ssize(tile.box); ++d) {
      const Range range = tile.box[d];
      if ((range.size() > 1) != long_dims) continue;
      std::size_t a = 0;
      while (a < buffer.size() && (strides[a] != tile.strides[d] || (long_dims && buffer[a] == 1) ||
                                   piece.axes[a] != BufferPiece::no_axis))
        ++a;
      if (a < buffer.size() && piece.offset[a] + range.size() <= buffer[a]) {
        piece.axes[a] = d;
      } else if (long_dims) {
        const Index cut =
            range.begin + (a < buffer.size() ? buffer[a] - piece.offset[a] : range.size() / 2);
        for (const Range part : {Range{range.begin, cut}, Range{cut, range.end}}) {
          piece.box[d] = part;
          append_pieces(tile.narrow(piece.box), buffer, pieces);
        }
        return;
      }
    }
  }
  if (std::ssize(pieces) >= limits::tiles) {
    throw InputError(
        fmt::format("a buffer is cut into more than the limit of {} pieces", limits::tiles));
  }
  pieces.push_back(std::move(piece));
}

}  // namespace restitch
