#pragma once

#include <functional>

#include "restitch/document/node.hpp"
#include "restitch/tensor/workload.hpp"

namespace restitch::framework {

/// Makes the model of a `weight_sync` section smaller, for the same ranks and parallel degrees.
/// `factor`, in (0, 1], is the share of parameters to keep, which is met as nearly as both sides'
/// rules allow. The section is one of a Scenario::document, and `read` is what reads it. Throws
/// InputError.
void shrink_model(Node& section, double factor, const std::function<Workload(Node&)>& read);

}  // namespace restitch::framework
