#include "restitch/tensor/layout.hpp"

#include <map>
#include <stdexcept>

namespace restitch {

Tile Tile::narrow(const Box& part) const {
  Tile tile{part, offset, strides};
  for (std::size_t d = 0; d < box.size(); ++d)
    tile.offset += (part[d].begin - box[d].begin) * strides[d];
  return tile;
}

Layout::Layout(Shape shape, std::vector<Shard> shards, Reduction reduction,
               std::optional<Mesh> mesh)
    : shape_(std::move(shape)),
      shards_(std::move(shards)),
      reduction_(reduction),
      mesh_(std::move(mesh)) {
  std::map<Box, std::vector<TileRef>> tiles_by_box;
  for (int s = 0; s < std::ssize(shards_); ++s) {
    for (int t = 0; t < std::ssize(shards_[s].tiles); ++t)
      tiles_by_box[shards_[s].tiles[t].box].push_back({s, t});
    for (const Rank rank : shards_[s].ranks) shard_by_rank_.emplace_back(rank, s);
  }
  Index covered = 0;
  cells_.reserve(tiles_by_box.size());
  for (auto& [box, tiles] : tiles_by_box) {
    covered += volume(box);
    cells_.push_back({box, std::move(tiles)});
  }
  if (covered != volume(shape_))
    throw std::logic_error("a layout's tiles do not cover its tensor exactly");
  std::ranges::sort(shard_by_rank_);
  if (std::ranges::adjacent_find(shard_by_rank_, {}, &std::pair<Rank, int>::first) !=
      shard_by_rank_.end()) {
    throw std::logic_error("a rank is in two shards of one layout");
  }
}

std::vector<Rank> Layout::ranks() const {
  std::vector<Rank> all;
  all.reserve(shard_by_rank_.size());
  for (const auto& entry : shard_by_rank_) all.push_back(entry.first);
  return all;
}

const Shard* Layout::shard_of(Rank rank) const {
  const auto found =
      std::ranges::lower_bound(shard_by_rank_, rank, {}, &std::pair<Rank, int>::first);
  return found != shard_by_rank_.end() && found->first == rank ? &shards_[found->second] : nullptr;
}

const Tile* Layout::tile_of(int cell, Rank rank) const {
  const Shard* shard = shard_of(rank);
  if (shard == nullptr) return nullptr;
  const auto index = static_cast<int>(shard - shards_.data());
  const std::vector<TileRef>& tiles = cells_[cell].tiles;
  const auto found = std::ranges::lower_bound(tiles, index, {}, &TileRef::shard);
  return found != tiles.end() && found->shard == index ? &shard->tiles[found->tile] : nullptr;
}

}  // namespace restitch
