#pragma once

#include <string>

namespace restitch::test {

/// A small redistribution, the same for one seed on every machine: any placements, dtypes, rank
/// lists and overlap, on any kind of cluster. `scale` multiplies the count of each tensor.
std::string random_scenario(unsigned seed, int scale = 1);

}  // namespace restitch::test
