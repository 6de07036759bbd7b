#pragma once

#include <vector>

#include "restitch/framework/framework.hpp"

namespace restitch::framework {

/// Every rule that the degrees break, the one to report first.
std::vector<Fault> faults_of(const Model& model, const Framework& framework,
                             const Degrees& degrees);

/// Every legal GPU count is a multiple of this.
Index gpu_unit(const Model& model, const Framework& framework, const Degrees& degrees);

}  // namespace restitch::framework
