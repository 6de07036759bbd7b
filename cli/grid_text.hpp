#pragma once

#include <functional>
#include <string>
#include <vector>

#include "restitch/tensor/geometry.hpp"

namespace restitch::cli {

/// Draws the cells between `cuts` with their index ranges as labels: the first dim down, the second
/// across, and any further dims as one grid after another. A large grid shows only its corner.
std::string draw_grid(const std::vector<std::vector<Index>>& cuts,
                      const std::function<std::string(const std::vector<Index>& cell)>& label);

}  // namespace restitch::cli
