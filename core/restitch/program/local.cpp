#include "restitch/program/local.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "restitch/base/error.hpp"
#include "restitch/demand/locate.hpp"

namespace restitch::program {
namespace {

Side side_of(const Place& place) {
  return place.space == Space::source ? Side::source : Side::target;
}

View view_of_tile(const Resolver& r, const Storage& storage, const Shard& shard, Rank rank,
                  Index copy, const Tile& tile) {
  return {r.buffers.find(storage, shard, rank) + static_cast<int>(copy), storage.dtype, tile.offset,
          tile.strides};
}

/// Everywhere that a place has an extent. `first` is where the operation's range begins.
std::vector<View> views_of(const Resolver& r, const Place& place, Index first,
                           const Extent& extent) {
  if (place.space == Space::scratch) {
    return {{r.buffers.scratch(place.rank), place.dtype,
             place.offset / size_of(place.dtype) + extent.position - first,
             row_major_strides(extents(extent.box))}};
  }
  std::vector<View> views;
  const Storage& storage = r.storages.of(extent.tensor, side_of(place));
  for (const auto& [shard, tile] :
       locate_all(r.job.workload(), extent, side_of(place), place.rank)) {
    views.push_back(view_of_tile(r, storage, *shard, place.rank, extent.copy, tile));
  }
  return views;
}

void compile_move(const Resolver& r, const Operation& op, Move::Kind kind, Kernel& kernel) {
  const Place& place = op.to.front();
  const Reduction& reduction = r.job.demand.format_at(op.range.begin).reduction;
  const auto add = [&](Shape shape, View from, View to) {
    kernel.moves.push_back(
        {kind, std::move(shape), std::move(from), std::move(to), reduction.op, reduction.divisor});
  };
  if (op.from.space == Space::scratch && place.space == Space::scratch) {
    return add({op.range.size()}, r.run_of(op.from, op.range), r.run_of(place, op.range));
  }
  for (const Extent& extent : extents_of(r.job.demand, op.range)) {
    const std::vector<View> from = views_of(r, op.from, op.range.begin, extent);
    for (View& to : views_of(r, place, op.range.begin, extent)) {
      add(extents(extent.box), from.at(0), std::move(to));
    }
  }
}

void compile_zero_fill(const Resolver& r, Rank rank, Kernel& kernel) {
  for (const Storage& storage : r.storages.all()) {
    if (storage.side != Side::target) continue;
    for (const Shard* shard : storage.holding->layout->shards_of(rank)) {
      for (const Range padding : shard->padding) {
        for (Index copy = 0; copy < r.job.workload().tensors[storage.tensor].count; ++copy) {
          const View view = view_of_tile(r, storage, *shard, rank, copy, {{}, padding.begin, {1}});
          kernel.moves.push_back({Move::Kind::zero, {padding.size()}, view, view});
        }
      }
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
std::pair<const Shard*, Tile> scales_of(const Tensor& tensor, const Quantization& q, Rank rank,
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
  for (const Shard* shard : q.scales.layout->shards_of(rank)) {
    for (const Tile& tile : shard->tiles) {
      if (missing == 0 && contains(tile.box, blocks)) return {shard, tile.narrow(blocks)};
    }
  }
  throw InputError(fmt::format("rank {} cannot quantise {} {}: it lacks part of a {} x {} block",
                               rank, tensor.name, to_string(box), q.block, q.block));
}

void quantize_shard(const Resolver& r, std::size_t index, const Shard& shard, Rank rank,
                    Kernel& kernel) {
  const Quantization& q = r.job.workload().quantizations[index];
  const Tensor& tensor = r.job.workload().tensors[q.tensor];
  const Storages::Quantized stored = r.storages.of_quantization(index);
  for (const std::vector<Tile>& group : block_groups(shard, tensor.shape()[0], q.block)) {
    const auto [scales_shard, scales] = scales_of(tensor, q, rank, group);
    const auto parts = static_cast<int>(group.size());
    for (Index copy = 0; copy < tensor.count; ++copy) {
      for (int part = 0; part < parts; ++part) {
        const Tile& tile = group[part];
        kernel.quantizes.push_back(
            {extents(tile.box), view_of_tile(r, stored.values, shard, rank, copy, tile),
             view_of_tile(r, stored.codes, shard, rank, copy, tile),
             view_of_tile(r, stored.scales, *scales_shard, rank, copy, scales), q.block, part,
             parts});
      }
    }
  }
}

void compile_quantize(const Resolver& r, Rank rank, Side side, Kernel& kernel) {
  const Workload& workload = r.job.workload();
  for (std::size_t index = 0; index < workload.quantizations.size(); ++index) {
    const Quantization& q = workload.quantizations[index];
    if (q.side != side) continue;
    for (const Shard* shard : workload.tensors[q.tensor].on(side).layout->shards_of(rank)) {
      quantize_shard(r, index, *shard, rank, kernel);
    }
  }
}

}  // namespace

View Resolver::run_of(const Place& place, Range range) const {
  if (place.space == Space::scratch) {
    return {buffers.scratch(place.rank), place.dtype, place.offset / size_of(place.dtype), {1}};
  }
  const Extent first = extents_of(job.demand, {range.begin, range.begin + 1}).front();
  View view = views_of(*this, place, range.begin, first).at(0);
  view.strides = {1};
  return view;
}

void Resolver::compile(const Operation& operation, Kernel& kernel) const {
  switch (operation.kind) {
    case OpKind::copy:
      return compile_move(*this, operation, Move::Kind::copy, kernel);
    case OpKind::reduce:
      return compile_move(*this, operation, Move::Kind::reduce, kernel);
    case OpKind::divide:
      return compile_move(*this, operation, Move::Kind::divide, kernel);
    case OpKind::zero_fill:
      return compile_zero_fill(*this, operation.from.rank, kernel);
    case OpKind::quantize:
      return compile_quantize(*this, operation.from.rank, side_of(operation.from), kernel);
    default:
      throw CheckFailed(to_string(operation) + " is on a lane that cannot communicate");
  }
}

}  // namespace restitch::program
