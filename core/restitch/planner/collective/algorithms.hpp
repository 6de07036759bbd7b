#pragma once

#include <vector>

#include "restitch/planner/strategy.hpp"

namespace restitch::collective {

/// ring, tree, halving-doubling, direct, hierarchical, nvls and nccl.
const std::vector<Strategy>& strategies();

// Each takes only the ops that `strategies` gives it.
Schedule plan_ring(const Job& job, Index max_operations);
Schedule plan_tree(const Job& job, Index max_operations);
Schedule plan_halving_doubling(const Job& job, Index max_operations);
Schedule plan_direct(const Job& job, Index max_operations);
Schedule plan_hierarchical(const Job& job, Index max_operations);

Schedule ring_barrier(const Job& job, Index max_operations);
Schedule tree_barrier(const Job& job, Index max_operations);
Schedule doubling_barrier(const Job& job, Index max_operations);
Schedule direct_barrier(const Job& job, Index max_operations);
Schedule hierarchical_barrier(const Job& job, Index max_operations);

}  // namespace restitch::collective
