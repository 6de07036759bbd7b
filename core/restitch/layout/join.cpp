// Pairs the tensors of two sides. A workload's tensor has one dtype on each side, so where buffers
// differ in dtype, the target's tiles are divided among the source's dtypes.

#include <fmt/format.h>

#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/layout/blocks.hpp"
#include "restitch/layout/side.hpp"
#include "restitch/tensor/buffer.hpp"
#include "restitch/tensor/partition.hpp"

namespace restitch {
namespace {

using Entries = std::span<const HeldTensor>;  // of one tensor on one side

std::unordered_map<std::string_view, Entries> entries_by_name(const SideLayout& side) {
  std::unordered_map<std::string_view, Entries> found;
  for (const HeldTensor& tensor : side.tensors) {
    Entries& entries = found[tensor.name];
    entries = {entries.empty() ? &tensor : entries.data(), entries.size() + 1};
  }
  return found;
}

/// The target's own dtype serves best, then the narrowest that is wider, then the widest.
auto loss_of(DType source, DType target) {
  const int gain = size_of(source) - size_of(target);
  return std::tuple{source != target, gain <= 0, std::abs(gain)};
}

/// For each source, the parts of the target that it is the first to hold. What none holds is left
/// with the first, for the door to name.
std::vector<LayoutPtr> divide_target(const Layout& target,
                                     const std::vector<const HeldTensor*>& sources) {
  std::vector<Box> boxes;
  std::vector<std::size_t> owners;  // of the boxes past the target's cells
  for (const Layout::Cell& cell : target.cells()) boxes.push_back(cell.box);
  for (std::size_t s = 0; s < sources.size(); ++s) {
    for (const Layout::Cell& cell : sources[s]->holding.layout->cells()) boxes.push_back(cell.box);
    owners.resize(boxes.size(), s);
  }
  std::vector<Shard> bare = target.shards();
  for (Shard& shard : bare) shard.tiles.clear();
  std::vector<std::vector<Shard>> shards(sources.size(), bare);
  partition(boxes, [&](const Box& part, std::span<const int> ids) {
    if (ids[0] >= std::ssize(target.cells())) return true;
    for (const auto [shard, tile] : target.cells()[ids[0]].tiles) {
      shards[ids.size() > 1 ? owners[ids[1]] : 0][shard].tiles.push_back(
          target.shards()[shard].tiles[tile].narrow(part));
    }
    return true;
  });
  std::vector<LayoutPtr> parts;
  for (std::vector<Shard>& own : shards) {
    if (!parts.empty()) std::ranges::for_each(own, [](Shard& shard) { shard.padding.clear(); });
    std::erase_if(own, [](const Shard& s) { return s.tiles.empty() && s.padding.empty(); });
    parts.push_back(Layout::partial(target.shape(), std::move(own)));
  }
  return parts;
}

class Join {
 public:
  Join(const SideLayout& source, const SideLayout& target, Side quantizing)
      : sources_(entries_by_name(source)),
        targets_(entries_by_name(target)),
        quantizing_(quantizing),
        workload_{.source_ranks = source.ranks, .target_ranks = target.ranks} {
    std::set<Rank> ranks(source.ranks.begin(), source.ranks.end());
    ranks.insert(target.ranks.begin(), target.ranks.end());
    workload_.ranks.assign(ranks.begin(), ranks.end());
    for (const HeldTensor& tensor : target.tensors) {
      if (is_made(tensor)) made_scales_.insert(tensor.scaling->scales);
    }
    for (const HeldTensor& tensor : target.tensors) {
      const Entries entries = targets_.at(tensor.name);
      if (&tensor == entries.data() && !made_scales_.contains(tensor.name)) add_tensor(entries);
    }
    for (const HeldTensor& tensor : source.tensors) {
      if (!targets_.contains(tensor.name)) add_unneeded(tensor);
    }
  }

  Workload take() && { return std::move(workload_); }

 private:
  [[nodiscard]] Entries sources_of(const std::string& name) const {
    const auto found = sources_.find(name);
    return found == sources_.end() ? Entries{} : found->second;
  }

  /// Whether the target's codes and scales are to be made from the source's values.
  [[nodiscard]] bool is_made(const HeldTensor& to) const {
    const Entries from = sources_of(to.name);
    return to.scaling && is_floating(to.holding.dtype) && sources_of(to.scaling->scales).empty() &&
           from.size() == 1 && is_floating(from[0].holding.dtype) &&
           size_of(from[0].holding.dtype) > 1;
  }

  /// The same tensor, held nowhere.
  Holding nowhere(const Holding& like) {
    LayoutPtr& layout = empty_[like.layout->shape()];
    if (!layout) layout = Layout::partial(like.layout->shape(), {});
    return {layout, like.dtype};
  }

  void add(const HeldTensor& from, Holding to) {
    workload_.tensors.push_back(
        {.name = from.name, .source = from.holding, .target = std::move(to), .stage = from.stage});
  }
  void add_unneeded(const HeldTensor& from) { add(from, nowhere(from.holding)); }

