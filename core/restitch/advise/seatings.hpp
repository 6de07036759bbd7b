#pragma once

#include <array>
#include <vector>

#include "restitch/advise/traffic.hpp"

namespace restitch {

/// By side, the sizes of the runs of ranks that belong together: TP groups, and engines.
using RankGroups = std::array<std::vector<int>, 2>;

/// Those of the scenario's frameworks and layout files. A mesh has none.
RankGroups rank_groups_of(const Job& job);

/// Other seatings that promise to be faster, the most promising first. In each, a group spans no
/// more NVLink domains than it must, a side has as many GPUs of each pool as before, and the sides
/// share as many GPUs as before.
std::vector<Seating> promising_seatings(const Job& job, const RankGroups& groups);

}  // namespace restitch
