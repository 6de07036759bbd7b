#include "restitch/stamps/stamp_map.hpp"

#include <fmt/core.h>

#include <map>
#include <numeric>
#include <set>

#include "restitch/base/error.hpp"
#include "restitch/stamps/replicas.hpp"

namespace restitch {
namespace {

constexpr Index most_listed_cells = 8'000'000;  // summed over ranks and views

void refuse_large_map(const Tensor& tensor, double cells) {
  if (cells <= most_listed_cells) return;
  throw InputError(
      fmt::format("the stamp map of tensor '{}' would list more than the limit of {} cells; use "
                  "smaller meshes (planning does not need the map)",
                  tensor.name, most_listed_cells));
}

/// The shards along each dim, up to the highest sharded one. A strided shard counts as a shard.
Shape shard_counts(const Mesh& mesh, std::size_t dims) {
  Shape counts(dims, 1);
  for (std::size_t m = 0; m < mesh.shape.size(); ++m) {
    const Placement& placement = mesh.placements[m];
    if (placement.kind != Placement::Kind::shard) continue;
    counts.resize(std::max<std::size_t>(counts.size(), placement.dim + 1), 1);
    counts[placement.dim] *= mesh.shape[m];
  }
  return counts;
}

/// Etha's grid where every real boundary lies on it, and otherwise the real boundaries themselves.
void align(const Tensor& tensor, StampMap& map) {
  Shape shape = tensor.shape();
  if (shape.empty()) shape = {1};
  std::vector<std::set<Index>> boundaries;
  for (const Index size : shape) boundaries.push_back({0, size});
  std::size_t dims = 1;
  for (const Side side : {Side::source, Side::target}) {
    for (const Layout::Cell& cell : tensor.on(side).layout->cells()) {
      for (std::size_t d = 0; d < cell.box.size(); ++d) {
        boundaries[d].insert({cell.box[d].begin, cell.box[d].end});
        if (boundaries[d].size() > 2) dims = std::max(dims, d + 1);
      }
    }
  }

  const std::optional<Mesh>& source = tensor.source.layout->mesh();
  const std::optional<Mesh>& target = tensor.target.layout->mesh();
  if (source && target) {
    dims = shard_counts(*target, shard_counts(*source, dims).size()).size();
    const Shape from = shard_counts(*source, dims);
    const Shape to = shard_counts(*target, dims);
    map.uniform = true;
    for (std::size_t d = 0; d < dims && map.uniform; ++d) {
      const Index cells = std::lcm(from[d], to[d]);
      map.uniform = shape[d] > 0 && shape[d] % cells == 0 &&
                    std::ranges::all_of(boundaries[d],
                                        [&](Index at) { return at % (shape[d] / cells) == 0; });
    }
    for (std::size_t d = 0; d < dims && map.uniform; ++d) {
      const Index cells = std::lcm(from[d], to[d]);
      refuse_large_map(tensor, static_cast<double>(cells));
      for (Index i = 0; i < cells; ++i) boundaries[d].insert(i * (shape[d] / cells));
    }
  }
  double cells = 1;
  for (std::size_t d = 0; d < dims; ++d) {
    map.cuts.emplace_back(boundaries[d].begin(), boundaries[d].end());
    map.grid.push_back(std::ssize(map.cuts[d]) - 1);
    cells *= static_cast<double>(map.grid[d]);
  }
  refuse_large_map(tensor, cells);
  map.base = std::ranges::max(map.grid) + 1;
}

/// The grid indices that a box covers along a dim.
Range grid_range(const StampMap& map, const Box& box, std::size_t d) {
  if (box.empty()) return {0, 1};
  const std::vector<Index>& cuts = map.cuts[d];
  return {std::ranges::lower_bound(cuts, box[d].begin) - cuts.begin(),
          std::ranges::lower_bound(cuts, box[d].end) - cuts.begin()};
}

Index cell_number(const Coordinates& at, const Shape& grid) {
  Index cell = 0;
  for (std::size_t d = 0; d < grid.size(); ++d) cell = cell * grid[d] + at[d];
  return cell;
}

/// The numbers of the grid cells that make up a box.
std::vector<Index> cells_in(const StampMap& map, const Box& box) {
  Box covered;
  for (std::size_t d = 0; d < map.grid.size(); ++d) covered.push_back(grid_range(map, box, d));
  std::vector<Index> cells;
  for (Index i = 0; i < volume(covered); ++i) {
    Coordinates at = unravel(i, extents(covered));
    for (std::size_t d = 0; d < at.size(); ++d) at[d] += covered[d].begin;
    cells.push_back(cell_number(at, map.grid));
  }
  return cells;
}

CellBlock cell_block(const StampMap& map, const Layout& layout, Rank rank) {
  std::vector<const Box*> boxes;
  for (const Shard* shard : layout.shards_of(rank)) {
    for (const Tile& tile : shard->tiles) boxes.push_back(&tile.box);
  }
  CellBlock block{rank, std::vector<std::vector<Index>>(map.grid.size())};
  for (std::size_t d = 0; d < map.grid.size(); ++d) {
    std::set<Index> seen;
    for (const Box* box : boxes) {
      const Range range = grid_range(map, *box, d);
      for (Index i = range.begin; i < range.end; ++i) {
        if (seen.insert(i).second) block.indices[d].push_back(i);
      }
    }
  }
  if (layout.mesh() || boxes.size() < 2) return block;
  std::set<Index> held;
  for (const Box* box : boxes) {
    for (const Index cell : cells_in(map, *box)) held.insert(cell);
  }
  if (std::ssize(held) < volume(block.shape())) block.only.assign(held.begin(), held.end());
  return block;
}

std::vector<CellBlock> cell_blocks(const StampMap& map, const Layout& layout,
                                   const std::vector<Rank>& ranks, Shape& slicers) {
  std::vector<CellBlock> blocks;
  slicers.assign(map.grid.size(), 0);
  for (const Rank rank : ranks) {
    const Shape shape = blocks.emplace_back(cell_block(map, layout, rank)).shape();
    std::ranges::transform(slicers, shape, slicers.begin(), std::ranges::max);
  }
  return blocks;
}

/// For each grid cell, the source layout's cell that it lies in, or -1.
std::vector<int> enclosing_cells(const StampMap& map, const Layout& source) {
  std::vector<int> enclosing(map.cells(), -1);
  for (int c = 0; c < std::ssize(source.cells()); ++c) {
    for (const Index cell : cells_in(map, source.cells()[c].box)) enclosing[cell] = c;
  }
  return enclosing;
}

LocalCell local_cell(const CellBlock& block, Index cell, const Shape& grid) {
  LocalCell local{block.rank, unravel(cell, grid)};
  for (std::size_t d = 0; d < grid.size(); ++d) {
    local.at[d] = std::ranges::find(block.indices[d], local.at[d]) - block.indices[d].begin();
  }
  return local;
}

}  // namespace

Shape CellBlock::shape() const {
  Shape sizes;
  for (const auto& dim : indices) sizes.push_back(std::ssize(dim));
  return sizes;
}

bool CellBlock::holds(Index cell) const {
  return only.empty() || std::ranges::binary_search(only, cell);
}

Coordinates CellBlock::global(const Coordinates& local) const {
  Coordinates at;
  for (std::size_t d = 0; d < local.size(); ++d) at.push_back(indices[d][local[d]]);
  return at;
}

Box StampMap::box(Index cell, const Shape& shape) const {
  Box part = whole_box(shape);
  const Coordinates at = unravel(cell, grid);
  for (std::size_t d = 0; d < std::min(at.size(), part.size()); ++d)
    part[d] = {cuts[d][at[d]], cuts[d][at[d] + 1]};
  return part;
}

LocalCell StampMap::origin(int view, Index cell) const {
  if (views[view][cell] < 0) return {no_rank};
  return local_cell(sources[views[view][cell]], cell, grid);
}

std::string StampMap::stamp(const LocalCell& cell) const {
  if (cell.rank == no_rank) return "";
  std::string digits = "0";  // least significant first
  const auto multiply_and_add = [&](Index factor, Index carry) {
    for (std::size_t i = 0; i < digits.size() || carry > 0; ++i, carry /= 10) {
      if (i == digits.size()) digits += '0';
      carry += (digits[i] - '0') * factor;
      digits[i] = static_cast<char>('0' + carry % 10);
    }
  };
  multiply_and_add(1, cell.rank);
  for (const Index coordinate : cell.at) multiply_and_add(base, coordinate);
  return {digits.rbegin(), digits.rend()};
}

StampMap make_stamp_map(const Tensor& tensor) {
  if (volume(tensor.shape()) == 0)
    throw InputError(
        fmt::format("tensor '{}' has no elements, so it has no stamp map", tensor.name));
  if (tensor.target.layout->cells().empty())
    throw InputError(
        fmt::format("no target needs tensor '{}', so it has no stamp map", tensor.name));
  const Layout& source = *tensor.source.layout;
  const Replicas replicas(tensor);
  StampMap map;
  align(tensor, map);
  map.sources = cell_blocks(map, source, replicas.ranks(Side::source), map.source_slicers);
  map.targets =
      cell_blocks(map, *tensor.target.layout, replicas.ranks(Side::target), map.target_slicers);

  std::map<Rank, int> source_index;
  for (int i = 0; i < std::ssize(map.sources); ++i) source_index[map.sources[i].rank] = i;
  std::vector<std::vector<Holder>> holders;
  std::size_t period = 1;  // after which the choice of holders repeats
  for (int c = 0; c < std::ssize(source.cells()); ++c) {
    holders.push_back(replicas.holders(c));
    period = std::min<std::size_t>(std::lcm(period, holders.back().size()),
                                   std::numeric_limits<int>::max());
  }
  const std::vector<int> enclosing = enclosing_cells(map, source);

  std::map<std::size_t, int> view_of_replica;
  const auto view = [&](std::size_t replica) {
    const auto [entry, is_new] = view_of_replica.emplace(replica % period, map.views.size());
    if (is_new) {
      refuse_large_map(tensor, static_cast<double>(map.cells() * std::ssize(view_of_replica)));
      std::vector<int>& stampers = map.views.emplace_back();
      for (const int c : enclosing)
        stampers.push_back(c < 0 ? -1 : source_index[holders[c][replica % holders[c].size()].rank]);
    }
    return entry->second;
  };
  for (const CellBlock& block : map.sources)
    map.view_of_source.push_back(view(replicas.of_source(block.rank)));

  std::map<LocalCell, Route> routes;
  const auto route_from = [&](int sender, Index cell) -> Route& {
    const LocalCell from = local_cell(map.sources[sender], cell, map.grid);
    return routes.try_emplace(from, Route{from, {}, cell}).first->second;
  };
  Index listed = 0;
  for (const CellBlock& block : map.targets) {
    const int replica = replicas.of_target(block.rank);
    map.sender_of_target.push_back(
        static_cast<int>(map.view_of_target.size() % map.sources.size()));
    map.view_of_target.push_back(view(replica));
    const Shape shape = block.shape();
    refuse_large_map(tensor, static_cast<double>(listed += volume(shape)));
    for (Index i = 0; i < volume(shape); ++i) {
      const Coordinates local = unravel(i, shape);
      const Index cell = cell_number(block.global(local), map.grid);
      if (!block.holds(cell)) continue;
      Route& route = route_from(map.views[map.view_of_target.back()][cell], cell);
      route.to.push_back({block.rank, local});
      if (route.to.size() > 1 || source.reduction().contributors == 1) continue;
      const std::vector<Holder>& members = holders[enclosing[cell]];
      for (const Rank rank : reduce_group(members, static_cast<int>(replica % members.size())))
        route_from(source_index[rank], cell);
    }
  }
  for (auto& [from, route] : routes) {
    std::ranges::sort(route.to);
    map.routes.push_back(std::move(route));
  }
  return map;
}

}  // namespace restitch
