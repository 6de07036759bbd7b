#pragma once

#include <memory>

#include "sim/network.hpp"

namespace restitch::sim {

/// Estimates without SimGrid: each link serves its flows one after another, in the order in which
/// they start, and a flow ends once all of its links have served it.
std::unique_ptr<Network> make_queue_network(const Topology& topology);

}  // namespace restitch::sim
