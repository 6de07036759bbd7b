#pragma once

#include <string>
#include <vector>

#include "restitch/schedule/plan.hpp"
#include "restitch/schedule/steps.hpp"

// The verifier's passes, in order. Each may assume that the earlier ones found nothing.
namespace restitch {

using Diagnostics = std::vector<std::string>;

/// A pass stops looking once it has this many.
inline constexpr std::size_t enough_diagnostics = 10;

/// The streams are exactly what the layouts call for.
void check_demand(const Job& job, Diagnostics& found);
/// Each operation is well formed, and one that hardware can run.
void check_operations(const Job& job, const Schedule& schedule, Diagnostics& found);
/// Every read follows its write, nothing races, and every target gets each of its values once.
void check_values(const Job& job, const Schedule& schedule, const Steps& steps, Diagnostics& found);
/// Where several waves share the staging copies, each is quantised, and has them to itself.
void check_waves(const Job& job, const Schedule& schedule, const Steps& steps, Diagnostics& found);
/// No rank can leave a barrier before all have entered it.
void check_barrier(const Job& job, const Schedule& schedule, const Steps& steps,
                   Diagnostics& found);

/// "operation 12 (transfer 0 -> 8 in round 3)"
std::string name_operation(const Schedule& schedule, int id);

}  // namespace restitch
