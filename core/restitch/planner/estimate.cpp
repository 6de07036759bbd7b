// One pass over the steps, in which a message never has to share a link with another step's.

#include "restitch/planner/strategy.hpp"
#include "restitch/program/groups.hpp"
#include "restitch/trace/costs.hpp"

namespace restitch {
namespace {

/// What one step moves over one link, and the earliest that any of it can begin.
struct StepLoad {
  int step = no_step;
  double begin = 0;
  double seconds = 0;
};

double estimate_as_issued(const Job& job, const Schedule& schedule) {
  const Steps steps(schedule, job.topology.gpus());
  const std::vector<Link>& all_links = job.topology.links();
  std::vector<double> ends(steps.all().size());
  const auto start_of = [&](int step) {
    double start = start_seconds(job, steps.all()[step].rank);
    for (const int earlier : steps.all()[step].after) {
      if (earlier != no_step) start = std::max(start, ends[earlier]);
    }
    return start;
  };

  double longest = 0;
  std::vector<double> busy(all_links.size());
  std::vector<StepLoad> loads(all_links.size());
  std::vector<LinkId> links;
  for (Batch batch; batch.last < std::ssize(schedule.operations);) {
    batch = batch_of(schedule, batch.last);
    const Operation& operation = schedule.operations[batch.first];
    const std::span<const int> at = steps.of_operation(batch.first);
    const Cost cost = cost_of(job, schedule, steps, batch);
    const auto bytes = static_cast<double>(cost.bytes);
    double begin = is_communication(operation.lane) ? 0 : ends[at[0]];
    for (const int step : at) begin = std::max(begin, start_of(step));
    begin += cost.delay();

    double end = begin + bytes / cost.max_rate;
    for (std::size_t hop = 1; cost.bytes > 0 && hop < at.size(); ++hop) {
      links.clear();
      job.topology.append_route(steps.all()[at[hop - 1]].rank, steps.all()[at[hop]].rank, links);
      for (const LinkId link : links) {
        const double seconds = bytes / all_links[link].rate;
        const int step = at[all_links[link].direction == Direction::out ? hop - 1 : hop];
        StepLoad& load = loads[link];
        load = load.step == step
                   ? StepLoad{step, std::min(load.begin, begin), load.seconds + seconds}
                   : StepLoad{step, begin, seconds};
        ends[step] = std::max(ends[step], load.begin + load.seconds);
        end = std::max(end, begin + seconds);
        longest = std::max({longest, ends[step], busy[link] += seconds});
      }
    }
    for (const int step : at) ends[step] = std::max(ends[step], end);
    longest = std::max(longest, end);
  }
  return longest;
}

}  // namespace

double estimate_seconds(const Job& job, const Schedule& schedule) {
  return estimate_as_issued(job, program::Groups::to_time(job, schedule).schedule());
}

}  // namespace restitch
