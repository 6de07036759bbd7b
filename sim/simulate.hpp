#pragma once

#include <string_view>
#include <vector>

#include "restitch/report/report.hpp"
#include "sim/simgrid_network.hpp"

namespace restitch::sim {

/// What a time is called. A build without SimGrid has nothing to check its own solver against.
inline const char* origin_of() { return best_driver() == Driver::own ? "estimated" : "simulated"; }

/// Runs the groups of a verified schedule in SimGrid, in a forked child: SimGrid allows one
/// simulation per process. A large schedule goes to our own solver. Call it from a process with one
/// thread. Throws BackendError.
Trace simulate(const Job& job, const Schedule& schedule, Driver driver = best_driver());

struct Run {
  Plan plan;
  Trace trace;
};

/// Plans, verifies and simulates.
Run run(JobPtr job, std::string_view strategy);

/// Runs every strategy for this kind of workload.
std::vector<Comparison> compare(const JobPtr& job);

}  // namespace restitch::sim
