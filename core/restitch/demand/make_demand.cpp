// Cuts tensors into pieces and lines the pieces up as streams. Work is per distinct pair of
// layouts, never per element or per pair of ranks.

#include <fmt/core.h>

#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"
#include "restitch/demand/demand.hpp"
#include "restitch/demand/layout_classes.hpp"
#include "restitch/demand/unlisted.hpp"

namespace restitch {
namespace {

/// Finds the cells that overlap a box, by a search along the dim that separates them best.
class CellSearch {
 public:
  explicit CellSearch(const Layout& layout) : cells_(layout.cells()), order_(cells_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    if (layout.shape().empty()) return;
    std::size_t most = 0;
    for (std::size_t d = 0; d < layout.shape().size(); ++d) {
      std::set<Index> begins;
      for (const Layout::Cell& cell : cells_) begins.insert(cell.box[d].begin);
      if (begins.size() > most) std::tie(most, dim_) = std::pair{begins.size(), d};
    }
    std::ranges::stable_sort(order_, {}, [&](int cell) { return cells_[cell].box[dim_].begin; });
    for (const int cell : order_)
      reach_.push_back(std::max(reach_.empty() ? 0 : reach_.back(), cells_[cell].box[dim_].end));
  }

  template <class Visit>
  void for_each_overlap(const Box& box, Visit visit) const {
    std::size_t i =
        box.empty() ? 0 : std::ranges::upper_bound(reach_, box[dim_].begin) - reach_.begin();
    for (; i < order_.size(); ++i) {
      const Box& other = cells_[order_[i]].box;
      if (!box.empty() && other[dim_].begin >= box[dim_].end) break;
      const bool overlaps =
          std::ranges::equal(box, other, [](Range a, Range b) { return !intersect(a, b).empty(); });
      if (overlaps) visit(order_[i], intersect(box, other));
    }
  }

 private:
  const std::vector<Layout::Cell>& cells_;
  std::vector<int> order_;
  std::vector<Index> reach_;  // the furthest end so far, in that order
  std::size_t dim_ = 0;
};

/// Numbers distinct values in ascending order, once all are known.
template <class Value>
class Numbering {
 public:
  /// Where the value's number will be.
  const int* add(Value value) { return &numbers_.emplace(std::move(value), 0).first->second; }

  std::vector<Value> assign_numbers() {
    std::vector<Value> values;
    for (auto& [value, number] : numbers_) {
      number = static_cast<int>(values.size());
      values.push_back(value);
    }
    return values;
  }

 private:
  std::map<Value, int> numbers_;
};

/// For each cell of each layout, the number of the set of its members (holders or needers).
template <class Member>
class CellMembers {
 public:
  const std::vector<const int*>& of(const Layout& layout) {
    const auto [entry, is_new] = by_layout_.try_emplace(&layout);
    if (!is_new) return entry->second;
    for (const Layout::Cell& cell : layout.cells()) {
      std::vector<Member> members;
      for (const Layout::TileRef tile : cell.tiles) {
        const Shard& shard = layout.shards()[tile.shard];
        for (const Rank rank : shard.ranks) {
          Member& member = members.emplace_back(Member{rank});
          if constexpr (std::is_same_v<Member, Holder>) member.contributor = shard.contributor;
        }
      }
      std::ranges::sort(members);
      members.erase(std::unique(members.begin(), members.end()), members.end());
      entry->second.push_back(sets.add(std::move(members)));
    }
    return entry->second;
  }

  Numbering<std::vector<Member>> sets;

 private:
  std::map<const Layout*, std::vector<const int*>> by_layout_;
};

std::vector<Family> group_families(const std::vector<Tensor>& tensors) {
  std::vector<Family> families;
  LayoutClasses classes;
  std::map<std::tuple<int, int, DType, DType, int, int, bool>, std::size_t> index;
  for (int t = 0; t < std::ssize(tensors); ++t) {
    const Tensor& tensor = tensors[t];
    const auto [entry, is_new] = index.try_emplace(
        {classes.of(*tensor.source.layout), classes.of(*tensor.target.layout), tensor.source.dtype,
         tensor.target.dtype, tensor.stage, tensor.wave, tensor.gathers},
        families.size());
    if (is_new) families.push_back({.first_copy = {0}});
    Family& family = families[entry->second];
    family.tensors.push_back(t);
    family.first_copy.push_back(family.copies() + tensor.count);
  }
  return families;
}

struct LoosePiece {
  Piece piece;
  const int* format;
  const int* needers;
  int stage;
  const int* holders;
  int wave;

  [[nodiscard]] auto stream_key() const {
    return std::tuple{wave, *format, *needers, stage, *holders};
  }
};

}  // namespace

Demand make_demand(const Workload& workload) {
  Demand demand;
  demand.families = group_families(workload.tensors);
  if (is_unlisted(workload)) return demand;

  Numbering<Format> formats;
  CellMembers<Holder> holders;
  CellMembers<Rank> needers;
  std::map<const Layout*, CellSearch> searches;
  std::vector<LoosePiece> loose;
  for (int f = 0; f < std::ssize(demand.families); ++f) {
    const Tensor& tensor = workload.tensors[demand.families[f].tensors.front()];
    const Layout& source = *tensor.source.layout;
    const Layout& target = *tensor.target.layout;
    const int* format =
        formats.add({tensor.source.dtype, wire_dtype(tensor.source.dtype, tensor.target.dtype),
                     tensor.target.dtype, source.reduction()});
    const std::vector<const int*>& holders_of = holders.of(source);
    const std::vector<const int*>& needers_of = needers.of(target);
    const CellSearch& search = searches.try_emplace(&target, target).first->second;
    for (int s = 0; s < std::ssize(source.cells()); ++s) {
      search.for_each_overlap(source.cells()[s].box, [&](int t, Box box) {
        loose.push_back({{.box = std::move(box), .family = f, .source_cell = s, .target_cell = t},
                         format,
                         needers_of[t],
                         tensor.stage,
                         holders_of[s],
                         tensor.wave});
      });
      if (std::ssize(loose) > limits::pieces) {
        throw InputError(
            fmt::format("at tensor '{}', the layouts overlap in more than the limit of {} pieces; "
                        "use fewer ranks or distinct shapes",
                        tensor.name, limits::pieces));
      }
    }
  }
  demand.formats = formats.assign_numbers();
  demand.holder_sets = holders.sets.assign_numbers();
  demand.needer_sets = needers.sets.assign_numbers();

  std::ranges::sort(loose, {}, [](const LoosePiece& p) {
    return std::tuple{p.stream_key(), p.piece.family, p.piece.source_cell, p.piece.target_cell};
  });
  demand.pieces.reserve(loose.size());
  for (std::size_t i = 0; i < loose.size(); ++i) {
    LoosePiece& next = loose[i];
    const Index begin = demand.positions();
    if (i == 0 || next.stream_key() != loose[i - 1].stream_key()) {
      demand.streams.push_back(
          {{begin, begin}, *next.format, *next.needers, next.stage, *next.holders, next.wave});
    }
    next.piece.range = {
        begin, begin + volume(next.piece.box) * demand.families[next.piece.family].copies()};
    demand.streams.back().range.end = next.piece.range.end;
    if (workload.tensors[demand.families[next.piece.family].tensors.front()].gathers) {
      const Stream& stream = demand.streams.back();
      demand.gathered_bytes += next.piece.range.size() * size_of(demand.format(stream).wire) *
                               std::ssize(demand.missing(stream));
    }
    demand.pieces.push_back(std::move(next.piece));
  }
  return demand;
}

}  // namespace restitch
