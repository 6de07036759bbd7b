#include "restitch/demand/locate.hpp"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace restitch {
namespace {

/// The copy of a tensor that a position of a piece belongs to.
struct CopyAt {
  int tensor = 0;
  Index copy = 0;
  Range range;  // of this copy's part of the piece
};

CopyAt copy_at(const Demand& demand, const Piece& piece, Index position) {
  const Family& family = demand.families[piece.family];
  const Index elements = piece.range.size() / family.copies();
  const Index copy = (position - piece.range.begin) / elements;
  const auto member =
      std::ranges::upper_bound(family.first_copy, copy) - family.first_copy.begin() - 1;
  const Index begin = piece.range.begin + copy * elements;
  return {family.tensors[member], copy - family.first_copy[member], {begin, begin + elements}};
}

int cell_of(const Piece& piece, Side side) {
  return side == Side::source ? piece.source_cell : piece.target_cell;
}

Index address_in(const Tile& tile, const Box& box, Index element) {
  Index address = tile.offset;
  for (std::size_t d = box.size(); d-- > 0; element /= box[d].size()) {
    address += (box[d].begin + element % box[d].size() - tile.box[d].begin) * tile.strides[d];
  }
  return address;
}

/// The length of the runs of consecutive addresses that the box's elements fall into.
Index run_in(const Tile& tile, const Box& box) {
  Index run = 1;
  for (std::size_t d = box.size(); d-- > 0;) {
    if (box[d].size() > 1 && tile.strides[d] != run) break;
    run *= box[d].size();
  }
  return run;
}

}  // namespace

std::vector<Extent> extents_of(const Demand& demand, Range range) {
  std::vector<Extent> extents;
  for (const Piece& piece : demand.pieces_in(range)) {
    for (Range left = intersect(range, piece.range); !left.empty();) {
      const CopyAt at = copy_at(demand, piece, left.begin);
      const Range part = intersect(left, at.range);
      for (Box& box :
           slice_row_major(piece.box, {part.begin - at.range.begin, part.end - at.range.begin})) {
        const Index elements = volume(box);
        extents.push_back({left.begin, at.tensor, at.copy, std::move(box), &piece});
        left.begin += elements;
      }
    }
  }
  return extents;
}

std::vector<Location> locate_all(const Workload& workload, const Extent& extent, Side side,
                                 Rank rank) {
  const Layout& layout = *workload.tensors[extent.tensor].on(side).layout;
  std::vector<Location> found;
  for (const Layout::TileRef at : layout.tiles_of(cell_of(*extent.piece, side), rank)) {
    const Shard& shard = layout.shards()[at.shard];
    found.push_back({&shard, shard.tiles[at.tile].narrow(extent.box)});
  }
  return found;
}

Tile locate(const Workload& workload, const Extent& extent, Side side, Rank rank) {
  const Tile* tile =
      workload.tensors[extent.tensor].on(side).layout->tile_of(cell_of(*extent.piece, side), rank);
  if (tile == nullptr)
    throw std::logic_error(fmt::format("rank {} does not store this extent", rank));
  return tile->narrow(extent.box);
}

bool is_contiguous(const Job& job, Range range, Side side, Rank rank) {
  std::optional<CopyAt> first;
  Index next_address = 0;
  int shard = 0;
  for (const Piece& piece : job.demand.pieces_in(range)) {
    const Range part = intersect(range, piece.range);
    const CopyAt at = copy_at(job.demand, piece, part.begin);
    const Layout& layout = *job.workload().tensors[at.tensor].on(side).layout;
    const Tile* tile = layout.tile_of(cell_of(piece, side), rank);
    if (tile == nullptr || !at.range.contains(part)) return false;
    if (layout.may_repeat()) {
      const std::vector<Layout::TileRef> copies = layout.tiles_of(cell_of(piece, side), rank);
      if (side == Side::target && copies.size() > 1) return false;
      if (std::exchange(shard, copies.front().shard) != copies.front().shard && first) return false;
    }
    const Index element = part.begin - at.range.begin;
    const Index run = run_in(*tile, piece.box);
    if (element / run != (element + part.size() - 1) / run) return false;
    const Index address = address_in(*tile, piece.box, element);
    if (first && (at.tensor != first->tensor || at.copy != first->copy || address != next_address))
      return false;
    first = at;
    next_address = address + part.size();
  }
  return true;
}

std::string describe_range(const Job& job, Range range) {
  const auto pieces = job.demand.pieces_in(range);
  if (range.empty() || pieces.empty())
    return fmt::format("positions {}:{}", range.begin, range.end);
  const Index begin = std::max(range.begin, pieces.front().range.begin);
  const Range head = intersect(range, copy_at(job.demand, pieces.front(), begin).range);
  const Extent extent = extents_of(job.demand, head).front();
  const Tensor& tensor = job.workload().tensors[extent.tensor];
  const Index more = range.size() - volume(extent.box);
  return fmt::format("tensor {}{} {}{}", tensor.name,
                     tensor.count > 1 ? fmt::format(" (copy {})", extent.copy) : "",
                     to_string(extent.box),
                     more > 0 ? fmt::format(" and the next {} elements", more) : "");
}

}  // namespace restitch
