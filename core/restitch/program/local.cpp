#include "restitch/program/local.hpp"

#include "restitch/base/error.hpp"
#include "restitch/demand/locate.hpp"
#include "restitch/program/quantizing.hpp"

namespace restitch::program {
namespace {

Side side_of(const Place& place) {
  return place.space == Space::source ? Side::source : Side::target;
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
    views.push_back(r.buffers.view(storage, *shard, place.rank, extent.copy, tile));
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
          const View view = r.buffers.view(storage, *shard, rank, copy, {{}, padding.begin, {1}});
          kernel.moves.push_back({Move::Kind::zero, {padding.size()}, view, view});
        }
      }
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
      return compile_quantize(*this, operation.from, kernel);
    default:
      throw CheckFailed(to_string(operation) + " is on a lane that cannot communicate");
  }
}

}  // namespace restitch::program
