#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace restitch {

using Index = std::int64_t;
using Rank = int;
using Shape = std::vector<Index>;

/// Half-open: [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return end <= begin; }
  [[nodiscard]] bool contains(Range other) const {
    return begin <= other.begin && other.end <= end;
  }
  auto operator<=>(const Range&) const = default;
};

inline Range intersect(Range a, Range b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

/// Part `index` of `parts` whose sizes differ by at most one.
Range even_part(Range whole, Index parts, Index index);

/// Part `index` as `torch.chunk` cuts: full parts first, then a short one, then empty ones.
Range torch_chunk(Range whole, Index parts, Index index);

/// One range per dim. A box of no dims is the one element of a scalar.
using Box = std::vector<Range>;

Box whole_box(const Shape& shape);
Shape extents(const Box& box);
Index volume(const Box& box);
Index volume(const Shape& shape);
Box intersect(const Box& a, const Box& b);
bool contains(const Box& outer, const Box& inner);
std::vector<Index> row_major_strides(const Shape& shape);

/// The coordinates of the `position`-th element of a row-major array.
std::vector<Index> unravel(Index position, const Shape& shape);

/// Boxes that cover, in order, the row-major positions `elements` of `box`: at most 2 * dims - 1.
std::vector<Box> slice_row_major(const Box& box, Range elements);

/// "[0:4, 8:16]"
std::string to_string(const Box& box);

}  // namespace restitch
