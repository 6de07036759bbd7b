#include "restitch/model/slice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "restitch/base/limits.hpp"

namespace restitch::model {
namespace {

/// Of the descriptions of one side's layouts, which take about 10 numbers for a tile.
constexpr Index max_pool_numbers = 10 * limits::tiles;

Shard shard_of_slice(const Weight& weight, const Slice& slice) {
  const Index width = slice.columns.size();
  Shard shard{.buffer_elements = slice.buffer_rows * width};
  if (width == 0) return shard;
  for (const Band& band : slice.bands) {
    if (band.rows.empty()) continue;
    Tile tile{.box = {band.rows}, .offset = band.at * width, .strides = {band.step * width}};
    if (weight.shape.size() == 2) {
      tile.box.push_back(slice.columns);
      tile.strides.push_back(1);
    }
    shard.tiles.push_back(std::move(tile));
  }
  if (!slice.padding_rows.empty()) {
    shard.padding.push_back({slice.padding_rows.begin * width, slice.padding_rows.end * width});
  }
  return shard;
}

std::vector<Index> slice_numbers(const Slice& slice) {
  std::vector<Index> numbers{slice.columns.begin,    slice.columns.end,
                             slice.buffer_rows,      slice.padding_rows.begin,
                             slice.padding_rows.end, std::ssize(slice.bands)};
  for (const Band& band : slice.bands) {
    numbers.insert(numbers.end(), {band.rows.begin, band.rows.end, band.at, band.step});
  }
  return numbers;
}

/// Appends a length, then the numbers, so that no two lists of lists give the same key.
template <class Number>
void append_to_key(std::vector<Index>& key, const std::vector<Number>& numbers) {
  key.push_back(std::ssize(numbers));
  key.insert(key.end(), numbers.begin(), numbers.end());
}

/// Adds the rows `held` of a head whose stored row 2i is its row i, and 2i + 1 its row size/2 + i.
void add_rotary_bands(Slice& slice, Range head, Range held, Index at) {
  for (Index row = held.begin; row < std::min(held.begin + 2, held.end); ++row) {
    const Index first = head.begin + (row % 2) * (head.size() / 2) + row / 2;
    slice.bands.push_back({.rows = {first, first + ceil_div(held.end - row, 2)},
                           .at = at + row - held.begin,
                           .step = 2});
  }
}

}  // namespace

Slice Slice::stacked(Index index, Index count) const {
  return fused(index * buffer_rows, count * buffer_rows);
}

Slice Slice::fused(Index before, Index rows) const {
  Slice slice = *this;
  for (Band& band : slice.bands) band.at += before;
  slice.buffer_rows = rows;
  return slice;
}

Slice rows_slice(const Weight& weight, Range rows) {
  return {.bands = {{.rows = rows}},
          .columns = {0, weight.shape.size() == 2 ? weight.shape[1] : 1},
          .buffer_rows = rows.size()};
}

Slice parallel_slice(const Weight& weight, Index parts, Index index) {
  const Range rows{0, weight.shape[0]};
  Slice slice = rows_slice(weight, weight.cut_dim() == 0 ? torch_chunk(rows, parts, index) : rows);
  if (weight.cut_dim() == 1) slice.columns = torch_chunk(slice.columns, parts, index);
  return slice;
}

Slice gated_slice(const Weight& weight, Index parts, Index index) {
  Slice slice = parallel_slice(weight, parts, index);
  if (weight.role != Role::gate && weight.role != Role::up) return slice;
  return slice.stacked(weight.role == Role::up ? 1 : 0, 2);
}

Slice vocabulary_slice(const Weight& weight, Index multiple, Index parts, Index index) {
  const Index words = weight.shape[0];
  const Index rows = ceil_div(words, multiple) * multiple / parts;
  Slice slice =
      rows_slice(weight, {std::min(index * rows, words), std::min((index + 1) * rows, words)});
  slice.padding_rows = {slice.buffer_rows, rows};
  slice.buffer_rows = rows;
  return slice;
}

Index interleaved_rows(const Dimensions& d) { return (d.heads + 2 * d.kv_heads) * d.head_dim; }

Slice interleaved_slice(const Dimensions& d, const Weight& weight, Range rows, bool rotary_pairs) {
  const Index group = interleaved_rows(d) / d.kv_heads;
  const Index q_rows = group - 2 * d.head_dim;
  const Index own = weight.role == Role::q ? q_rows : d.head_dim;
  const Index before = weight.role == Role::q ? 0 : q_rows + (weight.role == Role::v ? own : 0);
  const bool paired = rotary_pairs && weight.role != Role::v;
  const Index run = paired ? d.head_dim : own;

  Slice slice = rows_slice(weight, rows);
  slice.bands.clear();
  for (Index g = rows.begin / group; g * group < rows.end; ++g) {
    for (Index first = 0; first < own; first += run) {
      const Index stored = g * group + before + first;
      const Range held = intersect(Range{0, run}, Range{rows.begin - stored, rows.end - stored});
      if (held.empty()) continue;
      const Index row = g * own + first;
      const Index at = stored + held.begin - rows.begin;
      if (paired) {
        add_rotary_bands(slice, {row, row + run}, held, at);
      } else {
        slice.bands.push_back({.rows = {row + held.begin, row + held.end}, .at = at});
      }
    }
  }
  return slice;
}

LayoutPtr LayoutPool::sliced(const Weight& weight, const std::vector<Rank>& ranks, Index period,
                             const std::function<std::optional<Slice>(Index)>& slice_of) {
  std::map<std::vector<Index>, std::pair<Slice, std::vector<Rank>>> holders;
  std::vector<decltype(holders)::iterator> in_order;
  for (Index index = 0; index < period; ++index) {
    const std::optional<Slice> slice = slice_of(index);
    if (!slice) continue;
    const auto [entry, fresh] = holders.try_emplace(slice_numbers(*slice), *slice, 0);
    if (fresh) in_order.push_back(entry);
    for (Index position = index; position < std::ssize(ranks); position += period) {
      entry->second.second.push_back(ranks[position]);
    }
  }
  std::vector<Index> key{0};
  append_to_key(key, weight.shape);
  for (const auto& entry : in_order) {
    std::ranges::sort(entry->second.second);
    append_to_key(key, entry->first);
    append_to_key(key, entry->second.second);
  }
  return keep(std::move(key), [&] {
    std::vector<Shard> shards;
    for (const auto& entry : in_order) {
      shards.push_back(shard_of_slice(weight, entry->second.first));
      shards.back().ranks = entry->second.second;
    }
    return std::make_shared<const Layout>(weight.shape, std::move(shards));
  });
}

LayoutPtr LayoutPool::on_mesh(const Shape& shape, const Mesh& mesh) {
  std::vector<Index> key{1};
  append_to_key(key, shape);
  append_to_key(key, mesh.shape);
  append_to_key(key, mesh.ranks);
  for (const Placement& p : mesh.placements) {
    key.insert(key.end(),
               {static_cast<Index>(p.kind), p.dim, p.split_factor, static_cast<Index>(p.op)});
  }
  return keep(std::move(key), [&] { return mesh_layout(shape, mesh); });
}

LayoutPtr LayoutPool::keep(std::vector<Index> key, const std::function<LayoutPtr()>& make) {
  if (const auto found = layouts_.find(key); found != layouts_.end()) return found->second;
  size_ += std::ssize(key);
  if (size_ > max_pool_numbers) {
    throw InputError(fmt::format(
        "the model has too many different layouts on this side ({} so far); plan for fewer GPUs",
        layouts_.size()));
  }
  return layouts_.emplace(std::move(key), make()).first->second;
}

}  // namespace restitch::model