  void add_tensor(Entries targets) {
    const HeldTensor absent{targets[0].name, nowhere(targets[0].holding)};
    const Entries sources =
        sources_.contains(absent.name) ? sources_of(absent.name) : Entries(&absent, 1);
    std::set<const HeldTensor*> used;
    for (const HeldTensor& to : targets) {
      std::vector<const HeldTensor*> ranked;
      for (const HeldTensor& from : sources) ranked.push_back(&from);
      std::ranges::stable_sort(ranked, {}, [&](const HeldTensor* from) {
        return loss_of(from->holding.dtype, to.holding.dtype);
      });
      const Layout& best = *ranked[0]->holding.layout;
      if (ranked.size() == 1 || best.covers_tensor() ||
          best.shape() != to.holding.layout->shape()) {
        add_pair(*ranked[0], to);
        used.insert(ranked[0]);
        continue;
      }
      const std::vector<LayoutPtr> parts = divide_target(*to.holding.layout, ranked);
      for (std::size_t s = 0; s < parts.size(); ++s) {
        if (parts[s]->shards().empty()) continue;
        HeldTensor part = to;
        part.holding.layout = parts[s];
        add_pair(*ranked[s], part);
        used.insert(ranked[s]);
      }
    }
    for (const HeldTensor& from : sources) {
      if (!used.contains(&from)) add_unneeded(from);
    }
  }

  void add_pair(const HeldTensor& from, const HeldTensor& to) {
    if (is_made(to) && from.holding.layout->shape() == to.holding.layout->shape())
      return add_quantized(from, to);
    if (from.scaling && !to.holding.layout->cells().empty() &&
        (from.holding.dtype != to.holding.dtype || (to.scaling && to.scaling != from.scaling))) {
      throw InputError(fmt::format(
          "the source has {} as {} with block scales, which are not converted; give the target "
          "the same dtype",
          from.name, name_of(from.holding.dtype)));
    }
    add(from, to.holding);
  }

  /// The side that quantises holds a staging copy, in the dtype that then travels.
  void add_quantized(const HeldTensor& from, const HeldTensor& to) {
    const Scaling& scaling = *to.scaling;
    const Shape& shape = to.holding.layout->shape();
    const Entries scales = targets_.at(scaling.scales);
    if (shape.size() != 2 || scales.size() != 1 ||
        squeezed(scales[0].holding.layout->shape()) !=
            squeezed({ceil_div(shape[0], scaling.rows), ceil_div(shape[1], scaling.columns)})) {
      throw InputError(fmt::format(
          "{} [{}] cannot be quantised on the way, as only a matrix with one scale for each block "
          "can; give the source the same format",
          to.name, fmt::join(shape, ", ")));
    }
    Quantization q{.side = quantizing_,
                   .block = scaling.rows,
                   .scales = scales[0].holding,
                   .block_columns = scaling.columns,
                   .scales_name = scaling.scales};
    if (quantizing_ == Side::source) return add_quantized_source(from, to, std::move(q));
    if (const std::string& split = split_of(to.holding, scaling); !split.empty()) {
      throw InputError(fmt::format(
          "the target cannot quantise {} in blocks of {}x{}: {}; use `quantize: source`", to.name,
          scaling.rows, scaling.columns, split));
    }
    q.tensor = static_cast<int>(workload_.tensors.size());
    q.stored = to.holding.dtype;
    add(from, {to.holding.layout, from.holding.dtype, to.holding.buffer_prefix});
    workload_.quantizations.push_back(std::move(q));
  }

  void add_quantized_source(HeldTensor from, const HeldTensor& to, Quantization q) {
    const Scaling& scaling = *to.scaling;
    const Layout& stored = *from.holding.layout;
    if (stored.reduction().contributors > 1 || !split_of(from.holding, scaling).empty()) {
      // Turns are few, since work is done for each distinct layout.
      constexpr int most_turns = 32;
      const int turn = turns_[&stored]++ % most_turns;
      LayoutPtr& whole = derived_[{&stored, scaling.rows, scaling.columns, turn}];
      if (!whole) whole = whole_block_layout(stored, scaling, turn);
      q.gather = static_cast<int>(workload_.tensors.size());
      q.kept = from.holding;
      const std::string name = from.name + " (gathered)";
      add({name, from.holding, from.stage}, {whole, from.holding.dtype, name});
      workload_.tensors.back().gathers = true;
      from.holding = {whole, from.holding.dtype, from.name + " (staged)"};
    }
    const Holding scales = q.scales;
    LayoutPtr& packed = derived_[{from.holding.layout.get(), scaling.rows, scaling.columns,
                                  -1 - std::ssize(scales.layout->shape())}];
    if (!packed)
      packed = packed_scale_layout(*from.holding.layout, scaling, scales.layout->shape());
    q.tensor = static_cast<int>(workload_.tensors.size());
    q.stored = std::exchange(from.holding.dtype, to.holding.dtype);
    q.scales = {packed, scales.dtype, from.name};
    add(from, to.holding);
    add({scaling.scales, q.scales, from.stage}, scales);
    workload_.quantizations.push_back(std::move(q));
  }

  const std::string& split_of(const Holding& holding, const Scaling& scaling) {
    const auto [entry, is_new] =
        splits_.try_emplace({holding.layout.get(), scaling.rows, scaling.columns});
    if (is_new)
      entry->second = find_split_block(*holding.layout, scaling, quantizing_ == Side::target);
    return entry->second;
  }

  std::unordered_map<std::string_view, Entries> sources_, targets_;
  Side quantizing_;
  Workload workload_;
  std::set<std::string> made_scales_;
  std::map<Shape, LayoutPtr> empty_;
  // By a layout and the size of its blocks.
  std::map<std::tuple<const Layout*, Index, Index>, std::string> splits_;
  /// With a turn, the layout in whole blocks; with -1 less their dims, that of the scales.
  std::map<std::tuple<const Layout*, Index, Index, Index>, LayoutPtr> derived_;
  std::map<const Layout*, int> turns_;
};

}  // namespace

Workload join_sides(const SideLayout& source, const SideLayout& target, Side quantizing) {
  return Join(source, target, quantizing).take();
}

}  // namespace restitch
