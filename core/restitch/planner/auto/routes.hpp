#pragma once

#include <cstdint>
#include <vector>

#include "restitch/planner/auto/chunks.hpp"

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

/// One transfer, of what both stops cover.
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

/// How a chunk spreads over the domains that need it.
enum class Spread : std::uint8_t {
  ring,    // one chain, whose start rotates; the least load on the source
  priced,  // from a holder again whenever that is cheaper than passing it on
  tree,    // few hops matter more than level loads
};

struct Routes {
  std::vector<ChunkRoute> chunks;
  double busiest_seconds = 0;  // no order of these routes can be faster
};

/// Routes each chunk over the cheapest links, then reroutes each in the light of all the others.
/// `horizon` is the time to aim for.
Routes route_chunks(const Job& job, const Chunks& chunks, Spread spread, double horizon);

}  // namespace restitch
