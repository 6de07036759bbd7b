#include <map>

#include "restitch/planner/strategy.hpp"
#include "restitch/trace/costs.hpp"

namespace restitch {

double estimate_seconds(const Job& job, const Schedule& schedule) {
  const Steps steps(schedule, job.cluster().gpus());
  const std::vector<Operation>& operations = schedule.operations;
  double total = 0;
  std::vector<LinkId> links;
  for (int id = 0; id < std::ssize(operations);) {
    const int round = operations[id].round;
    std::map<LinkId, double> link_seconds;
    std::map<int, double> step_seconds;
    double longest = 0;
    while (id < std::ssize(operations) && operations[id].round == round) {
      const Batch batch = batch_of(schedule, id);
      const Cost cost = cost_of(job, schedule, steps, batch);
      const auto bytes = static_cast<double>(cost.bytes);
      double wire = bytes / cost.max_rate;
      links.clear();
      append_links(job.topology, operations[id], links);
      for (const LinkId link : links)
        wire = std::max(wire, link_seconds[link] += bytes / job.topology.links()[link].rate);
      longest = std::max(
          {longest, cost.delay() + wire, step_seconds[steps.of_operation(id)[0]] += cost.memory});
      id = batch.last;
    }
    total += longest;
  }
  return total;
}

}  // namespace restitch
