#pragma once

#include "restitch/planner/auto/pipeline.hpp"
#include "restitch/planner/auto/ways.hpp"

// Pacing a job whose links differ, so that no one port's rate says how long a round should be.
namespace restitch {

/// Whether the job has several sites, several kinds of node, or weights on the host.
bool is_mixed(const Job& job);

/// Routes the job coarsely, and paces it by the slowest of the links that turn out to matter.
void pace_by_trial(const Job& job, Pace& pace);

/// A link takes whole chunks in a round. This is the length near `seconds` that wastes least.
double fitting_round(const Ways& ways, const Routes& routes, Index chunk_bytes, double seconds);

}  // namespace restitch
