#pragma once

#include <string>

#include "restitch/schedule/plan.hpp"

namespace restitch::test {

/// A second oracle beside the verifier: fills real buffers from the layouts, runs the operations
/// element by element, and compares every target buffer with values computed from the layouts
/// alone. Returns the first fault, or nothing. For small tensors.
std::string naive_run(const Plan& plan);

}  // namespace restitch::test
