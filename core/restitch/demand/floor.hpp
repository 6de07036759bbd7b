#pragma once

#include <string>

#include "restitch/cluster/topology.hpp"
#include "restitch/demand/demand.hpp"

namespace restitch {

/// A time that no plan can beat at nominal link rates, and the cut that sets it.
struct Floor {
  double seconds = 0;
  std::string cause;
};

/// Throws InputError where dead NICs or missing links leave no path.
Floor find_floor(const Demand& demand, const Topology& topology, std::span<const Rank> ranks);
/// The same, and the PCIe links of a side that lies on the host.
Floor find_floor(const Demand& demand, const Topology& topology, const Workload& workload);

/// The same at the rates that sends and receives reach: every link at its efficiency, and no pair
/// of ranks above its cap. It does not bound what is timed as a library's own call.
Floor find_effective_floor(const Demand& demand, const Topology& topology,
                           const Workload& workload);

}  // namespace restitch
