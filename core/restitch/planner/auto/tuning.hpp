#pragma once

#include <compare>
#include <cstdint>

#include "restitch/tensor/geometry.hpp"

namespace restitch {

/// How a chunk spreads over the domains that need it.
enum class Spread : std::uint8_t {
  ring,    // one chain, whose start rotates; the least load on the source
  priced,  // from a holder again whenever that is cheaper than passing it on
  tree,    // few hops matter more than level loads
};

/// Which of the GPUs that share a NIC use it. Steps order the work of one GPU only, so a NIC keeps
/// to its planned order only if all of its traffic in one direction goes through one GPU.
enum class NicUse : std::uint8_t {
  all,
  gateway,         // the first
  split_gateways,  // the first sends and the last receives
};

/// The choices that the general planner leaves to the search.
struct Tuning {
  Index chunk_bytes = 0;
  int chunks_per_round = 1;  // on the port that sets the pace
  Spread spread = Spread::priced;
  NicUse nic_use = NicUse::all;
  int backlog_rounds = 2;  // of network traffic that a rank may have waiting to be passed on
  /// Instead of bounding backlogs, admit chunks in order through a window of about `backlog_rounds`
  /// more than their routes take. Reductions need that, as their branches wait for each other.
  bool in_order = false;
  bool second_copies = true;  // whether the network may relieve NVLink
  int idle_rounds = 2;        // see Builder::finish
  int shifts = 1;             // see Ways
  bool periodic = false;      // see periodic.hpp; every hop of depth then costs a round

  auto operator<=>(const Tuning&) const = default;
};

}  // namespace restitch
