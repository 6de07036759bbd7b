#pragma once

#include "restitch/demand/job.hpp"

// An all-to-all has a piece for every pair of ranks. Past the limit on pieces its demand lists
// none: its floor and traffic follow from the sizes, and only NCCL's own call is predicted for it.
namespace restitch {

bool is_unlisted(const Workload& workload);

/// What each rank of an all-to-all sends to the `index`-th.
Index all_to_all_bytes(const Collective& collective, Index index);

/// `Demand::needed_bytes`, whether it is listed or not.
Index needed_bytes(const Job& job);

}  // namespace restitch
