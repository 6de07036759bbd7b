// Every check is exact: none goes by volume alone. Work is done once for each distinct layout, and
// once for each distinct way to fill a buffer.

#include <fmt/format.h>

#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "restitch/problem/problem.hpp"
#include "restitch/tensor/buffer.hpp"
#include "restitch/tensor/partition.hpp"

namespace restitch {
namespace {

/// What one rank stores of a tensor in one buffer.
struct Stored {
  const Tensor* tensor;
  const Shard* shard;
  Side side;

  [[nodiscard]] std::string name(const Tile& tile) const {
    return fmt::format("{} of tensor '{}'", to_string(tile.box), tensor->name);
  }
  [[noreturn]] void fail(Rank rank, const std::string& fault) const {
    throw LayoutError(side, rank,
                      fmt::format("buffer '{}{}': {}", tensor->on(side).buffer_prefix,
                                  shard->buffer_suffix, fault));
  }
  [[noreturn]] void fail(const std::string& fault) const { fail(shard->ranks.front(), fault); }
};

/// From the tile's first address to past its last.
Range address_hull(const Tile& tile) {
  Range hull{tile.offset, tile.offset + 1};
  for (std::size_t d = 0; d < tile.box.size(); ++d)
    hull.end += (tile.box[d].size() - 1) * tile.strides[d];
  return hull;
}

bool lies_in_buffer(const Tile& tile, Index elements) {
  if (tile.strides.size() != tile.box.size() || tile.offset < 0) return false;
  Index room = elements - 1 - tile.offset;
  for (std::size_t d = 0; d < tile.box.size() && room >= 0; ++d) {
    const Index steps = tile.box[d].size() - 1;
    if (steps == 0) continue;
    if (tile.strides[d] < 0 || tile.strides[d] > room / steps) return false;
    room -= steps * tile.strides[d];
  }
  return room >= 0;
}

void check_bounds(const Tensor& tensor, Side side) {
  const Layout& layout = *tensor.on(side).layout;
  const Box whole = whole_box(layout.shape());
  for (const Shard& shard : layout.shards()) {
    if (shard.ranks.empty())
      throw InputError(fmt::format("a shard of tensor '{}' is on no rank", tensor.name));
    const Stored stored{&tensor, &shard, side};
    const Index elements = shard.buffer_elements;
    if (!shard.buffer_shape.empty() && volume(shard.buffer_shape) != elements)
      stored.fail(fmt::format("its shape does not have its {} elements", elements));
    for (const Tile& tile : shard.tiles) {
      if (!contains(whole, tile.box)) {
        stored.fail(fmt::format("{} lies outside that tensor, whose shape is [{}]",
                                stored.name(tile), fmt::join(layout.shape(), ", ")));
      }
      if (!lies_in_buffer(tile, elements))
        stored.fail(fmt::format("{} lies outside its {} elements", stored.name(tile), elements));
    }
    for (const Range padding : shard.padding) {
      if (!Range{0, elements}.contains(padding))
        stored.fail(fmt::format("its padding lies outside its {} elements", elements));
    }
  }
}

/// Every cell has every term of a Partial, and a rank has one term only.
void check_terms(const Tensor& tensor, Side side) {
  const Layout& layout = *tensor.on(side).layout;
  const int terms = layout.reduction().contributors;
  if (terms < 1 || layout.reduction().divisor < 1 || (terms > 1 && side == Side::target))
    throw InputError(fmt::format("tensor '{}' has a reduction that cannot be", tensor.name));
  for (const Shard& shard : layout.shards()) {
    const auto has_other_term = [&](Rank rank) {
      return layout.shard_of(rank)->contributor != shard.contributor;
    };
    if (shard.contributor < 0 || shard.contributor >= terms ||
        (layout.may_repeat() && std::ranges::any_of(shard.ranks, has_other_term)))
      Stored{&tensor, &shard, side}.fail(fmt::format("it must hold one of the {} terms", terms));
  }
  for (std::size_t c = 0; terms > 1 && c < layout.cells().size(); ++c) {
    std::set<int> held;
    for (const Layout::TileRef tile : layout.cells()[c].tiles)
      held.insert(layout.shards()[tile.shard].contributor);
    if (std::ssize(held) == terms) continue;
    throw InputError(fmt::format("no source holds one of the {} terms of {} of tensor '{}'", terms,
                                 to_string(layout.cells()[c].box), tensor.name));
  }
}

void check_supply(const Tensor& tensor) {
  const Layout& source = *tensor.source.layout;
  const Layout& target = *tensor.target.layout;
  const auto fail_for = [&](std::size_t cell, const Box& box, const std::string& cause) {
    const Shard& shard = target.shards()[target.cells()[cell].tiles.front().shard];
    Stored{&tensor, &shard, Side::target}.fail(
        fmt::format("it needs {} of tensor '{}', {}", to_string(box), tensor.name, cause));
  };
  if (source.shape() != target.shape()) {
    const std::string shapes =
        fmt::format("whose shape is [{}] here but [{}] in the source",
                    fmt::join(target.shape(), ", "), fmt::join(source.shape(), ", "));
    if (!target.cells().empty()) fail_for(0, target.cells().front().box, shapes);
    throw InputError(fmt::format("the target lists tensor '{}', {}", tensor.name, shapes));
  }
  if (source.covers_tensor()) return;
  std::vector<Box> boxes;  // the target's, then the source's
  for (const Layout* layout : {&target, &source}) {
    for (const Layout::Cell& cell : layout->cells()) boxes.push_back(cell.box);
  }
  partition(boxes, [&](const Box& part, std::span<const int> ids) {
    if (ids.back() < std::ssize(target.cells()))
      fail_for(ids.back(), part, "which no source holds");
    return true;
  });
}

/// Whether each stride is past all that the smaller ones reach, so that no address comes twice.
bool has_nested_strides(const Tile& tile) {
  std::vector<std::pair<Index, Index>> dims;
  for (std::size_t d = 0; d < tile.box.size(); ++d) {
    if (tile.box[d].size() > 1) dims.emplace_back(tile.strides[d], tile.box[d].size());
  }
  std::ranges::sort(dims);
  Index reach = 0;
  for (const auto& [stride, size] : dims) {
    if (stride <= reach) return false;
    reach += stride * (size - 1);
  }
  return true;
}

/// `contents` is all that `rank` stores in one buffer.
void check_addresses(Rank rank, const std::vector<Stored>& contents) {
  const Stored& first = contents.front();
  std::vector<std::pair<Tile, const Stored*>> tiles;  // padding has no owner
  for (const Stored& stored : contents) {
    if (stored.shard->buffer_elements != first.shard->buffer_elements ||
        stored.tensor->count != first.tensor->count ||
        stored.tensor->on(first.side).dtype != first.tensor->on(first.side).dtype) {
      first.fail(rank, fmt::format("tensors '{}' and '{}' disagree on its size, copies or dtype",
                                   first.tensor->name, stored.tensor->name));
    }
    for (const Tile& tile : stored.shard->tiles) tiles.emplace_back(tile, &stored);
    for (const Range padding : stored.shard->padding) {
      if (!padding.empty()) tiles.emplace_back(Tile{{padding}, padding.begin, {1}}, nullptr);
    }
  }
  std::ranges::stable_sort(tiles, {}, [](const auto& entry) { return entry.first.offset; });
  Index reached = 0;
  const bool apart = std::ranges::all_of(tiles, [&](const auto& entry) {
    const Range hull = address_hull(entry.first);
    return std::exchange(reached, hull.end) <= hull.begin && has_nested_strides(entry.first);
  });
  if (apart) return;

  const Shape shape = buffer_shape_of(*first.shard);
  std::vector<BufferPiece> pieces;
  std::vector<int> tile_of;  // by piece
  for (int t = 0; t < std::ssize(tiles); ++t) {
    append_pieces(tiles[t].first, shape, pieces);
    tile_of.resize(pieces.size(), t);
  }
  std::vector<Box> boxes;
  boxes.reserve(pieces.size());
  for (const BufferPiece& piece : pieces) boxes.push_back(piece.buffer_box());
  const auto overlap = find_overlap(boxes);
  if (!overlap) return;
  const auto name = [&](int piece) {
    const auto& [tile, owner] = tiles[tile_of[piece]];
    return owner != nullptr ? owner->name(tile) : "padding";
  };
  first.fail(rank,
             fmt::format("two pieces lie at one address: {} and {} overlap in {} of the buffer",
                         name(overlap->first), name(overlap->second),
                         to_string(intersect(boxes[overlap->first], boxes[overlap->second]))));
}

/// A tensor's shards that have one suffix, and so one buffer name.
struct Filler {
  const Tensor* tensor;
  const std::string* suffix;
};

void check_buffer(const std::vector<Filler>& fillers, Side side) {
  std::map<Rank, std::vector<Stored>> by_rank;
  for (const Filler& filler : fillers) {
    for (const Shard& shard : filler.tensor->on(side).layout->shards()) {
      if (shard.buffer_suffix != *filler.suffix || shard.tiles.size() + shard.padding.size() == 0)
        continue;
      for (const Rank rank : shard.ranks) by_rank[rank].push_back({filler.tensor, &shard, side});
    }
  }
  std::set<std::vector<const Shard*>> checked;  // replicas have the same
  for (const auto& [rank, contents] : by_rank) {
    std::vector<const Shard*> shards;
    shards.reserve(contents.size());
    for (const Stored& stored : contents) shards.push_back(stored.shard);
    if (checked.insert(std::move(shards)).second) check_addresses(rank, contents);
  }
}

void check_buffers(const Workload& workload, Side side) {
  std::map<const Layout*, std::set<std::string>> suffixes;
  std::unordered_map<std::string, std::size_t> numbers;
  std::vector<std::vector<Filler>> buffers;
  for (int t = 0; t < std::ssize(workload.tensors); ++t) {
    if (side == Side::source && workload.repeats_source(t)) continue;
    const Holding& holding = workload.tensors[t].on(side);
    const auto [known, is_new] = suffixes.try_emplace(holding.layout.get());
    for (std::size_t s = 0; is_new && s < holding.layout->shards().size(); ++s)
      known->second.insert(holding.layout->shards()[s].buffer_suffix);
    for (const std::string& suffix : known->second) {
      const std::string name = holding.buffer_prefix + suffix;
      const std::size_t number =  // a buffer with no name is the tensor's own
          name.empty() ? buffers.size() : numbers.try_emplace(name, buffers.size()).first->second;
      if (number == buffers.size()) buffers.emplace_back();
      buffers[number].push_back({&workload.tensors[t], &suffix});
    }
  }
  std::set<std::vector<std::tuple<const std::string*, DType, Index>>> checked;
  for (const std::vector<Filler>& fillers : buffers) {
    std::vector<std::tuple<const std::string*, DType, Index>> kind;
    kind.reserve(fillers.size());
    for (const Filler& filler : fillers)
      kind.emplace_back(filler.suffix, filler.tensor->on(side).dtype, filler.tensor->count);
    if (checked.insert(std::move(kind)).second) check_buffer(fillers, side);
  }
}

}  // namespace

void check_layouts(const Workload& workload) {
  for (const Side side : {Side::source, Side::target}) {
    std::set<const Layout*> seen;
    for (const Tensor& tensor : workload.tensors) {
      if (!seen.insert(tensor.on(side).layout.get()).second) continue;
      check_bounds(tensor, side);
      check_terms(tensor, side);
    }
    check_buffers(workload, side);
  }
  std::set<std::pair<const Layout*, const Layout*>> pairs;
  for (const Tensor& tensor : workload.tensors) {
    if (pairs.emplace(tensor.source.layout.get(), tensor.target.layout.get()).second)
      check_supply(tensor);
  }
}

}  // namespace restitch
