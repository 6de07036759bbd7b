#include "gui/data/stamps.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace restitch::gui {

Index Stamps::cell_at(const Coordinates& element) const {
  Index cell = 0;
  for (std::size_t dim = 0; dim < map.grid.size(); ++dim) {
    const std::vector<Index>& cuts = map.cuts[dim];
    const Index at = dim < element.size() ? element[dim] : 0;
    const Index part = std::upper_bound(cuts.begin(), cuts.end(), at) - cuts.begin() - 1;
    cell = cell * map.grid[dim] + std::min(part, map.grid[dim] - 1);
  }
  return cell;
}

int Stamps::target_index(Rank rank) const {
  for (int i = 0; i < std::ssize(map.targets); ++i) {
    if (map.targets[i].rank == rank) return i;
  }
  return -1;
}

const Route* Stamps::route_of(Index cell, Rank receiver) const {
  const Route* first = nullptr;
  for (const Route& route : map.routes) {
    if (route.cell != cell || route.to.empty()) continue;
    for (const LocalCell& to : route.to) {
      if (to.rank == receiver) return &route;
    }
    if (first == nullptr) first = &route;
  }
  return first;
}

std::vector<Rank> ranks_of(const Layout& layout, const Layout::Cell& cell) {
  std::vector<Rank> ranks;
  for (const Layout::TileRef& tile : cell.tiles) {
    const std::vector<Rank>& more = layout.shards()[tile.shard].ranks;
    ranks.insert(ranks.end(), more.begin(), more.end());
  }
  std::sort(ranks.begin(), ranks.end());
  return ranks;
}

Rank holder_of(const Layout& layout, const Layout::Cell& cell, Rank preferred) {
  const int index = static_cast<int>(&cell - layout.cells().data());
  if (layout.tile_of(index, preferred) != nullptr) return preferred;
  return layout.shards()[cell.tiles.front().shard].ranks.front();
}

int telling_tensor(const Workload& workload) {
  constexpr double legible_cells = 64;
  int best = 0;
  std::pair<int, double> most;
  for (int i = 0; workload.model && i < std::ssize(workload.tensors); ++i) {
    const Tensor& tensor = workload.tensors[i];
    if (tensor.target.layout->cells().empty()) continue;
    const Box& source = tensor.source.layout->cells().front().box;
    const Box& target = tensor.target.layout->cells().front().box;
    int cut_dims = 0;
    double cells = 1;
    for (std::size_t dim = 0; dim < source.size(); ++dim) {
      const Index parts = tensor.shape()[dim] / std::min(source[dim].size(), target[dim].size());
      cut_dims += parts > 1 ? 1 : 0;
      cells *= parts;
    }
    const std::pair score(cut_dims, std::min(cells, legible_cells * legible_cells / cells));
    if (score > most) std::tie(best, most) = std::pair(i, score);
  }
  return best;
}

Coordinates first_element(const Box& box) {
  Coordinates element;
  for (const Range& range : box) element.push_back(range.begin);
  return element;
}

std::string coordinates_text(const Coordinates& at) {
  std::string text = "(";
  for (const Index index : at) text += (text.size() > 1 ? "," : "") + std::to_string(index);
  return text + ')';
}

std::string encoding_text(const StampMap& map, const LocalCell& cell) {
  static constexpr std::array powers{"", "", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸"};
  std::string text = std::to_string(cell.rank);
  for (std::size_t dim = 0; dim < cell.at.size(); ++dim) {
    text += " × " + std::to_string(map.base) + powers.at(cell.at.size() - dim) + " + " +
            std::to_string(cell.at[dim]);
  }
  return text + " = " + map.stamp(cell);
}

std::string decoding_text(const StampMap& map, const LocalCell& cell) {
  std::string rest = map.stamp(cell);
  if (cell.at.empty()) return rest + " is the rank";
  std::string text;
  for (std::size_t step = 0; step < cell.at.size(); ++step) {
    // Long division, since a stamp may not fit 64 bits.
    std::string quotient;
    Index remainder = 0;
    for (const char digit : rest) {
      remainder = remainder * 10 + (digit - '0');
      if (quotient == "0") quotient.clear();
      quotient += static_cast<char>('0' + remainder / map.base);
      remainder %= map.base;
    }
    text.append(step > 0 ? ",  " : "").append(rest).append(" ÷ ").append(std::to_string(map.base));
    text.append(" = ").append(quotient).append(" rest ").append(std::to_string(remainder));
    rest = quotient;
  }
  return text;
}

std::optional<int> delivery_of(const Run& run, int tensor, const Coordinates& element, Rank rank) {
  const Demand& demand = run.job().demand;
  if (rank < 0 || rank >= std::ssize(run.ranks) || run.plan.schedule.library) return std::nullopt;
  Box point;
  for (const Index at : element) point.push_back({at, at + 1});
  for (int number = 0; number < std::ssize(demand.families); ++number) {
    const Family& family = demand.families[number];
    const auto member = std::find(family.tensors.begin(), family.tensors.end(), tensor);
    if (member == family.tensors.end()) continue;
    for (const Piece& piece : demand.pieces) {
      if (piece.family != number || !contains(piece.box, point)) continue;
      Index offset = family.first_copy[member - family.tensors.begin()];
      for (std::size_t dim = 0; dim < element.size(); ++dim) {
        offset = offset * piece.box[dim].size() + element[dim] - piece.box[dim].begin;
      }
      const Index position = piece.range.begin + offset;
      for (const Delivery& delivery : run.ranks[rank].deliveries) {
        if (delivery.range.contains({position, position + 1})) return delivery.operation;
      }
    }
  }
  return std::nullopt;
}

}  // namespace restitch::gui
