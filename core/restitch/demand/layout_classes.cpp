#include "restitch/demand/layout_classes.hpp"

namespace restitch {
namespace {

std::vector<Index> class_numbers(const Layout& layout, LayoutClasses::Leeway leeway) {
  std::vector<Index> numbers;
  const auto add_list = [&](const auto& list) {
    numbers.push_back(std::ssize(list));
    numbers.insert(numbers.end(), list.begin(), list.end());
  };
  const auto add_ranges = [&](const std::vector<Range>& ranges) {
    numbers.push_back(std::ssize(ranges));
    for (const Range range : ranges) numbers.insert(numbers.end(), {range.begin, range.end});
  };
  add_list(layout.shape());
  const Reduction& reduction = layout.reduction();
  numbers.insert(numbers.end(), {static_cast<Index>(reduction.op), reduction.contributors,
                                 reduction.divisor, std::ssize(layout.shards())});
  for (const Shard& shard : layout.shards()) {
    add_list(shard.ranks);
    add_ranges(shard.padding);
    numbers.insert(numbers.end(), {shard.contributor, std::ssize(shard.tiles)});
    for (const Tile& tile : shard.tiles) {
      add_ranges(tile.box);
      if (leeway == LayoutClasses::Leeway::addresses) continue;
      numbers.push_back(tile.offset - shard.tiles.front().offset);
      add_list(tile.strides);
    }
  }
  if (const std::optional<Mesh>& mesh = layout.mesh()) {
    add_list(mesh->shape);
    add_list(mesh->ranks);
    for (const Placement& p : mesh->placements) {
      numbers.insert(numbers.end(),
                     {static_cast<Index>(p.kind), p.dim, p.split_factor, static_cast<Index>(p.op)});
    }
  }
  return numbers;
}

}  // namespace

int LayoutClasses::of(const Layout& layout) {
  const auto [entry, is_new] = by_object_.try_emplace(&layout);
  if (is_new) {
    const auto next = static_cast<int>(by_content_.size());
    entry->second = by_content_.try_emplace(class_numbers(layout, leeway_), next).first->second;
  }
  return entry->second;
}

}  // namespace restitch
