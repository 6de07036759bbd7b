#include "restitch/layout/shrink_layouts.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace restitch {
namespace {

/// Shrinks the dims alike. The shortest go first, and the others make up for them.
Shape smaller_shape(Shape shape, double factor) {
  std::vector<std::size_t> dims(shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  std::ranges::stable_sort(dims, {}, [&](std::size_t dim) { return shape[dim]; });
  for (std::size_t done = 0; done < dims.size() && shape[dims[done]] > 0; ++done) {
    const auto size = static_cast<double>(shape[dims[done]]);
    const double share = std::pow(factor, 1 / static_cast<double>(dims.size() - done));
    const double smaller = std::clamp(std::round(size * share), 1.0, size);
    factor *= size / smaller;
    shape[dims[done]] = static_cast<Index>(smaller);
  }
  return shape;
}

/// Cuts keep their order, so what the source covered it still covers.
LayoutPtr smaller_layout(const Layout& layout, double factor) {
  const Shape shape = smaller_shape(layout.shape(), factor);
  std::vector<Shard> shards;
  for (const Shard& full : layout.shards()) {
    Shard& shard = shards.emplace_back(Shard{
        .ranks = full.ranks, .buffer_suffix = full.buffer_suffix, .contributor = full.contributor});
    for (Tile tile : full.tiles) {
      for (std::size_t d = 0; d < shape.size(); ++d) {
        for (Index* cut : {&tile.box[d].begin, &tile.box[d].end}) {
          *cut = std::llround(static_cast<double>(*cut) / static_cast<double>(layout.shape()[d]) *
                              static_cast<double>(shape[d]));
        }
      }
      if (volume(tile.box) == 0) continue;
      std::vector<std::size_t> dims(shape.size());
      std::iota(dims.begin(), dims.end(), 0);
      std::ranges::stable_sort(dims, {}, [&](std::size_t dim) { return tile.strides[dim]; });
      Index stride = 1;
      for (const std::size_t dim : dims)
        tile.strides[dim] = std::exchange(stride, stride * tile.box[dim].size());
      tile.offset = std::exchange(shard.buffer_elements, shard.buffer_elements + stride);
      shard.tiles.push_back(std::move(tile));
    }
  }
  if (layout.reduction() == Reduction{}) return Layout::partial(shape, std::move(shards));
  return std::make_shared<Layout>(shape, std::move(shards), layout.reduction());
}

}  // namespace

Workload shrink_layouts(const Workload& workload, double factor) {
  Workload small = workload;
  small.quantizations.clear();
  small.collective.reset();
  small.waves = 1;
  std::map<const Layout*, LayoutPtr> layouts;
  for (std::size_t t = 0; t < small.tensors.size(); ++t) {
    small.tensors[t].wave = 0;
    for (Holding* holding : {&small.tensors[t].source, &small.tensors[t].target}) {
      LayoutPtr& layout = layouts[holding->layout.get()];
      if (!layout) layout = smaller_layout(*holding->layout, factor);
      *holding = {layout, holding->dtype, fmt::format("{}:{}", t, holding->buffer_prefix)};
    }
  }
  return small;
}

}  // namespace restitch
