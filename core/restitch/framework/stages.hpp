#pragma once

#include <vector>

#include "restitch/framework/framework.hpp"

namespace restitch::framework {

/// The layers of each of the pp x vpp virtual stages, in the model's order. Virtual stage s is on
/// pipeline stage s % pp. The degrees must have no faults.
std::vector<Index> split_layers(const Model& model, const Framework& framework,
                                const Degrees& degrees);

/// Adds the faults of a split that the degrees give.
void check_stages(const Model& model, const Framework& framework, const Degrees& degrees,
                  std::vector<Fault>& faults);

}  // namespace restitch::framework
