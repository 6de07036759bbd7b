#include "restitch/planner/auto/search.hpp"

namespace restitch {

Schedule plan_auto(const Job& job, const Timer& timer) {
  std::optional<Schedule> best;
  double best_seconds = unlimited;
  for (const Strategy& strategy : fixed_strategies(job.workload())) {
    if (strategy.predicts_only) continue;
    try {
      Schedule schedule = plan_within_limits(job, strategy, 400'000);
      const double seconds = timer(job, schedule);
      if (seconds < best_seconds)
        std::tie(best, best_seconds) = std::pair{std::move(schedule), seconds};
    } catch (const NotApplicable&) {
      continue;
    }
  }
  if (!best) throw NotApplicable("no strategy applies");
  return *best;
}

}  // namespace restitch
