#include "restitch/schedule/assemble.hpp"

#include <array>
#include <map>
#include <queue>
#include <tuple>
#include <utility>

namespace restitch {
namespace {

/// For each lane of one rank, the last round in which something happened, or -1.
struct LaneRounds {
  std::array<int, lane_count> rounds{-1, -1, -1, -1};

  void note(const Operation& operation) {
    rounds[static_cast<int>(operation.lane)] = operation.round;
  }
  void merge(const LaneRounds& other) {
    for (int lane = 0; lane < lane_count; ++lane)
      rounds[lane] = std::max(rounds[lane], other.rounds[lane]);
  }
};

/// One rank's scratch, first fit.
class Arena {
 public:
  Index allocate(Index bytes) {
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      const auto [begin, end] = *gap;
      if (end - begin < bytes) continue;
      gaps_.erase(gap);
      if (begin + bytes < end) gaps_.emplace(begin + bytes, end);
      return begin;
    }
    return std::exchange(top_, top_ + bytes);
  }

  void release(Index begin, Index bytes) {
    Index end = begin + bytes;
    auto next = gaps_.lower_bound(begin);
    if (next != gaps_.end() && next->first == end) {
      end = next->second;
      next = gaps_.erase(next);
    }
    if (next != gaps_.begin() && std::prev(next)->second == begin) {
      begin = std::prev(next)->first;
      gaps_.erase(std::prev(next));
    }
    if (end == top_) {
      top_ = begin;
    } else {
      gaps_.emplace(begin, end);
    }
  }

 private:
  std::map<Index, Index> gaps_;
  Index top_ = 0;
};

class Assembler {
 public:
  Assembler(const std::vector<Builder::SlotInfo>& slots, int gpus, int idle_rounds)
      : slots_(slots), uses_(slots.size()), ranks_(gpus), idle_rounds_(idle_rounds) {}

  Schedule run(std::vector<Builder::Draft> drafts, const std::vector<int>& order) {
    for (const Builder::Draft& draft : drafts) {
      if (draft.from < 0) continue;
      const auto use = [&](int slot) {
        uses_[slot].last_round = std::max(uses_[slot].last_round, draft.operation.round);
      };
      use(draft.from);
      std::ranges::for_each(draft.to, use);
    }
    schedule_.operations.reserve(drafts.size());
    for (const int id : order) {
      Builder::Draft& draft = drafts[id];
      Operation& operation = draft.operation;
      release_before(operation.round - idle_rounds_);
      if (draft.from < 0) {
        order_bare(operation);
      } else {
        access(operation, operation.from, draft.from, false);
        for (std::size_t i = 0; i < draft.to.size(); ++i)
          access(operation, operation.to[i], draft.to[i], true);
      }
      schedule_.operations.push_back(std::move(operation));
    }
    return std::move(schedule_);
  }

 private:
  struct SlotUse {
    Index offset = -1;
    int last_round = 0;
    LaneRounds writes;
    LaneRounds accesses;
  };
  struct RankState {
    Arena arena;
    LaneRounds released;  // accesses to memory that is free again
    LaneRounds active;
    LaneRounds quantized;
    std::array<LaneRounds, lane_count> awaited;
  };

  /// Slots start on a boundary that suits vector loads.
  [[nodiscard]] Index padded_bytes(int slot) const {
    const Index bytes = slots_[slot].range.size() * size_of(slots_[slot].place.dtype);
    constexpr Index alignment = 16;
    return ceil_div(bytes, alignment) * alignment;
  }

  void release_before(int round) {
    for (; !live_.empty() && live_.top().first < round; live_.pop()) {
      const int slot = live_.top().second;
      RankState& rank = ranks_[slots_[slot].place.rank];
      rank.arena.release(uses_[slot].offset, padded_bytes(slot));
      rank.released.merge(uses_[slot].accesses);
    }
  }

  void wait_for(const Operation& operation, Rank rank, const LaneRounds& events) {
    const auto own = static_cast<int>(operation.lane);
    LaneRounds& awaited = ranks_[rank].awaited[own];
    for (int lane = 0; lane < lane_count; ++lane) {
      if (lane == own || events.rounds[lane] <= awaited.rounds[lane]) continue;
      awaited.rounds[lane] = events.rounds[lane];
      schedule_.waits.push_back(
          {rank, operation.round, operation.lane, static_cast<Lane>(lane), events.rounds[lane]});
    }
  }

  void access(const Operation& operation, Place& place, int slot, bool writes) {
    SlotUse& use = uses_[slot];
    RankState& rank = ranks_[place.rank];
    if (place.space == Space::source) wait_for(operation, place.rank, rank.quantized);
    if (place.space == Space::scratch) {
      if (use.offset < 0) {
        use.offset = rank.arena.allocate(padded_bytes(slot));
        live_.emplace(std::max(use.last_round, operation.round + 1), slot);
      }
      place.offset += use.offset;
      if (writes) wait_for(operation, place.rank, rank.released);
    }
    const bool modifies = operation.kind == OpKind::reduce || operation.kind == OpKind::divide;
    if (!writes) wait_for(operation, place.rank, use.writes);
    if (writes && modifies) wait_for(operation, place.rank, use.accesses);
    if (writes) use.writes.note(operation);
    use.accesses.note(operation);
    rank.active.note(operation);
  }

  void order_bare(const Operation& operation) {
    RankState& rank = ranks_[operation.from.rank];
    if (operation.kind == OpKind::signal) {
      wait_for(operation, operation.from.rank, rank.active);
      ranks_[operation.to[0].rank].active.note(operation);
    } else if (operation.kind == OpKind::quantize && operation.from.space == Space::source) {
      rank.quantized.note(operation);
    } else if (operation.kind == OpKind::quantize) {
      wait_for(operation, operation.from.rank, rank.active);
    }
    rank.active.note(operation);
  }

  const std::vector<Builder::SlotInfo>& slots_;
  std::vector<SlotUse> uses_;
  std::vector<RankState> ranks_;
  int idle_rounds_;
  std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>>
      live_;  // last round, slot
  Schedule schedule_;
};

/// Local work keeps its order. Messages between two ranks become neighbours, and so one flow.
std::vector<int> schedule_order(const std::vector<Builder::Draft>& drafts) {
  std::vector<std::tuple<int, Lane, Rank, Rank, int>> keys;
  keys.reserve(drafts.size());
  for (int id = 0; id < std::ssize(drafts); ++id) {
    const Operation& operation = drafts[id].operation;
    keys.emplace_back(operation.round, operation.lane, operation.from.rank,
                      operation.to.front().rank, id);
  }
  std::ranges::sort(keys);
  std::vector<int> order;
  order.reserve(keys.size());
  for (const auto& key : keys) order.push_back(std::get<4>(key));
  return order;
}

}  // namespace

Schedule assemble(std::vector<Builder::Draft> drafts, const std::vector<Builder::SlotInfo>& slots,
                  int gpus, int idle_rounds) {
  const std::vector<int> order = schedule_order(drafts);
  return Assembler(slots, gpus, idle_rounds).run(std::move(drafts), order);
}

}  // namespace restitch
