#include "restitch/tensor/layout.hpp"

#include <fmt/core.h>

#include <map>
#include <stdexcept>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"
#include "restitch/tensor/partition.hpp"

namespace restitch {
namespace {

/// Cuts boxes that overlap in part into cells that do not.
std::vector<Layout::Cell> disjoint_cells(std::vector<Layout::Cell> distinct) {
  std::vector<Box> boxes;
  boxes.reserve(distinct.size());
  for (const Layout::Cell& cell : distinct) boxes.push_back(cell.box);
  if (!find_overlap(boxes)) return distinct;

  std::vector<Layout::Cell> cells;
  Index references = 0;
  partition(boxes, [&](const Box& part, std::span<const int> ids) {
    std::vector<Layout::TileRef>& tiles = cells.emplace_back(Layout::Cell{part}).tiles;
    for (const int id : ids)
      tiles.insert(tiles.end(), distinct[id].tiles.begin(), distinct[id].tiles.end());
    std::ranges::sort(tiles, {}, [](Layout::TileRef t) { return std::pair{t.shard, t.tile}; });
    references += std::ssize(tiles);
    if (references <= limits::tiles) return true;
    throw InputError(fmt::format(
        "overlapping pieces cut a tensor into more than the limit of {} tiles", limits::tiles));
  });
  std::ranges::sort(cells, {}, &Layout::Cell::box);
  return cells;
}

}  // namespace

Tile Tile::narrow(const Box& part) const {
  Tile tile{part, offset, strides};
  for (std::size_t d = 0; d < box.size(); ++d)
    tile.offset += (part[d].begin - box[d].begin) * strides[d];
  return tile;
}

Layout::Layout(Shape shape, std::vector<Shard> shards, Reduction reduction,
               std::optional<Mesh> mesh)
    : Layout(MayHaveGaps{}, std::move(shape), std::move(shards)) {
  reduction_ = reduction;
  mesh_ = std::move(mesh);
  if (!covers_tensor()) throw std::logic_error("a layout's tiles do not cover its tensor exactly");
}

Layout::Layout(MayHaveGaps /*tag*/, Shape shape, std::vector<Shard> shards)
    : shape_(std::move(shape)), shards_(std::move(shards)) {
  std::map<Box, std::vector<TileRef>> tiles_by_box;
  for (int s = 0; s < std::ssize(shards_); ++s) {
    for (int t = 0; t < std::ssize(shards_[s].tiles); ++t) {
      const Box& box = shards_[s].tiles[t].box;
      if (box.size() != shape_.size() || std::ranges::any_of(box, &Range::empty))
        throw std::logic_error("a tile is empty, or has other dims than its tensor");
      tiles_by_box[box].push_back({s, t});
    }
    for (const Rank rank : shards_[s].ranks) shard_by_rank_.emplace_back(rank, s);
  }
  cells_.reserve(tiles_by_box.size());
  for (auto& [box, tiles] : tiles_by_box) cells_.push_back({box, std::move(tiles)});
  cells_ = disjoint_cells(std::move(cells_));

  std::ranges::sort(shard_by_rank_);
  if (std::ranges::adjacent_find(shard_by_rank_) != shard_by_rank_.end())
    throw std::logic_error("a shard lists a rank twice");
  may_repeat_ =
      std::ranges::adjacent_find(shard_by_rank_, {}, &std::pair<Rank, int>::first) !=
          shard_by_rank_.end() ||
      std::ranges::any_of(cells_, [](const Cell& cell) {
        return std::ranges::adjacent_find(cell.tiles, {}, &TileRef::shard) != cell.tiles.end();
      });
}

LayoutPtr Layout::partial(Shape shape, std::vector<Shard> shards) {
  return std::make_shared<Layout>(Layout(MayHaveGaps{}, std::move(shape), std::move(shards)));
}

bool Layout::covers_tensor() const {
  const Box whole = whole_box(shape_);
  Index covered = 0;  // exact, since cells are disjoint
  for (const Cell& cell : cells_) {
    if (!contains(whole, cell.box)) return false;
    covered += volume(cell.box);
  }
  return covered == volume(shape_);
}

std::vector<Rank> Layout::ranks() const {
  std::vector<Rank> all;
  all.reserve(shard_by_rank_.size());
  for (const auto& entry : shard_by_rank_) all.push_back(entry.first);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::span<const std::pair<Rank, int>> Layout::entries_of(Rank rank) const {
  const auto first =
      std::ranges::lower_bound(shard_by_rank_, rank, {}, &std::pair<Rank, int>::first);
  auto last = first;
  while (last != shard_by_rank_.end() && last->first == rank) ++last;
  return {first, last};
}

const Shard* Layout::shard_of(Rank rank) const {
  const auto entries = entries_of(rank);
  return entries.empty() ? nullptr : &shards_[entries.front().second];
}

std::vector<const Shard*> Layout::shards_of(Rank rank) const {
  std::vector<const Shard*> found;
  for (const auto& entry : entries_of(rank)) found.push_back(&shards_[entry.second]);
  return found;
}

const Tile* Layout::tile_of(int cell, Rank rank) const {
  const std::vector<TileRef>& tiles = cells_[cell].tiles;
  for (const auto& entry : entries_of(rank)) {
    const auto found = std::ranges::lower_bound(tiles, entry.second, {}, &TileRef::shard);
    if (found != tiles.end() && found->shard == entry.second)
      return &shards_[found->shard].tiles[found->tile];
  }
  return nullptr;
}

std::vector<Layout::TileRef> Layout::tiles_of(int cell, Rank rank) const {
  std::vector<TileRef> found;
  for (const auto& entry : entries_of(rank)) {
    const auto tiles =
        std::ranges::equal_range(cells_[cell].tiles, entry.second, {}, &TileRef::shard);
    found.insert(found.end(), tiles.begin(), tiles.end());
  }
  return found;
}

}  // namespace restitch
