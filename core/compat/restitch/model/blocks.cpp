// Layouts that follow from a weight's layout: the same unfused, and that of its FP8 block scales.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "restitch/model/deployment.hpp"

namespace restitch::model {
namespace {

/// The shard's boxes, those that continue each other along dim 0 being joined.
std::vector<Box> joined_boxes(const Shard& shard) {
  std::vector<Box> boxes;
  boxes.reserve(shard.tiles.size());
  for (const Tile& tile : shard.tiles) boxes.push_back(tile.box);
  const auto other_dims = [](const Box& box) { return Box(box.begin() + 1, box.end()); };
  std::ranges::sort(boxes, {}, [&](const Box& box) { return std::pair(other_dims(box), box[0]); });
  std::vector<Box> joined;
  for (const Box& box : boxes) {
    if (!joined.empty() && joined.back()[0].end == box[0].begin &&
        other_dims(joined.back()) == other_dims(box)) {
      joined.back()[0].end = box[0].end;
    } else {
      joined.push_back(box);
    }
  }
  return joined;
}

Shard packed_shard(const Shard& like, const std::vector<Box>& boxes) {
  Shard shard{.ranks = like.ranks, .contributor = like.contributor};
  for (const Box& box : boxes) {
    shard.tiles.push_back({box, shard.buffer_elements, row_major_strides(extents(box))});
    shard.buffer_elements += volume(box);
  }
  return shard;
}

struct BlockGrid {
  const Weight& weight;
  Index block;
  bool staged;

  [[noreturn]] void split(const Shard& shard, const std::string& what) const {
    throw SplitBlock(
        fmt::format("an FP8 block of {0}x{0} must not be split, but of {1} [{2}] rank "
                    "{3} {4}",
                    block, weight.name, fmt::join(weight.shape, ", "), shard.ranks.front(), what),
        staged);
  }

  /// The blocks that make up `box`. Only those at the weight's far edges may be short.
  [[nodiscard]] Box blocks_of(const Shard& shard, const Box& box) const {
    Box blocks;
    for (std::size_t d = 0; d < box.size(); ++d) {
      const auto [begin, end] = box[d];
      if (begin % block != 0 || (end % block != 0 && end != weight.shape[d])) {
        split(shard, fmt::format("would hold the {} {} from {} to {}", end - begin,
                                 d == 0 ? "rows" : "columns", begin, end));
      }
      blocks.push_back({begin / block, ceil_div(end, block)});
    }
    return blocks;
  }

  [[nodiscard]] Shard packed_scales(const Shard& shard) const {
    std::vector<Box> boxes = joined_boxes(shard);
    for (Box& box : boxes) box = blocks_of(shard, box);
    return packed_shard(shard, boxes);
  }

  [[nodiscard]] Shard mirrored_scales(const Shard& shard) const {
    std::set<Range> columns;
    Index width = 0;
    for (const Tile& tile : shard.tiles) {
      if (columns.insert(tile.box[1]).second) width += tile.box[1].size();
    }
    Shard scales{.ranks = shard.ranks};
    for (const Tile& tile : shard.tiles) {
      const Box blocks = blocks_of(shard, tile.box);
      if (tile.strides[0] != width) split(shard, "would store the rows in another order");
      const Index row = tile.offset / width;
      const Index column = tile.offset % width;
      // Each matrix of a stack starts a new row of blocks, even after a short one.
      const bool in_stack = weight.routed() && weight.role == Role::down;
      const Index matrix = in_stack ? tile.box[0].size() : shard.buffer_elements / width;
      if (row % matrix % block != 0 || column % block != 0) {
        split(shard, fmt::format("would store a part from row {}, column {} of a fused buffer", row,
                                 column));
      }
      const Index pitch = ceil_div(width, block);
      const Index per_matrix = ceil_div(matrix, block) * pitch;
      scales.tiles.push_back(
          {blocks,
           row / matrix * per_matrix + row % matrix / block * pitch + column / block,
           {pitch, 1}});
      scales.buffer_elements = shard.buffer_elements / width / matrix * per_matrix;
    }
    return scales;
  }
};

}  // namespace

LayoutPtr unfused_layout(const Layout& layout) {
  std::vector<Shard> shards;
  for (const Shard& shard : layout.shards()) {
    shards.push_back(packed_shard(shard, joined_boxes(shard)));
  }
  return std::make_shared<const Layout>(layout.shape(), std::move(shards));
}

LayoutPtr scale_layout(const Weight& weight, const Layout& layout, Index block, bool staged) {
  if (layout.reduction().contributors > 1) {
    throw InputError(fmt::format(
        "{} is Partial, so it can only be quantised once summed; use `quantize: target`",
        weight.name));
  }
  const BlockGrid grid{weight, block, staged};
  std::vector<Shard> shards;
  for (const Shard& shard : layout.shards()) {
    shards.push_back(staged ? grid.packed_scales(shard) : grid.mirrored_scales(shard));
    shards.back().buffer_suffix = "_scale_inv";
  }
  return std::make_shared<const Layout>(
      Shape{ceil_div(weight.shape[0], block), ceil_div(weight.shape[1], block)}, std::move(shards));
}

}  // namespace restitch::model
