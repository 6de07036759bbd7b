// The layouts are sound, and their cells are disjoint and make up exactly their tiles. Each target
// cell is covered once by pieces, each of which lies in a source cell whose holders are the
// stream's. Volumes are compared only for boxes that have been shown to be disjoint.

#include <fmt/core.h>

#include <map>
#include <set>

#include "restitch/demand/layout_classes.hpp"
#include "restitch/demand/unlisted.hpp"
#include "restitch/tensor/partition.hpp"
#include "restitch/verify/checks.hpp"

namespace restitch {
namespace {

std::vector<Holder> members_of_cell(const Layout& layout, int cell) {
  std::vector<Holder> members;
  for (const Layout::TileRef tile : layout.cells()[cell].tiles) {
    const Shard& shard = layout.shards()[tile.shard];
    for (const Rank rank : shard.ranks) members.push_back({rank, shard.contributor});
  }
  std::ranges::sort(members);
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return members;
}

bool cells_make_up_tiles(const Layout& layout) {
  std::vector<std::vector<Index>> left;  // of each tile
  for (const Shard& shard : layout.shards()) {
    left.emplace_back();
    for (const Tile& tile : shard.tiles) left.back().push_back(volume(tile.box));
  }
  std::vector<Box> boxes;
  for (const Layout::Cell& cell : layout.cells()) {
    boxes.push_back(cell.box);
    std::pair previous{-1, -1};
    for (const auto [shard, tile] : cell.tiles) {
      if (std::exchange(previous, {shard, tile}) >= std::pair{shard, tile} ||
          !contains(layout.shards()[shard].tiles[tile].box, cell.box))
        return false;
      left[shard][tile] -= volume(cell.box);
    }
  }
  return !find_overlap(boxes) && std::ranges::all_of(left, [](const std::vector<Index>& tiles) {
    return std::ranges::count(tiles, 0) == std::ssize(tiles);
  });
}

/// Compares each cell with a set of holders or needers only once.
class MemberCheck {
 public:
  template <class Matches>
  bool holds(const Layout& layout, int cell, int set, Matches matches) {
    std::vector<int>& known = sets_[&layout];
    known.resize(layout.cells().size(), -1);
    if (known[cell] < 0 && matches(members_of_cell(layout, cell))) known[cell] = set;
    return known[cell] == set;
  }

 private:
  std::map<const Layout*, std::vector<int>> sets_;
};

bool families_cover_tensors(const Job& job) {
  const std::vector<Tensor>& tensors = job.workload().tensors;
  std::vector<int> seen(tensors.size());
  LayoutClasses classes;
  for (const Family& family : job.demand.families) {
    const Tensor& first = tensors[family.tensors.front()];
    for (std::size_t i = 0; i < family.tensors.size(); ++i) {
      const Tensor& tensor = tensors[family.tensors[i]];
      const bool alike = classes.of(*tensor.source.layout) == classes.of(*first.source.layout) &&
                         classes.of(*tensor.target.layout) == classes.of(*first.target.layout) &&
                         tensor.wave == first.wave && tensor.source.dtype == first.source.dtype &&
                         tensor.target.dtype == first.target.dtype;
      if (alike && family.first_copy[i + 1] - family.first_copy[i] == tensor.count)
        ++seen[family.tensors[i]];
    }
  }
  return std::ranges::all_of(seen, [](int times) { return times == 1; });
}

}  // namespace

void check_demand(const Job& job, Diagnostics& found) {
  const Demand& demand = job.demand;
  try {
    check_layouts(job.workload());
  } catch (const InputError& error) {
    found.emplace_back(error.what());
    return;
  }
  if (is_unlisted(job.workload())) return;
  if (!families_cover_tensors(job)) {
    found.emplace_back("the families do not list each tensor once, beside its like");
    return;
  }
  const auto tensor_of = [&](int family) -> const Tensor& {
    return job.workload().tensors[demand.families[family].tensors.front()];
  };

  std::vector<Index> covered(demand.families.size());
  std::vector<std::array<int, 3>> overlaps;
  MemberCheck holders;
  MemberCheck needers;
  Index position = 0;
  for (const Piece& piece : demand.pieces) {
    const Tensor& tensor = tensor_of(piece.family);
    const Layout& source = *tensor.source.layout;
    const Layout& target = *tensor.target.layout;
    const auto streams = demand.streams_in(piece.range);
    const bool placed =
        piece.source_cell < std::ssize(source.cells()) &&
        piece.target_cell < std::ssize(target.cells()) &&
        piece.box.size() == source.shape().size() && piece.range.begin == position &&
        streams.size() == 1 && streams[0].wave == tensor.wave &&
        piece.range.size() == volume(piece.box) * demand.families[piece.family].copies();
    const bool right =
        placed && contains(source.cells()[piece.source_cell].box, piece.box) &&
        contains(target.cells()[piece.target_cell].box, piece.box) &&
        demand.format(streams[0]) == Format{tensor.source.dtype,
                                            wire_dtype(tensor.source.dtype, tensor.target.dtype),
                                            tensor.target.dtype, source.reduction()} &&
        holders.holds(source, piece.source_cell, streams[0].holders,
                      [&](const auto& members) { return members == demand.holders(streams[0]); }) &&
        needers.holds(target, piece.target_cell, streams[0].needers, [&](const auto& members) {
          return std::ranges::equal(members, demand.needers(streams[0]), {}, &Holder::rank);
        });
    if (!right)
      return found.push_back(fmt::format("the stream of tensor {} {} does not match its layouts",
                                         tensor.name, to_string(piece.box)));
    covered[piece.family] += volume(piece.box);
    overlaps.push_back({piece.family, piece.source_cell, piece.target_cell});
    position = piece.range.end;
  }
  std::ranges::sort(overlaps);
  if (std::ranges::adjacent_find(overlaps) != overlaps.end())
    found.emplace_back("the streams list one piece twice");
  std::set<const Layout*> seen;
  const auto is_cut_right = [&](const Holding& holding) {
    return !seen.insert(holding.layout.get()).second || cells_make_up_tiles(*holding.layout);
  };
  for (int family = 0; family < std::ssize(covered); ++family) {
    const Tensor& tensor = tensor_of(family);
    for (const Layout::Cell& cell : tensor.target.layout->cells())
      covered[family] -= volume(cell.box);
    if (covered[family] != 0 || !is_cut_right(tensor.source) || !is_cut_right(tensor.target))
      return found.push_back(fmt::format("the streams do not cover tensor {}", tensor.name));
  }
}

}  // namespace restitch
