#pragma once

#include "restitch/demand/floor.hpp"

namespace restitch {

/// Raises the floor to the worst cut between sites. Throws InputError for a site that needs
/// something and cannot be reached.
void raise_by_sites(const Demand& demand, const Topology& topology, std::span<const Rank> ranks,
                    Floor& floor);

}  // namespace restitch
