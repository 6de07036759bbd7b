#pragma once

#include <vector>

#include "hw/outcome.hpp"
#include "hw/settings.hpp"

namespace restitch::hw {

/// Scales, plans and predicts a scenario. An empty `strategy` means its own. Where the strategy
/// does not apply, the case says why.
Case plan_case(Scenario scenario, const std::string& strategy, const Settings& settings,
               const Timer& predict);

/// One case for a scenario, plan or trace file, or one for each point of a sweep.
std::vector<Case> load_cases(std::string_view text, const Request& request,
                             const Settings& settings, const Timer& predict);

Platform platform_of(const Settings& settings, const Backend& backend, const World& world);

/// Measures the plans of a case that this back end can run. Every process must call it.
void run_case(Case& planned, Backend& backend, World& world, const Method& method);

}  // namespace restitch::hw
