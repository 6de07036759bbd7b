#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hw/check/arena.hpp"
#include "hw/run/timing.hpp"

namespace restitch::hw {

struct Method {
  int warmups = 1;  // after the first run, which opens the connections
  int samples = 10;
  double long_run_seconds = 0.1;  // about how much longer the long run is than the short one
  std::optional<int> devices;     // of each process, at most
  std::optional<Index> corrupt;   // a seed that picks one target element to spoil
  bool any_hosts = false;         // whether the GPUs of a plan's nodes may be on any hosts at all
};

/// The same in every process.
struct Measurement {
  int devices = 0;
  Findings findings;
  Statistics seconds;
  /// (A long run - a short run) / the extra repeats. None where noise made that negative.
  std::optional<double> steady_seconds;
  std::vector<RankTimes> ranks;
  Trace trace;  // of the median sample
  std::vector<std::string> notes;
};

/// Why this back end cannot run NCCL's own call for the job's collective, or nothing.
std::string library_obstacle(const Job& job, const Backend& backend, World& world,
                             const Method& method);

/// Runs a plan and checks its first run, times it, and checks one more run on poisoned targets.
/// Every process must call it. Throws BackendError.
Measurement measure(const Plan& plan, Backend& backend, World& world, const Method& method);

}  // namespace restitch::hw
