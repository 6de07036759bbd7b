#pragma once

#include "hw/run/backend.hpp"

namespace restitch::hw {

/// So many that an MPI tag can name both devices and the lane. Further ranks share them.
inline constexpr int max_cpu_devices = 128;

std::unique_ptr<Runner> make_cpu_runner(World& world, std::shared_ptr<const Programs> programs);

}  // namespace restitch::hw
