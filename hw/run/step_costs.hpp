#pragma once

#include <string>
#include <vector>

#include "hw/run/backend.hpp"

namespace restitch::hw {

/// The seconds that a step takes beyond moving its bytes, in a long row of its kind.
struct StepCost {
  std::string name;
  double queued = 0;  // where the host has issued it ahead of time
  double issued = 0;  // where the device waits for the host
};

/// On the first device of each process, whose messages go to itself. Each figure is a median.
/// Copies of `bytes` keep the device busy while the host gets ahead.
std::vector<StepCost> measure_step_costs(Backend& backend, World& world, Index bytes);

}  // namespace restitch::hw
