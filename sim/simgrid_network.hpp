#pragma once

#include <cstdint>
#include <memory>

#include "sim/network.hpp"

namespace restitch::sim {

/// How flows are handed to SimGrid. All give the same times.
enum class Driver : std::uint8_t {
  documented,  // a Comm for each flow; in 3.32 each completion scans all unfinished Comms
  fast,        // one Comm, restarted, whose actions are collected from the model; undocumented
  own,         // not at all: Restitch shares the links itself
};

/// The fastest driver that is known to work with the installed SimGrid.
Driver best_driver();

/// A process can make only one, ever. Events closer than `precision` seconds count as simultaneous.
std::unique_ptr<Network> make_simgrid_network(const Topology& topology, double precision,
                                              Driver driver);

}  // namespace restitch::sim
