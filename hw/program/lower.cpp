// Both ends of every message come from the one schedule and get the same (round, lane, phase), so
// all devices issue their work in one global order.
#include <algorithm>
#include <map>
#include <span>

#include "hw/program/library.hpp"
#include "hw/program/local.hpp"
#include "hw/program/program.hpp"
#include "restitch/base/error.hpp"

namespace restitch::hw {
namespace {

/// A chain of h hops in s slices takes (s + h - 1) / s times as long as one hop.
constexpr Index slices_per_relay = 32;
constexpr Index max_slices = 256;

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
class LocalPhases {
 public:
  int place(const Operation& op) {
    const bool whole_rank = op.kind == OpKind::zero_fill || op.kind == OpKind::quantize;
    const Range everything{0, 3 * space_size};
    const Range read = whole_rank ? everything : touched(op.from, op.range);
    const Range written = whole_rank ? everything : touched(op.to.front(), op.range);
    if (writes_.overlaps(read) || writes_.overlaps(written) || reads_.overlaps(written)) {
      ++phase_;
      reads_ = writes_ = {};
    }
    reads_.add(read);
    writes_.add(written);
    return phase_;
  }

 private:
  static constexpr Index space_size = Index{1} << 56;

  /// The three spaces on one axis: positions in the source and target, bytes in scratch.
  static Range touched(const Place& place, Range range) {
    const Index base = static_cast<Index>(place.space) * space_size;
    if (place.space != Space::scratch) return {base + range.begin, base + range.end};
    return {base + place.offset, base + place.offset + range.size() * size_of(place.dtype)};
  }

  int phase_ = 0;
  RangeSet reads_, writes_;
};

class Lowering {
 public:
  Lowering(const Plan& plan, const std::vector<Seat>& seats, int process, Index slice_bytes)
      : plan_(plan),
        operations_(plan.schedule.operations),
        process_(process),
        slice_bytes_(slice_bytes),
        out_{.storages = Storages(plan.job->workload())},
        device_of_(plan.job->topology.gpus(), -1) {
    const std::vector<Index> scratch = scratch_bytes(plan.schedule, plan.job->topology.gpus());
    for (const Seat& seat : seats) {
      for (const Rank rank : seat.ranks) device_of_[rank] = static_cast<int>(out_.programs.size());
      out_.arenas.emplace_back(plan.job->workload(), out_.storages, seat.ranks, scratch);
      out_.programs.push_back({.seat = seat, .arena_bytes = out_.arenas.back().bytes()});
    }
  }

  Lowered run() && {
    for (int first = 0, last = 0; first < std::ssize(operations_); first = last) {
      const Operation& head = operations_[first];
      while (last < std::ssize(operations_) && operations_[last].round == head.round &&
             operations_[last].lane == head.lane) {
        ++last;
      }
      add_steps(first, last);
    }
    for (const Wait& wait : plan_.schedule.waits) add_wait(wait);
    return std::move(out_);
  }

 private:
  [[nodiscard]] Resolver resolver(Rank rank) const {
    return {*plan_.job, out_.storages, out_.arenas[device_of_[rank]]};
  }

  Stage& stage_for(int id, Rank rank, int phase) {
    Stage& stage = open_[{device_of_[rank], phase}];
    stage.lane = operations_[id].lane;
    stage.round = operations_[id].round;
    stage.phase = phase;
    if (stage.operations.empty() || stage.operations.back() != id) stage.operations.push_back(id);
    const auto at = std::ranges::lower_bound(stage.ranks, rank);
    if (at == stage.ranks.end() || *at != rank) stage.ranks.insert(at, rank);
    return stage;
  }

  /// Adds the operations of one round and lane.
  void add_steps(int first, int last) {
    // Where chains relay, the other messages are sliced too, or they would hold up a whole phase.
    Index relays = 0;
    for (int id = first; id < last; ++id) {
      if (operations_[id].kind != OpKind::broadcast) continue;
      relays = std::max<Index>(relays, std::ssize(operations_[id].to) - 1);
    }
    const Index slices = std::clamp<Index>(relays * slices_per_relay, 1, max_slices);
    std::map<Rank, LocalPhases> phases;
    for (int id = first; id < last; ++id) {
      const Operation& op = operations_[id];
      if (op.kind == OpKind::library) {
        add_library(id);
      } else if (is_communication(op.lane)) {
        add_chain(id, op, slices);
      } else {
        add_local(id, op, phases[op.from.rank].place(op));
      }
    }
    for (auto& [key, stage] : open_) out_.programs[key.first].stages.push_back(std::move(stage));
    open_.clear();
  }

