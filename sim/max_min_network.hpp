#pragma once

#include <memory>

#include "sim/network.hpp"

namespace restitch::sim {

/// Shares links as SimGrid does, without it. Flows that end within `precision` seconds of each
/// other end together. `tick` is called now and then.
std::unique_ptr<Network> make_max_min_network(const Topology& topology, double precision,
                                              std::function<void()> tick);

}  // namespace restitch::sim
