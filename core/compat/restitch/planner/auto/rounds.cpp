#include "restitch/planner/auto/rounds.hpp"

#include "restitch/demand/job.hpp"

namespace restitch {

std::vector<std::vector<int>> assign_rounds(const Topology& topology, const Routes& routes,
                                            double round_seconds, const Tuning& tuning) {
  Tuning one_shift = tuning;
  one_shift.shifts = 1;
  return assign_rounds(Job{.topology = topology}, routes, round_seconds, one_shift);
}

}  // namespace restitch
