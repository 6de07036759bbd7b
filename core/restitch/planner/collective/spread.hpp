#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/schedule/schedule.hpp"

// An algorithm only says how values *spread* from their owners: that is its all-gather or its
// broadcast. The same moves, backwards in time and direction, are its reduce-scatter or its reduce,
// and an all-reduce is one after the other.
namespace restitch::collective {

/// Positions, and the rank that has their finished values first.
struct Block {
  Range range;
  Rank owner = 0;
};

struct Move {
  int round = 0;
  Rank from = 0;
  Rank to = 0;
  Range range;
};

/// No position reaches a rank twice. For a reduction, every position reaches every rank.
struct Spread {
  std::vector<Block> origins;
  std::vector<Move> moves;
  /// Where an all-reduce passes on in one message what came in several: the range of them all.
  Range joint;
  /// Ranges that a rank keeps in one piece of memory, in however many messages they come.
  std::vector<Block> homes;
  /// Brings the origins to their owners from the ranks that hold them, in rounds below 0. In a
  /// reduce-scatter it runs backwards too, to the ranks that need them.
  std::vector<Move> scatter;

  /// Leaves out a move that carries nothing or goes nowhere.
  void move(int round, Rank from, Rank to, Range range) {
    if (from != to && !range.empty()) moves.push_back({round, from, to, range});
  }
};

/// One of the equal shares of the data that follow each other through a pipeline.
struct Chunk {
  Index index = 0;
  Index count = 1;
  /// Large chunks are multiples of this, so that they divide evenly among ranks and stripes. Ranks
  /// then keep in step, which also makes a simulation several times faster.
  Index grain = 1;

  [[nodiscard]] Range of(Range range) const;
};

struct Pipeline {
  std::function<Spread(Chunk)> spread;
  int period = 1;         // rounds from one chunk to the next
  int fill = 0;           // rounds in which the busiest link idles
  bool divisible = true;  // false: `spread` takes no notice of its chunk
};

/// The blocks of the job, by position. An all-reduce is free to choose its owners: it gets one
/// block for each of `owners`.
std::vector<Block> blocks_of(const Job& job, std::span<const Rank> owners);

/// How many rounds the job's data are best cut into, if `fill` of them are lost to idling.
Index worthwhile_rounds(const Job& job, int fill);

/// Throws NotApplicable where a spread of so many moves cannot keep within `max_operations`.
void require_room(const Job& job, Index moves, Index max_operations);

/// Cuts the data into as many chunks as pay off, and schedules each one's spread.
Schedule schedule_of(const Job& job, Index max_operations, const Pipeline& pipeline,
                     std::string method);

// Shapes of spreads that several algorithms share. Each returns the first round after its last.

/// Member i starts with `bounds[i]` to `bounds[i + 1]`, and all end with everything. In each round
/// the members double what they have, at any size of group (Bruck's pattern, with the distances
/// that halving a group and rounding up gives).
int spread_by_doubling(Spread& spread, int round, std::span<const Rank> group,
                       std::span<const Index> bounds);

/// From the first rank of `chain` along it, one hop a round.
int spread_along(Spread& spread, int round, std::span<const Rank> chain, Range range);

/// The `parts` + 1 boundaries of even parts.
std::vector<Index> even_bounds(Range range, Index parts);

}  // namespace restitch::collective
