#include "hw/program/local.hpp"

#include <fmt/core.h>

#include <algorithm>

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

/// Where the rank keeps the scales of a box of whole blocks.
Tile scales_of(const Tensor& tensor, const Quantization& q, Rank rank, const Box& box) {
  Box blocks = box;
  bool whole = box.size() >= 2;
  for (std::size_t dim = box.size() - 2; whole && dim < box.size(); ++dim) {
    whole = box[dim].begin % q.block == 0 &&
            (box[dim].end % q.block == 0 || box[dim].end == tensor.shape()[dim]);
    blocks[dim] = {box[dim].begin / q.block, ceil_div(box[dim].end, q.block)};
  }
  if (const Shard* shard = q.scales.layout->shard_of(rank); whole && shard != nullptr) {
    for (const Tile& tile : shard->tiles) {
      if (contains(tile.box, blocks)) return tile.narrow(blocks);
    }
  }
  throw InputError(fmt::format("rank {} cannot quantise {} {}: it is not whole {} x {} blocks",
                               rank, tensor.name, to_string(box), q.block, q.block));
}

void compile_quantize(const Resolver& r, Rank rank, Side side, Kernel& kernel) {
  const Workload& workload = r.job.workload();
  for (std::size_t index = 0; index < workload.quantizations.size(); ++index) {
    const Quantization& q = workload.quantizations[index];
    const Tensor& tensor = workload.tensors[q.tensor];
    const Shard* shard = tensor.on(side).layout->shard_of(rank);
    if (q.side != side || shard == nullptr) continue;
    const Storages::Quantized parts = r.storages.of_quantization(index);
    for (const Tile& tile : shard->tiles) {
      const Tile scales = scales_of(tensor, q, rank, tile.box);
      // One task for each matrix: each copy, and each index of the leading dims.
      const Shape sizes = extents(tile.box);
      Shape leading{tensor.count};
      leading.insert(leading.end(), sizes.begin(), sizes.end() - 2);
      for (Index matrix = 0; matrix < volume(leading); ++matrix) {
        const std::vector<Index> at = unravel(matrix, leading);
        const auto matrix_of = [&](const Storage& storage, const Tile& stored) {
          View view = view_of_tile(r.arena, storage, rank, at[0], stored);
          for (std::size_t d = 1; d < at.size(); ++d) view.start += at[d] * view.steps[d - 1];
          return Matrix{view.start, view.steps.end()[-2], view.steps.back(), storage.dtype};
        };
        kernel.quantizes.push_back(
            {matrix_of(parts.values, tile), matrix_of(parts.codes, tile),
             matrix_of(parts.scales, scales), static_cast<std::uint32_t>(sizes.end()[-2]),
             static_cast<std::uint32_t>(sizes.back()), static_cast<std::uint32_t>(q.block)});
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
