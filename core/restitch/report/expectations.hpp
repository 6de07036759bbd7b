#pragma once

#include <string>
#include <vector>

#include "restitch/report/report.hpp"

namespace restitch {

/// One line for each `expect` of the scenario that the report's JSON does not meet.
std::vector<std::string> unmet_expectations(const Scenario& scenario, const Report& report);

}  // namespace restitch
