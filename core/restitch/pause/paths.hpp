#pragma once

#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/pause/stack.hpp"

namespace restitch {

/// How much of each kind of work is done one after another. A sync lasts as its longest path.
using WorkPaths = std::vector<ByWork>;

/// The paths of a sync, whatever the stack's costs. `transfer_s` is the time of the job's own plan,
/// which only the method `plan` uses.
WorkPaths work_paths(const Job& job, const Stack& stack, double transfer_s);

/// The seconds that each kind of work takes on the longest path.
ByWork longest_path(const WorkPaths& paths, const ByWork& costs);

double sum_of(const ByWork& seconds);

}  // namespace restitch
