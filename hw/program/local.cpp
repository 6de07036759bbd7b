#include "hw/program/local.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "restitch/base/error.hpp"
#include "restitch/demand/locate.hpp"

namespace restitch::hw {
namespace {

/// A box in the arena, with steps in bytes.
struct View {
  Address start = 0;
  std::vector<Index> steps;
};

View view_of_tile(const Arena& arena, const Storage& storage, Rank rank, Index copy, Tile tile) {
  const Arena::Buffer& buffer = arena.buffer(storage, rank);
  const Index bytes = size_of(storage.dtype);
  for (Index& stride : tile.strides) stride *= bytes;
  return {buffer.start + copy * buffer.copy_step + tile.offset * bytes, std::move(tile.strides)};
}

Side side_of(const Place& place) {
  return place.space == Space::source ? Side::source : Side::target;
}

/// `first` is the position at which the operation's range begins.
View view_of(const Resolver& r, const Place& place, Index first, const Extent& extent) {
  if (place.space != Space::scratch) {
    return view_of_tile(r.arena, r.storages.of(extent.tensor, side_of(place)), place.rank,
                        extent.copy, locate(r.job.workload(), extent, side_of(place), place.rank));
  }
  const Index bytes = size_of(place.dtype);
  std::vector<Index> steps = row_major_strides(extents(extent.box));
  for (Index& step : steps) step *= bytes;
  return {r.arena.scratch(place.rank) + place.offset + (extent.position - first) * bytes, steps};
}

void compile_move(const Resolver& r, const Operation& op, Effect::Kind kind, Kernel& kernel) {
  const Place& place = op.to.front();
  const Reduction& reduction = r.job.demand.format_at(op.range.begin).reduction;
  const Effect effect{kind, op.from.dtype, place.dtype, reduction.op, reduction.divisor};
  if (op.from.space == Space::scratch && place.space == Space::scratch) {
    kernel.add(effect, {r.address_of(op.from, op.range), r.address_of(place, op.range)},
               {{op.range.size(), {size_of(effect.from), size_of(effect.to)}}});
    return;
  }
  for (const Extent& extent : extents_of(r.job.demand, op.range)) {
    const View from = view_of(r, op.from, op.range.begin, extent);
    const View to = view_of(r, place, op.range.begin, extent);
    std::vector<Axis> axes;
    axes.reserve(extent.box.size());
    for (std::size_t dim = 0; dim < extent.box.size(); ++dim) {
      axes.push_back({extent.box[dim].size(), {from.steps[dim], to.steps[dim]}});
    }
    kernel.add(effect, {from.start, to.start}, axes);
  }
}

void compile_zero_fill(const Resolver& r, Rank rank, Kernel& kernel) {
  for (const Storage& storage : r.storages.all()) {
    const Shard* shard = storage.holding->layout->shard_of(rank);
    if (storage.side != Side::target || shard == nullptr) continue;
    const Index bytes = size_of(storage.dtype);
    for (const Range padding : shard->padding) {
      const Arena::Buffer& buffer = r.arena.buffer(storage, rank);
      const Address start = buffer.start + padding.begin * bytes;
      kernel.add({.kind = Effect::Kind::set}, {start, start},
                 {{buffer.copies, {buffer.copy_step, buffer.copy_step}},
                  {padding.size() * bytes, {1, 1}}});
    }
  }
}

/// The shard's matrices in groups: one of whole blocks, or all that share one row of blocks, as
/// heads shorter than a block do when they are stored apart.
std::vector<std::vector<Tile>> block_groups(const Shard& shard, Index all_rows, Index block) {
  std::vector<std::vector<Tile>> groups;
  std::map<std::pair<Index, Range>, std::vector<Tile>> shared;  // by row of blocks, and columns
  for (const Tile& tile : shard.tiles) {
    const auto [begin, end] = tile.box[0];
    const Index first = std::min(end, ceil_div(begin, block) * block);
    const Index last = std::max(first, end == all_rows ? end : end / block * block);
    const auto rows_of = [&](Range rows) { return tile.narrow({rows, tile.box[1]}); };
    if (first < last) groups.push_back({rows_of({first, last})});
    for (const Range rows : {Range{begin, first}, Range{last, end}}) {
      if (!rows.empty()) shared[{rows.begin / block, tile.box[1]}].push_back(rows_of(rows));
    }
  }
  for (auto& [key, parts] : shared) groups.push_back(std::move(parts));
  return groups;
}

/// Where the rank keeps the scales of a group.
Tile scales_of(const Tensor& tensor, const Quantization& q, Rank rank,
               const std::vector<Tile>& group) {
  const Box& box = group.front().box;
  Box blocks;
  Index missing = 1;
  for (const int dim : {0, 1}) {
    blocks.push_back({box[dim].begin / q.block, ceil_div(box[dim].end, q.block)});
    missing *=
        std::min(blocks[dim].end * q.block, tensor.shape()[dim]) - blocks[dim].begin * q.block;
  }
  for (const Tile& part : group) missing -= volume(part.box);
  if (const Shard* shard = q.scales.layout->shard_of(rank); missing == 0 && shard != nullptr) {
    for (const Tile& tile : shard->tiles) {
      if (contains(tile.box, blocks)) return tile.narrow(blocks);
    }
  }
  throw InputError(fmt::format("rank {} cannot quantise {} {}: it lacks part of a {} x {} block",
                               rank, tensor.name, to_string(box), q.block, q.block));
}

void compile_quantize(const Resolver& r, Rank rank, Side side, Kernel& kernel) {
  const Workload& workload = r.job.workload();
  const auto small = [](Index value) { return static_cast<std::uint32_t>(value); };
  for (std::size_t index = 0; index < workload.quantizations.size(); ++index) {
    const Quantization& q = workload.quantizations[index];
    const Tensor& tensor = workload.tensors[q.tensor];
    const Shard* shard = tensor.on(side).layout->shard_of(rank);
    if (q.side != side || shard == nullptr) continue;
    const Storages::Quantized stored = r.storages.of_quantization(index);
    for (const std::vector<Tile>& group : block_groups(*shard, tensor.shape()[0], q.block)) {
      const Tile scales = scales_of(tensor, q, rank, group);
      for (Index copy = 0; copy < tensor.count; ++copy) {
        const auto matrix = [&](const Storage& storage, const Tile& tile) {
          const View view = view_of_tile(r.arena, storage, rank, copy, tile);
          return Matrix{view.start, view.steps[0], view.steps[1], storage.dtype};
        };
        for (Index part = 0; part < std::ssize(group); ++part) {
          const Tile& tile = group[part];
          kernel.quantizes.push_back({matrix(stored.values, tile), matrix(stored.codes, tile),
                                      matrix(stored.scales, scales), small(tile.box[0].size()),
                                      small(tile.box[1].size()), small(q.block), small(part),
                                      small(std::ssize(group))});
        }
      }
    }
  }
}

}  // namespace

Address Resolver::address_of(const Place& place, Range range) const {
  if (place.space == Space::scratch) return arena.scratch(place.rank) + place.offset;
  const Extent first = extents_of(job.demand, {range.begin, range.begin + 1}).front();
  return view_of(*this, place, range.begin, first).start;
}

void Resolver::compile(const Operation& operation, Kernel& kernel) const {
  switch (operation.kind) {
    case OpKind::copy:
      return compile_move(*this, operation, Effect::Kind::copy, kernel);
    case OpKind::reduce:
      return compile_move(*this, operation, Effect::Kind::reduce, kernel);
    case OpKind::divide:
      return compile_move(*this, operation, Effect::Kind::divide, kernel);
    case OpKind::zero_fill:
      return compile_zero_fill(*this, operation.from.rank, kernel);
    case OpKind::quantize:
      return compile_quantize(*this, operation.from.rank, side_of(operation.from), kernel);
    default:
      throw CheckFailed(to_string(operation) + " is on a lane that cannot communicate");
  }
}

}  // namespace restitch::hw
