#pragma once

#include "hw/run/backend.hpp"

namespace restitch::hw {

/// This process's i-th device is the GPU with CUDA ordinal `ordinals[i]`.
std::unique_ptr<Runner> make_gpu_runner(World& world,
                                        const std::shared_ptr<const Programs>& programs,
                                        const std::vector<int>& ordinals);

}  // namespace restitch::hw
