#include "restitch/program/lowering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"
#include "restitch/program/library.hpp"
#include "restitch/program/local.hpp"

namespace restitch::program {
namespace {

class RangeSet {
 public:
  [[nodiscard]] bool overlaps(Range range) const {
    const auto next = ends_.lower_bound(range.end);
    return next != ends_.begin() && std::prev(next)->second > range.begin;
  }

  void add(Range range) {
    while (overlaps(range)) {
      const auto last = std::prev(ends_.lower_bound(range.end));
      range = {std::min(range.begin, last->first), std::max(range.end, last->second)};
      ends_.erase(last);
    }
    ends_[range.begin] = range.end;
  }

 private:
  std::map<Index, Index> ends_;  // by begin
};

/// Lets a rank's consecutive local operations share a kernel until one depends on another.
class KernelCutter {
 public:
  /// The index of the kernel, within its step.
  int place(const Operation& op) {
    const bool whole_rank = op.kind == OpKind::zero_fill || op.kind == OpKind::quantize;
    const Range everything{0, 3 * space_size};
    const Range read = whole_rank ? everything : touched(op.from, op.range);
    const Range written = whole_rank ? everything : touched(op.to.front(), op.range);
    if (writes_.overlaps(read) || writes_.overlaps(written) || reads_.overlaps(written)) {
      ++kernel_;
      reads_ = writes_ = {};
    }
    reads_.add(read);
    writes_.add(written);
    return kernel_;
  }

 private:
  static constexpr Index space_size = Index{1} << 56;

  /// The three spaces on one axis: positions in the source and target, bytes in scratch.
  static Range touched(const Place& place, Range range) {
    const Index base = static_cast<Index>(place.space) * space_size;
    if (place.space != Space::scratch) return {base + range.begin, base + range.end};
    return {base + place.offset, base + place.offset + range.size() * size_of(place.dtype)};
  }

  int kernel_ = 0;
  RangeSet reads_, writes_;
};

template <class Item>
void sort_unique(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

/// Adds the ends of a transfer or signal that lie on `ranks`.
void add_ends(const Resolver& resolver, const std::vector<Rank>& ranks, const Operation& op,
              Message message, Step& step) {
  for (const bool sends : {true, false}) {
    const Place& own = sends ? op.from : op.to[0];
    if (std::ranges::find(ranks, own.rank) == ranks.end()) continue;
    message.sends = sends;
    message.rank = own.rank;
    message.peer = (sends ? op.to[0] : op.from).rank;
    message.bytes = op.bytes();
    if (message.bytes > 0) {
      const View view = resolver.run_of(own, op.range);
      message.buffer = view.buffer;
      message.offset = view.offset * size_of(view.dtype);
    }
    step.messages.push_back(message);
  }
}

}  // namespace

Lowering::Lowering(const Plan& plan, const Seating& seating)
    : plan_(plan),
      storages_(plan.job->workload()),
      groups_(*plan.job, plan.schedule, seating),
      scratch_(scratch_bytes(plan.schedule, plan.job->topology.gpus())),
      operations_(scratch_.size()),
      waits_(scratch_.size()) {
  if (plan.schedule.library && !has_nccl_function(plan.job->workload().collective->op)) {
    library_transfers_ = library_transfers(*plan.job);
    if (library_transfers_.empty()) return;
  }
  for (int id = 0; id < std::ssize(issued()); ++id) {
    operations_[issued()[id].from.rank].push_back(id);
    for (const Place& place : issued()[id].to) operations_[place.rank].push_back(id);
  }
  for (const Wait& wait : groups_.schedule().waits) waits_[wait.rank].push_back(wait);
}

BufferTable Lowering::buffers_of(const std::vector<Rank>& ranks) const {
  return {plan_.job->workload(), storages_, ranks, scratch_};
}

Program Lowering::program_of(const std::vector<Rank>& ranks, Kernels kernels) const {
  const std::vector<Rank>& of_job = plan_.job->workload().ranks;
  std::vector<int> ids;
  for (const Rank rank : ranks) {
    if (!std::ranges::binary_search(of_job, rank)) {
      throw InputError(fmt::format("rank {} is not part of the job, whose ranks are {}", rank,
                                   format_ranks(of_job)));
    }
    ids.insert(ids.end(), operations_[rank].begin(), operations_[rank].end());
  }
  sort_unique(ids);

  const BufferTable buffers = buffers_of(ranks);
  const Resolver resolver{*plan_.job, storages_, buffers};
  Program program{ranks, buffers.all()};
  std::vector<Step>& steps = program.steps;
  std::map<Rank, KernelCutter> cutters;
  for (const int id : ids) {
    const Operation& op = issued()[id];
    if (steps.empty() || steps.back().round != op.round || steps.back().lane != op.lane) {
      steps.push_back({op.lane, op.round});
      cutters.clear();
    }
    Step& step = steps.back();
    const int origin = plan_.schedule.library ? 0 : groups_.origin(id);
    step.operations.push_back(origin);
    if (op.kind == OpKind::library) {
      step.call = nccl_call(resolver, ranks.front());
    } else if (is_communication(op.lane)) {
      add_ends(resolver, ranks, op, {.id = id, .operation = origin}, step);
    } else if (kernels == Kernels::compiled) {
      const std::size_t index = cutters[op.from.rank].place(op);
      if (index == step.kernels.size()) step.kernels.emplace_back();
      resolver.compile(op, step.kernels.at(index));
    }
  }
  for (Step& step : steps) sort_unique(step.operations);
  add_waits(program);
  return program;
}

void Lowering::add_waits(Program& program) const {
  std::vector<Step>& steps = program.steps;
  std::array<int, lane_count> latest{none, none, none, none};
  for (int index = 0; index < std::ssize(steps); ++index) {
    const auto lane = static_cast<int>(steps[index].lane);
    steps[index].after[lane] = std::exchange(latest[lane], index);
  }
  const auto index_of = [&](int round, Lane lane) {
    const auto found =
        std::ranges::equal_range(steps, std::pair(round, lane), {},
                                 [](const Step& s) { return std::pair(s.round, s.lane); });
    if (found.empty()) throw CheckFailed("a wait names a step that has no operation");
    return static_cast<int>(found.begin() - steps.begin());
  };
  for (const Rank rank : program.ranks) {
    for (const Wait& wait : waits_[rank]) {
      int& after = steps[index_of(wait.round, wait.lane)].after[static_cast<int>(wait.on_lane)];
      after = std::max(after, index_of(wait.on_round, wait.on_lane));
    }
  }
}

Program lower(const Plan& plan, Rank rank) { return Lowering(plan).program_of({rank}); }

}  // namespace restitch::program
