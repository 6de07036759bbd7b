#pragma once

#include "hw/run/backend.hpp"

namespace restitch::hw {

std::unique_ptr<DeviceMemory> make_gpu_memory(int ordinal, Index bytes);

}  // namespace restitch::hw
