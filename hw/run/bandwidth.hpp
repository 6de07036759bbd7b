#pragma once

#include <string>
#include <vector>

#include "hw/run/backend.hpp"

namespace restitch::hw {

struct KernelRate {
  std::string name;
  double bytes_per_second = 0;  // read plus written
  double share = 0;             // of a plain copy's
};

/// Times a plain copy of `bytes`, a multiple of 8 MiB, and then kernels of that size, on the first
/// device of each process. Each figure is the best of several runs.
std::vector<KernelRate> measure_kernel_rates(Backend& backend, World& world, Index bytes);

}  // namespace restitch::hw
