#pragma once

#include <string>
#include <vector>

#include "restitch/demand/job.hpp"

namespace restitch {

/// What a prediction takes the cluster to be, a line at a time.
std::vector<std::string> assumptions_of(const Job& job);

}  // namespace restitch
