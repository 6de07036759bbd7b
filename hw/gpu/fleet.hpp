#pragma once

#include "hw/run/backend.hpp"

namespace restitch::hw {

/// The validator's use of GpuRunner: it makes the communicators, and keeps the time limit. This
/// process's i-th device is the GPU with CUDA ordinal `ordinals[i]`.
std::unique_ptr<Runner> make_gpu_fleet(World& world, const std::shared_ptr<const Team>& team,
                                       std::vector<Memory> memory,
                                       const std::vector<int>& ordinals);

}  // namespace restitch::hw
