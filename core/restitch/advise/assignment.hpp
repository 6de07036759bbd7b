#pragma once

#include <vector>

namespace restitch {

/// The column for each row of a square matrix that makes the sum of the chosen entries largest.
std::vector<int> best_assignment(const std::vector<std::vector<double>>& gains);

}  // namespace restitch
