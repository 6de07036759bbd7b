#include <fmt/core.h>

#include <boost/dynamic_bitset.hpp>

#include "restitch/verify/checks.hpp"

namespace restitch {

void check_barrier(const Job& job, const Schedule& schedule, const Steps& steps,
                   Diagnostics& found) {
  const std::optional<Collective>& collective = job.workload().collective;
  if (!collective || collective->op != CollectiveOp::barrier) return;

  // The ranks known to have entered: when a step starts, when it ends, and when a rank is done.
  using Entered = boost::dynamic_bitset<>;
  const std::size_t gpus = job.topology.gpus();
  std::vector<Entered> at_end(steps.all().size(), Entered(gpus));
  const auto at_start = [&](int step) {
    Entered entered(gpus);
    entered.set(steps.all()[step].rank);
    for (const int earlier : steps.all()[step].after) {
      if (earlier != no_step) entered |= at_end[earlier];
    }
    return entered;
  };
  std::vector<Entered> at_exit(gpus, Entered(gpus));
  for (int id = 0; id < std::ssize(schedule.operations); ++id) {
    const Entered told = at_start(steps.of_operation(id).front());
    for (const int step : steps.of_operation(id)) {
      at_end[step] |= at_start(step) | told;
      at_exit[steps.all()[step].rank] |= at_end[step];
    }
  }
  for (const Rank rank : collective->ranks) {
    const auto unheard = std::ranges::find_if(
        collective->ranks, [&](Rank other) { return other != rank && !at_exit[rank][other]; });
    if (unheard == collective->ranks.end()) continue;
    return found.push_back(
        fmt::format("rank {} can leave the barrier before rank {} has entered it", rank, *unheard));
  }
}

}  // namespace restitch