  void add_local(int id, const Operation& op, int phase) {
    Stage& stage = stage_for(id, op.from.rank, phase);
    if (out_.programs[device_of_[op.from.rank]].seat.process != process_) return;
    resolver(op.from.rank).compile(op, stage.kernel);
  }

  /// Nothing in a group may depend on another call in it, so slice s makes hop h in phase s + h.
  void add_chain(int id, const Operation& op, Index most_slices) {
    const Index bytes = op.bytes();
    const Index slices = std::clamp<Index>(bytes / slice_bytes_, 1, most_slices);
    const Index slice = ceil_div(ceil_div(bytes, slices), 16) * 16;
    const auto address = [&](const Place& place) {
      return bytes == 0 ? 0 : resolver(place.rank).address_of(place, op.range);
    };
    Ends ends{.to = address(op.from)};
    for (int hop = 0; hop < std::ssize(op.to); ++hop) {
      const Rank from = hop == 0 ? op.from.rank : op.to[hop - 1].rank;
      const Rank to = op.to[hop].rank;
      ends = {ends.to, address(op.to[hop])};
      for (int part = 0; part == 0 || part * slice < bytes; ++part) {
        const Index at = part * slice;
        const Index size = std::min(slice, bytes - at);
        const int message = messages_++;
        stage_for(id, from, hop + part)
            .messages.push_back({true, device_of_[to], ends.from + at, size, message, id});
        stage_for(id, to, hop + part)
            .messages.push_back({false, device_of_[from], ends.to + at, size, message, id});
      }
    }
  }

  void add_library(int id) {
    const Collective& collective = *plan_.job->workload().collective;
    if (!has_nccl_function(collective.op)) {
      for (const Operation& transfer : library_transfers(*plan_.job)) add_chain(id, transfer, 1);
      return;
    }
    for (const Rank rank : collective.ranks) {
      stage_for(id, rank, 0).call = nccl_call(resolver(rank), rank);
    }
  }

  void add_wait(const Wait& wait) {
    std::vector<Stage>& stages = out_.programs[device_of_[wait.rank]].stages;
    const auto step = [&](int round, Lane lane) {
      const auto found = std::ranges::equal_range(
          stages, std::pair(round, lane), {},
          [](const Stage& stage) { return std::pair(stage.round, stage.lane); });
      if (found.empty()) throw CheckFailed("a wait names a step that has no operation");
      return found;
    };
    if (wait.lane == wait.on_lane) return;
    int& after = step(wait.round, wait.lane).front().after[static_cast<int>(wait.on_lane)];
    const auto last = step(wait.on_round, wait.on_lane).end() - 1;
    after = std::max(after, static_cast<int>(last - stages.begin()));
  }

  const Plan& plan_;
  const std::vector<Operation>& operations_;
  int process_;
  Index slice_bytes_;
  Lowered out_;
  std::vector<int> device_of_;                 // by rank
  std::map<std::pair<int, int>, Stage> open_;  // by device and phase
  int messages_ = 0;
};

}  // namespace

std::vector<Seat> seat_ranks(const std::vector<Rank>& ranks, const std::vector<int>& offered) {
  std::vector<Seat> seats;
  const Index processes = std::min(std::ssize(offered), std::ssize(ranks));
  for (int process = 0; process < processes; ++process) {
    const Range share = even_part({0, std::ssize(ranks)}, processes, process);
    const Index devices = std::min<Index>(offered[process], share.size());
    for (Index device = 0; device < devices; ++device) {
      const Range part = even_part(share, devices, device);
      seats.push_back({process, {ranks.begin() + part.begin, ranks.begin() + part.end}});
    }
  }
  return seats;
}

Lowered lower(const Plan& plan, const std::vector<Seat>& seats, int process, Index slice_bytes) {
  return Lowering(plan, seats, process, slice_bytes).run();
}

}  // namespace restitch::hw
