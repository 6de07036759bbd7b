#include "restitch/framework/shards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "restitch/base/limits.hpp"

namespace restitch::framework {
namespace {

/// Of the descriptions of one side's layouts, which take about 10 numbers for a tile.
constexpr Index max_pool_numbers = 10 * limits::tiles;

Index block_along(const family::StoredPart& part, int dim) {
  return dim == 0 ? part.rows : (dim == 1 ? part.columns : 1);
}

/// Appends a length, then the numbers, so that no two lists of lists give the same key.
template <class Numbers>
void append_to_key(std::vector<Index>& key, const Numbers& numbers) {
  key.push_back(std::ssize(numbers));
  key.insert(key.end(), numbers.begin(), numbers.end());
}

/// All but its ranks.
std::vector<Index> key_of_shard(const Shard& shard) {
  std::vector<Index> key{std::ssize(shard.tiles), std::ssize(shard.padding)};
  append_to_key(key, shard.buffer_shape);
  append_to_key(key, shard.buffer_suffix);
  for (const Range& range : shard.padding) key.insert(key.end(), {range.begin, range.end});
  for (const Tile& tile : shard.tiles) {
    for (const Range& range : tile.box) key.insert(key.end(), {range.begin, range.end});
    key.push_back(tile.offset);
    key.insert(key.end(), tile.strides.begin(), tile.strides.end());
  }
  return key;
}

}  // namespace

std::vector<int> StoredTensor::dims(bool transposed) const {
  std::vector<int> all(form.shape.size());
  std::iota(all.begin(), all.end(), 0);
  if (transposed) std::swap(all[0], all[1]);
  std::erase_if(
      all, [&](int dim) { return part.squeezed && block_along(part, dim) == family::whole_dim; });
  return all;
}

Shape StoredTensor::shape() const {
  Shape shape;
  if (form.stacked) shape.push_back(form.experts);
  for (const int dim : dims(transposed())) {
    const Index block = block_along(part, dim);
    shape.push_back(block == family::whole_dim ? 1 : ceil_div(form.shape[dim], block));
  }
  if (part.last_dim > 0) shape.push_back(part.last_dim);
  return shape;
}

Shard shard_of_slice(const StoredTensor& tensor, const Slice& slice, int member,
                     const Stacking& stacking, bool buffer_transposed) {
  // A buffer of squeezed parts has one for each member.
  const std::vector<int> order =
      tensor.part.squeezed ? std::vector{slice.axis} : tensor.dims(buffer_transposed);
  const Index last_dim = tensor.part.last_dim;
  Shard shard;
  if (stacking.stacked) shard.buffer_shape.push_back(stacking.count);
  for (const int dim : order) shard.buffer_shape.push_back(slice.shape[dim]);
  if (last_dim > 0) shard.buffer_shape.push_back(last_dim);
  shard.buffer_elements = volume(shard.buffer_shape);
  if (shard.buffer_elements == 0 || volume(slice.shape) == 0) return shard;

  const std::vector<Index> pitches = row_major_strides(shard.buffer_shape);
  std::vector<Index> strides(slice.shape.size());
  for (std::size_t d = 0; d < order.size(); ++d) {
    strides[order[d]] = pitches[d + (stacking.stacked ? 1 : 0)];
  }
  const Index per_expert = shard.buffer_elements / stacking.count;
  const Experts& experts = stacking.experts;
  const Index together = experts.step == 1 ? experts.count : 1;
  const std::vector<int> dims = tensor.dims(tensor.transposed());
  for (Index e = 0; e < (tensor.form.stacked ? experts.count : 1);
       e += std::max<Index>(together, 1)) {
    for (const Band& band : slice.bands[member]) {
      Tile tile{.offset = (stacking.at + e) * per_expert + band.at * strides[slice.axis]};
      const auto add_dim = [&](Range range, Index stride) {
        tile.box.push_back(range);
        tile.strides.push_back(stride);
      };
      const Index expert = experts.first + e * experts.step;
      if (tensor.form.stacked) add_dim({expert, expert + together}, per_expert);
      for (const int dim : dims) {
        const bool along = dim == slice.axis;
        add_dim(along ? band.rows : slice.box[dim], strides[dim] * (along ? band.step : 1));
      }
      if (last_dim > 0) add_dim({0, last_dim}, 1);
      shard.tiles.push_back(std::move(tile));
    }
  }
  if (!slice.padding.empty() && !stacking.stacked && order.front() == slice.axis) {
    shard.padding = {{slice.padding.begin * pitches[0], slice.padding.end * pitches[0]}};
  }
  return shard;
}

Shard flat_part(const Shard& whole, Part part, bool padded) {
  const Index size = ceil_div(whole.buffer_elements, part.parts);
  const Range window{part.index * size, (part.index + 1) * size};
  Shard shard{.buffer_elements = size, .buffer_shape = {size}};
  for (const Tile& tile : whole.tiles) {
    const Index elements = volume(tile.box);
    const Range own =
        intersect({window.begin - tile.offset, window.end - tile.offset}, {0, elements});
    const Shape shape = extents(tile.box);
    const std::vector<Index> dense = row_major_strides(shape);
    for (std::size_t d = 0; d < shape.size(); ++d) {
      if (shape[d] == 1 || tile.strides[d] == dense[d]) continue;
      throw InputError("zero3 needs each tensor of a parameter in one piece");
    }
    if (own.empty()) continue;
    for (const Box& box : slice_row_major(tile.box, own)) {
      shard.tiles.push_back(tile.narrow(box));
      shard.tiles.back().offset -= window.begin;
    }
  }
  if (padded && window.end > whole.buffer_elements) {
    shard.padding = {{std::max<Index>(whole.buffer_elements - window.begin, 0), size}};
  }
  return shard;
}

LayoutPtr packed_part_layout(const StoredTensor& tensor, const Layout& layout) {
  const Form& form = tensor.form;
  if (layout.reduction().contributors > 1) throw SplitBlock("every rank would hold only a term");
  std::vector<Shard> shards;
  for (const Shard& own : layout.shards()) {
    Shard& shard = shards.emplace_back(Shard{.ranks = own.ranks});
    std::set<Box> seen;
    for (const Tile& tile : own.tiles) {
      Box matrix(tile.box.end() - 2, tile.box.end());
      if (form.transposed) std::swap(matrix[0], matrix[1]);
      Box box(tile.box.begin(), tile.box.end() - 2);
      try {
        for (const int dim : tensor.dims(tensor.transposed())) {
          box.push_back(
              blocks_of(matrix[dim], form.shape[dim], block_along(tensor.part, dim), dim));
        }
      } catch (const SplitBlock& split) {
        throw SplitBlock(fmt::format("rank {} {}", own.ranks.front(), split.what()));
      }
      if (tensor.part.last_dim > 0) box.push_back({0, tensor.part.last_dim});
      if (!seen.insert(box).second) continue;
      shard.tiles.push_back({box, shard.buffer_elements, row_major_strides(extents(box))});
      shard.buffer_elements += volume(box);
    }
    shard.buffer_shape =
        shard.tiles.size() == 1 ? extents(shard.tiles[0].box) : Shape{shard.buffer_elements};
  }
  return std::make_shared<const Layout>(tensor.shape(), std::move(shards));
}

LayoutPtr LayoutPool::of_shards(const Shape& shape, std::vector<Shard> shards) {
  std::vector<Index> key{0};
  append_to_key(key, shape);
  std::map<std::vector<Index>, std::size_t> places;
  std::vector<Shard> distinct;
  for (Shard& shard : shards) {
    const auto [place, fresh] = places.try_emplace(key_of_shard(shard), distinct.size());
    if (fresh) {
      append_to_key(key, place->first);
      distinct.push_back(std::move(shard));
    } else {
      std::vector<Rank>& ranks = distinct[place->second].ranks;
      ranks.insert(ranks.end(), shard.ranks.begin(), shard.ranks.end());
    }
  }
  key.push_back(-1);
  for (Shard& shard : distinct) {
    std::ranges::sort(shard.ranks);
    append_to_key(key, shard.ranks);
  }
  LayoutPtr& layout = entry(std::move(key));
  if (!layout) layout = Layout::partial(shape, std::move(distinct));
  return layout;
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
  LayoutPtr& layout = entry(std::move(key));
  if (!layout) layout = mesh_layout(shape, mesh);
  return layout;
}

LayoutPtr& LayoutPool::entry(std::vector<Index> key) {
  const auto [found, fresh] = layouts_.try_emplace(std::move(key));
  if (fresh) size_ += std::ssize(found->first);
  if (size_ > max_pool_numbers) {
    throw InputError(fmt::format(
        "the model has too many different layouts on this side ({} so far); plan for fewer GPUs",
        layouts_.size()));
  }
  return found->second;
}

}  // namespace restitch::framework
