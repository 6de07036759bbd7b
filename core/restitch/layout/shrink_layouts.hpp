#pragma once

#include "restitch/tensor/workload.hpp"

namespace restitch {

/// The same ranks with about `factor` of the bytes, for a trial run. Every cut of a tensor moves in
/// proportion, and each tile keeps the order of its axes. Fused buffers fall apart, padding goes,
/// and nothing is quantised: values move in the dtype that travels.
Workload shrink_layouts(const Workload& workload, double factor);

}  // namespace restitch
