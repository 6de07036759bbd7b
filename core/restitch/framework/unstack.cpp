#include <fmt/format.h>

#include <map>
#include <set>

#include "restitch/framework/sides.hpp"

namespace restitch::framework {
namespace {

/// For each index of the first dim, the layout of that slice, in the same buffers.
std::vector<LayoutPtr> slices_of_stack(const Layout& stack) {
  std::vector<std::vector<Shard>> shards(stack.shape().front());
  for (const Shard& shard : stack.shards()) {
    std::map<Index, std::vector<Tile>> tiles;
    for (const Tile& tile : shard.tiles) {
      for (Index expert = tile.box[0].begin; expert < tile.box[0].end; ++expert) {
        tiles[expert].push_back({Box(tile.box.begin() + 1, tile.box.end()),
                                 tile.offset + (expert - tile.box[0].begin) * tile.strides[0],
                                 std::vector(tile.strides.begin() + 1, tile.strides.end())});
      }
    }
    for (auto& [expert, own] : tiles) {
      shards[expert].push_back({shard.ranks,
                                std::move(own),
                                shard.buffer_elements,
                                shard.buffer_suffix,
                                {},
                                shard.contributor,
                                shard.buffer_shape});
    }
  }
  std::vector<LayoutPtr> slices;
  slices.reserve(shards.size());
  for (std::vector<Shard>& own : shards) {
    slices.push_back(
        Layout::partial(Shape(stack.shape().begin() + 1, stack.shape().end()), std::move(own)));
  }
  return slices;
}

void unstack(SideLayout& side, const std::set<std::string>& names) {
  std::map<LayoutPtr, std::vector<LayoutPtr>> slices;
  std::vector<HeldTensor> tensors;
  for (HeldTensor& tensor : side.tensors) {
    if (!names.contains(tensor.name)) {
      tensors.push_back(std::move(tensor));
      continue;
    }
    std::vector<LayoutPtr>& own = slices[tensor.holding.layout];
    if (own.empty()) own = slices_of_stack(*tensor.holding.layout);
    for (std::size_t expert = 0; expert < own.size(); ++expert) {
      HeldTensor& slice = tensors.emplace_back(tensor);
      slice.name += fmt::format(".{}", expert);
      slice.holding.layout = own[expert];
      if (slice.scaling) slice.scaling->scales += fmt::format(".{}", expert);
    }
  }
  side.tensors = std::move(tensors);
}

}  // namespace

void unstack_made_weights(SideLayout& source, SideLayout& target, Placing& placing) {
  std::map<std::string_view, const Shape*> wide;
  for (const HeldTensor& tensor : source.tensors) {
    const Layout& layout = *tensor.holding.layout;
    if (layout.shape().size() == 3 && size_of(tensor.holding.dtype) > 1 &&
        layout.reduction().contributors == 1) {
      wide[tensor.name] = &layout.shape();
    }
  }
  std::set<std::string> names;
  for (const HeldTensor& tensor : target.tensors) {
    const auto found = wide.find(tensor.name);
    if (tensor.scaling && found != wide.end() && *found->second == tensor.holding.layout->shape()) {
      names.insert({tensor.name, tensor.scaling->scales});
    }
  }
  if (names.empty()) return;
  placing.notes.push_back(fmt::format(
      "Stacked experts are quantised one by one, so each is a tensor of its own, such as {}.0.",
      *names.begin()));
  unstack(source, names);
  unstack(target, names);
}

}  // namespace restitch::framework
