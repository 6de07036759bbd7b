// Prints the CPU seconds that SimGrid alone needs for the flows of a plan, started round by round.

#include <fmt/core.h>

#include <ctime>
#include <map>

#include "restitch/saved/saved.hpp"
#include "restitch/trace/costs.hpp"
#include "sim/simgrid_network.hpp"

int main(int argc, char** argv) try {
  using namespace restitch;
  if (argc != 3) throw InputError("usage: bare_simgrid PLAN fast|documented");
  const Plan plan = load_saved(argv[1]).plan;
  struct Flow {
    std::vector<LinkId> links;
    Index bytes = 0;
  };
  std::map<int, std::vector<Flow>> rounds;
  for (Batch batch; batch.last < std::ssize(plan.schedule.operations);) {
    batch = batch_of(plan.schedule, batch.last);
    const Operation& first = plan.schedule.operations[batch.first];
    if (!is_communication(first.lane)) continue;
    Flow& flow = rounds[first.round].emplace_back();
    append_links(plan.job->topology, first, flow.links);
    for (int id = batch.first; id < batch.last; ++id)
      flow.bytes += plan.schedule.operations[id].bytes();
  }

  const std::clock_t start = std::clock();
  const sim::Driver driver =
      std::string_view(argv[2]) == "fast" ? sim::best_driver() : sim::Driver::documented;
  static sim::Network* const network =
      sim::make_simgrid_network(plan.job->topology, 1e-12, driver).release();
  auto round = rounds.begin();
  std::size_t running = 0;
  network->run([&](double /*now*/, std::span<const int> ended) {
    running -= ended.size();
    if (running == 0 && round != rounds.end()) {
      for (const Flow& flow : (round++)->second)
        network->start(static_cast<int>(running++), flow.links, flow.bytes, unlimited);
    }
    return unlimited;
  });
  fmt::print("{}\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  std::fflush(stdout);
  std::_Exit(0);  // SimGrid's own clean-up is slow
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
