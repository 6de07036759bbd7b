#include "restitch/planner/collective/exchange.hpp"

#include <algorithm>
#include <ranges>

#include "restitch/planner/collective/group.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {

Exchange::Exchange(const Job& job, Index max_operations, int stride)
    : job_(job),
      op_(job.workload().collective ? job.workload().collective->op : CollectiveOp::all_gather),
      stride_(stride),
      builder_(job, max_operations),
      sums_(job.topology.gpus()),
      values_(job.topology.gpus()) {}

void Exchange::add(Spread spread, int start) {
  if (spread.moves.empty() && spread.scatter.empty()) return;
  std::ranges::stable_sort(spread.moves, {}, &Move::round);
  for (const Move& move : spread.moves) require_path(job_.topology, move.from, move.to);
  joint_ = op_ == CollectiveOp::all_reduce ? spread.joint : Range{};
  if (op_ != CollectiveOp::reduce_scatter) {
    for (const Block& block : spread.homes) home(block.owner, block.range);
  }
  if (reduces(op_)) {
    const int last = start + stride_ * (spread.moves.empty() ? 0 : spread.moves.back().round);
    for (const Move& move : std::views::reverse(spread.moves)) {
      fold(last - stride_ * move.round, move.to, move.from, move.range);
    }
    for (const Block& block : spread.origins) complete(last, block);
    for (const Move& move : spread.scatter) {
      if (move.from != move.to) pass(last - move.round, move.to, move.from, move.range);
    }
    if (op_ != CollectiveOp::all_reduce) return;
    start = last + stride_;
  }
  for (const Move& move : spread.scatter) {
    builder_.send(start + move.round, builder_.source(move.from, move.range),
                  home(move.to, move.range), move.range);
  }
  for (const Move& move : spread.moves) pass(start + move.round, move.from, move.to, move.range);
}

Schedule Exchange::finish(std::string method) && {
  // One more buffer lets the lanes drift apart, where memory is not capped.
  return std::move(*this).finish(std::move(method), job_.options().extra_memory ? 0 : 1);
}

Schedule Exchange::finish(std::string method, int idle_rounds) && {
  sums_ = values_ = {};
  return std::move(builder_).finish(std::move(method), idle_rounds);
}

std::vector<Exchange::Part> Exchange::cover(const Parts& parts, Range range) {
  std::vector<Part> found;
  for (auto next = parts.upper_bound(range.begin); !range.empty();
       range.begin = found.back().range.end) {
    if (next != parts.end() && next->second.range.begin <= range.begin) {
      found.push_back({intersect(range, next->second.range), next->second.slot});
      ++next;
    } else {
      const Index end = next == parts.end() ? range.end : next->second.range.begin;
      found.push_back({{range.begin, std::min(end, range.end)}});
    }
  }
  return found;
}

Slot Exchange::slot_of(const Part& part, Rank rank) {
  return part.slot ? *part.slot : builder_.source(rank, part.range);
}

/// Where a rank is to keep values that it does not have yet.
Slot Exchange::home(Rank rank, Range range) {
  Parts& values = values_[rank];
  if (const auto found = values.upper_bound(range.begin);
      found != values.end() && found->second.range.contains(range))
    return *found->second.slot;
  if (!joint_.empty()) range = joint_;
  const bool needed = std::ranges::any_of(job_.demand.streams_in(range), [&](const Stream& stream) {
    return job_.demand.needs(stream, rank);
  });
  const Slot slot = needed ? builder_.inbox(rank, range) : builder_.relay(rank, range);
  values[range.end] = {range, slot};
  return slot;
}

void Exchange::fold(int round, Rank from, Rank to, Range range) {
  const Slot arrived = builder_.partial(to, range);
  for (const Part& part : cover(sums_[from], range)) {
    builder_.send(round, slot_of(part, from), arrived, part.range);
  }
  for (const Part& part : cover(sums_[to], range)) {
    if (part.slot) {
      builder_.reduce(round, arrived, *part.slot, part.range);
    } else {
      builder_.reduce(round, builder_.source(to, part.range), arrived, part.range);
      sums_[to][part.range.end] = {part.range, arrived};
    }
  }
}

void Exchange::complete(int round, const Block& block) {
  if (block.range.empty()) return;
  const Slot destination = home(block.owner, block.range);
  // Dividing takes a slot of its own, since the sums lie in parts of larger ones.
  const bool divides = job_.demand.format_at(block.range.begin).reduction.divisor > 1;
  const Slot sum = divides ? builder_.partial(block.owner, block.range) : destination;
  for (const Part& part : cover(sums_[block.owner], block.range)) {
    builder_.send(round, *part.slot, sum, part.range);
  }
  if (divides) builder_.send(round, builder_.complete(round, sum, false), destination, block.range);
}

void Exchange::pass(int round, Rank from, Rank to, Range range) {
  const Slot destination = home(to, range);
  for (const Part& part : cover(values_[from], range)) {
    builder_.send(round, slot_of(part, from), destination, part.range);
  }
}

}  // namespace restitch::collective
