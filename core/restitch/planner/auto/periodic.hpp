#pragma once

#include <vector>

#include "restitch/planner/auto/pipeline.hpp"

// A periodic plan routes the whole job in a few large chunks, and then repeats those routes on one
// slice of every chunk in each round. Every round loads the links in the same, level proportions,
// so nothing has to be ordered, and routing costs the same however fine the slices are.
namespace restitch {

struct Pattern {
  std::vector<ChunkRoute> routes;
  std::vector<std::vector<int>> rounds;  // of each route's hops, for the first slice
  double busiest_seconds = 0;
  Index chunk_bytes = 1;  // as first cut
  Index hops = 0;
  int depth = 0;  // the rounds that a slice takes
};

/// With about `tuning.chunks_per_round` chunks on the busiest port. More are easier to level.
Pattern find_pattern(const Job& job, const Pace& pace, const Tuning& tuning);

Schedule plan_periodic(const Job& job, const Pattern& pattern, int periods, int idle_rounds);

}  // namespace restitch
