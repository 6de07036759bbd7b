#include "restitch/layout/blocks.hpp"

#include <fmt/format.h>

#include "restitch/base/error.hpp"

namespace restitch {
namespace {

/// The boxes of a matrix's shard, those that continue each other downwards being joined.
std::vector<Box> stacked_boxes(const Shard& shard) {
  std::vector<Box> boxes;
  boxes.reserve(shard.tiles.size());
  for (const Tile& tile : shard.tiles) boxes.push_back(tile.box);
  std::ranges::sort(boxes, {}, [](const Box& box) { return std::pair(box[1], box[0]); });
  std::vector<Box> joined;
  for (const Box& box : boxes) {
    if (!joined.empty() && joined.back()[0].end == box[0].begin && joined.back()[1] == box[1]) {
      joined.back()[0].end = box[0].end;
    } else {
      joined.push_back(box);
    }
  }
  return joined;
}

}  // namespace

LayoutPtr packed_scale_layout(const std::string& name, const Layout& weight, Index block) {
  const Shape& shape = weight.shape();
  if (weight.reduction().contributors > 1) {
    throw InputError(fmt::format(
        "{} is Partial, so it can only be quantised once summed; use `quantize: target`", name));
  }
  std::vector<Shard> shards;
  for (const Shard& shard : weight.shards()) {
    Shard& scales = shards.emplace_back(
        Shard{.ranks = shard.ranks, .buffer_suffix = shard.buffer_suffix + "_scale_inv"});
    for (Box box : stacked_boxes(shard)) {
      for (const int d : {0, 1}) {
        const auto [begin, end] = box[d];
        if (begin % block != 0 || (end % block != 0 && end != shape[d])) {
          throw InputError(fmt::format(
              "an FP8 block of {0}x{0} must not be split, but of {1} [{2}] rank {3} would hold the "
              "{4} {5} from {6} to {7}; use `quantize: target`",
              block, name, fmt::join(shape, ", "), shard.ranks.front(), end - begin,
              d == 0 ? "rows" : "columns", begin, end));
        }
        box[d] = {begin / block, ceil_div(end, block)};
      }
      scales.tiles.push_back({box, scales.buffer_elements, row_major_strides(extents(box))});
      scales.buffer_elements += volume(box);
    }
  }
  return Layout::partial({ceil_div(shape[0], block), ceil_div(shape[1], block)}, std::move(shards));
}

}  // namespace restitch
