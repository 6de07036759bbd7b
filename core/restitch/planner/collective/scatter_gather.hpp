#pragma once

#include "restitch/base/limits.hpp"
#include "restitch/demand/job.hpp"
#include "restitch/schedule/schedule.hpp"

namespace restitch::collective {

/// Scatters what replicas need among their domains, which then all-gather it. The operations of a
/// rank do not grow with the number of replicas. It also serves all-gather, and backwards
/// reduce-scatter and all-reduce. It assumes equal, healthy links, and sizes its rounds so that a
/// rank needs about `scratch_bytes` at most. Throws NotApplicable.
Schedule plan_scatter_gather(const Job& job, Index scratch_bytes, Index max_operations);

}  // namespace restitch::collective
