#pragma once

#include "restitch/planner/auto/chunks.hpp"
#include "restitch/planner/auto/prices.hpp"

namespace restitch {

/// Which holders read a chunk from their hosts, ascending. One must. Another does where that is
/// cheaper than receiving the chunk, so replicas share the reading when PCIe is the limit.
std::vector<Rank> choose_readers(const Topology& topology, const LinkPrices& prices,
                                 std::vector<Rank> holders, const Receivers& receivers, int turn);

}  // namespace restitch
