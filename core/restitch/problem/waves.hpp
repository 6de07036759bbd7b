#pragma once

#include "restitch/problem/problem.hpp"

namespace restitch {

/// Deals the quantised weights into as many waves as it takes for their staging copies to keep
/// within the cap, or without one within what the GPUs have left. A problem that has its waves
/// stays as it is. Throws InputError where one weight alone is too much for the cap.
void assign_waves(Problem& problem);

/// Calls `visit(holding, wave, side)` for each staging copy that a quantisation needs. Copies on
/// one side and in different waves use the same memory.
template <class Visit>
void for_each_staging(const Workload& workload, const Quantization& q, const Visit& visit) {
  const Tensor& tensor = workload.tensors[q.tensor];
  visit(tensor.on(q.side), tensor.wave, q.side);
  if (q.side == Side::source) visit(q.scales, tensor.wave, q.side);
  if (q.gather >= 0) visit(workload.tensors[q.gather].target, tensor.wave - 1, Side::target);
}

/// What one shard of a staging copy takes in a job of several waves.
inline Index staged_bytes(const Holding& holding, const Shard& shard, Index copies) {
  constexpr Index alignment = 16;
  return ceil_div(shard.buffer_elements * size_of(holding.dtype), alignment) * alignment * copies;
}

}  // namespace restitch
