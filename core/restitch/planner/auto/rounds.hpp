#pragma once

#include <vector>

#include "restitch/planner/auto/routes.hpp"

namespace restitch {

inline constexpr double full_round = 1.025;  // chunks of nearly one size all fit

/// Gives every hop a round, later than the hops that feed it, such that no link needs more than
/// `round_seconds` for a round (or carries a single hop), and no rank piles up what it must pass
/// on. The result is indexed by chunk, then hop.
std::vector<std::vector<int>> assign_rounds(const Topology& topology, const Routes& routes,
                                            double round_seconds, const Tuning& tuning);

/// The same for any job: with the tuning's shifts, and with PCIe where the target is on the host.
std::vector<std::vector<int>> order_hops(const Job& job, const Routes& routes, double round_seconds,
                                         const Tuning& tuning);

}  // namespace restitch
