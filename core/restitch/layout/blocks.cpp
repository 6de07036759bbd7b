#include "restitch/layout/blocks.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include "restitch/tensor/buffer.hpp"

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

std::string find_split_block(const Layout& weight, const Scaling& scaling, bool own_scales) {
  const Shape& shape = weight.shape();
  const Shape block{scaling.rows, scaling.columns};
  for (const Shard& shard : weight.shards()) {
    const std::vector<Box> boxes = stacked_boxes(shard);
    for (const Box& box : boxes) {
      for (const int d : {0, 1}) {
        const auto [begin, end] = box[d];
        if (begin % block[d] == 0 && (end % block[d] == 0 || end == shape[d])) continue;
        if (own_scales && block[d] >= shape[d] && box[1] == boxes.front()[1]) continue;
        return fmt::format("rank {} would hold the {} {} from {} to {}", shard.ranks.front(),
                           end - begin, d == 0 ? "rows" : "columns", begin, end);
      }
    }
  }
  return "";
}

LayoutPtr whole_block_layout(const Layout& weight, const Scaling& scaling, int turn) {
  const Shape& shape = weight.shape();
  const Shape block{scaling.rows, scaling.columns};
  // A cut between blocks stays, and the block that any other runs through is cut out.
  std::array<std::set<Index>, 2> edges{{{0, shape[0]}, {0, shape[1]}}};
  for (const Layout::Cell& cell : weight.cells()) {
    for (const int d : {0, 1}) {
      for (const Index cut : {cell.box[d].begin, cell.box[d].end}) {
        if (cut == shape[d]) continue;
        edges[d].insert(
            {cut / block[d] * block[d], std::min(ceil_div(cut, block[d]) * block[d], shape[d])});
      }
    }
  }
  std::map<Box, std::vector<Rank>> holders;
  for (const Layout::Cell& cell : weight.cells()) {
    for (auto row = std::prev(edges[0].upper_bound(cell.box[0].begin)); *row < cell.box[0].end;
         ++row) {
      for (auto column = std::prev(edges[1].upper_bound(cell.box[1].begin));
           *column < cell.box[1].end; ++column) {
        std::vector<Rank>& ranks =
            holders[{{*row, *std::next(row)}, {*column, *std::next(column)}}];
        for (const Layout::TileRef tile : cell.tiles) {
          const std::vector<Rank>& more = weight.shards()[tile.shard].ranks;
          ranks.insert(ranks.end(), more.begin(), more.end());
        }
      }
    }
  }
  std::map<Rank, Shard> by_rank;
  for (const auto& [box, ranks] : holders) {
    Shard& shard = by_rank[ranks[turn % ranks.size()]];
    shard.tiles.push_back({box, shard.buffer_elements, row_major_strides(extents(box))});
    shard.buffer_elements += volume(box);
  }
  std::vector<Shard> shards;
  shards.reserve(by_rank.size());
  for (auto& [rank, shard] : by_rank) shards.emplace_back(std::move(shard)).ranks = {rank};
  return Layout::partial(shape, std::move(shards));
}

LayoutPtr packed_scale_layout(const Layout& weight, const Scaling& scaling, const Shape& shape) {
  const Shape block{scaling.rows, scaling.columns};
  const Shape grid{ceil_div(weight.shape()[0], block[0]), ceil_div(weight.shape()[1], block[1])};
  std::vector<Shard> shards;
  for (const Shard& shard : weight.shards()) {
    Shard& scales = shards.emplace_back(
        Shard{.ranks = shard.ranks, .buffer_suffix = shard.buffer_suffix + "_scale_inv"});
    for (Box box : stacked_boxes(shard)) {
      for (const int d : {0, 1}) box[d] = {box[d].begin / block[d], ceil_div(box[d].end, block[d])};
      const Tile tile{box, scales.buffer_elements, row_major_strides(extents(box))};
      scales.tiles.push_back(reshaped(tile, grid, shape));
      scales.buffer_elements += volume(box);
    }
  }
  return Layout::partial(shape, std::move(shards));
}

}  // namespace restitch
