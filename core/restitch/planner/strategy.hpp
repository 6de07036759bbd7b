#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/base/limits.hpp"
#include "restitch/schedule/plan.hpp"

namespace restitch {

/// How long a schedule takes. `auto` returns the first of the fastest candidates that it times with
/// this, so the core needs no simulator.
using Timer = std::function<double(const Job&, const Schedule&)>;

/// A cheap Timer that needs no simulator. It is a lower bound, and close for well ordered
/// schedules; it is infinite if one uses a dead link.
double estimate_seconds(const Job& job, const Schedule& schedule);

/// A fixed method. `plan` throws NotApplicable where it cannot serve the job, or would need more
/// than `max_operations`.
struct Strategy {
  std::string name;
  Schedule (*plan)(const Job& job, Index max_operations) = nullptr;
  bool predicts_only = false;  // stands for NCCL's own call; `auto` never picks it
};

/// The fixed methods for this kind of workload; `auto` tries them beside its own candidates.
const std::vector<Strategy>& fixed_strategies(const Workload& workload);

/// "auto", then the fixed methods.
std::vector<std::string> strategy_names(const Workload& workload);

/// Plans and verifies. Throws NotApplicable, InputError for an unknown name, or CheckFailed.
Plan make_plan(JobPtr job, std::string_view strategy, const Timer& timer = estimate_seconds);

}  // namespace restitch
