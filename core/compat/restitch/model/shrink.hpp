#pragma once

#include "restitch/scenario/node.hpp"

namespace restitch {

/// Makes the model of a `weight_sync` section smaller, for the same ranks and parallel degrees.
/// `factor`, in (0, 1], is the share of parameters to keep, which is met as nearly as both sides'
/// rules allow. The section is one of a Scenario::document. Throws InputError.
void shrink_model(Node& weight_sync, double factor);

}  // namespace restitch
