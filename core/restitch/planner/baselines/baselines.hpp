#pragma once

#include "restitch/schedule/builder.hpp"

// Models of published methods; docs/strategies.md says what each stands for and leaves out.
namespace restitch {

Schedule plan_etha(const Job& job, Index max_operations);
Schedule plan_direct(const Job& job, Index max_operations);
Schedule plan_gather_broadcast(const Job& job, Index max_operations);
Schedule plan_stripe_gather(const Job& job, Index max_operations);
Schedule plan_nccl_m2n(const Job& job, Index max_operations);
Schedule plan_dtensor(const Job& job, Index max_operations);

/// For a method whose chains stand for NCCL's own broadcast or all-gather: where it has any, it is
/// timed as that library.
inline Schedule with_nccl_chains(Schedule schedule) {
  schedule.timed_as_library =
      std::ranges::count(schedule.operations, OpKind::broadcast, &Operation::kind) > 0;
  return schedule;
}

/// One collective of `DTensor.redistribute`.
struct DTensorStep {
  int mesh_dim = 0;
  Placement from;
  Placement to;
};

/// The steps that PyTorch chooses. Shard dims must be non-negative.
std::vector<DTensorStep> dtensor_steps(std::vector<Placement> source,
                                       const std::vector<Placement>& target, const Shape& mesh);

}  // namespace restitch
