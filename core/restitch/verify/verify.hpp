#pragma once

#include <string>
#include <vector>

#include "restitch/schedule/plan.hpp"

namespace restitch {

/// Checks the demand against the layouts, then executes the schedule symbolically. Returns what is
/// wrong, naming tensor, rank and range; nothing means that every target ends up with exactly its
/// values under any timing, within the memory cap. It trusts no planner and no file.
std::vector<std::string> verify(const Job& job, const Schedule& schedule);

/// Throws CheckFailed with the diagnostics, if there are any.
void require_valid(const Plan& plan);

}  // namespace restitch
