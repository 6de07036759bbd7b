#pragma once

#include <cstdint>
#include <vector>

#include "restitch/planner/auto/chunks.hpp"
#include "restitch/planner/auto/tuning.hpp"

namespace restitch {

/// A chunk, or part of it, on one rank. It is ready once all hops to it have arrived.
struct Stop {
  enum class Kind : std::uint8_t { source, inbox, relay, sum };

  Range range;
  Rank rank = 0;
  Kind kind = Kind::source;
  // Of a sum:
  bool adds_own_term = false;
  bool completes = false;
  bool delivers = false;
};

/// One transfer of what both stops cover, or within one rank its copy from the host.
struct Hop {
  int from = 0;
  int to = 0;
  Index bytes = 0;
};

/// All stops and hops of one chunk. Every hop comes after the hops that feed it.
struct ChunkRoute {
  std::vector<Stop> stops;
  std::vector<Hop> hops;
};

struct Routes {
  std::vector<ChunkRoute> chunks;
  double busiest_seconds = 0;        // no order of these routes can be faster
  std::vector<double> busy_seconds;  // by link of Ways
};

/// Routes each chunk over the cheapest links, then reroutes each in the light of all the others.
/// `horizon` is the time to aim for.
Routes route_chunks(const Job& job, const Chunks& chunks, const Tuning& tuning, double horizon);

}  // namespace restitch
