#include "restitch/planner/auto/mixed.hpp"

#include <cmath>
#include <map>

#include "restitch/planner/auto/rounds.hpp"

namespace restitch {

bool is_mixed(const Job& job) {
  const Workload& workload = job.workload();
  const LinkGraph& graph = job.topology.graph();
  const auto kind_of = [&](Rank rank) {
    const LinkGraph::Port& port = graph.ports[graph.gpus[rank].port];
    return std::tuple{job.topology.site_of(rank), graph.gpus[rank].nvlink, port.nic, port.nics};
  };
  return workload.on_host(Side::source) || workload.on_host(Side::target) ||
         std::ranges::any_of(workload.ranks, [&](Rank rank) {
           return kind_of(rank) != kind_of(workload.ranks[0]);
         });
}

void pace_by_trial(const Job& job, Pace& pace) {
  const Topology& topology = job.topology;
  pace.mixed = true;
  pace.horizon = job.effective_floor.seconds;
  const double hops = std::max(8000.0, 64.0 * static_cast<double>(job.workload().ranks.size()));
  const Tuning trial{.chunk_bytes =
                         std::max<Index>(1024, std::llround(pace.delivered_bytes / hops))};
  const Routes routes =
      route_chunks(job, cut_chunks(job, trial.chunk_bytes), trial, std::max(pace.horizon, 1e-9));
  for (LinkId id = 0; id < std::ssize(topology.links()); ++id) {
    if (routes.busy_seconds[id] > 0.3 * pace.horizon)
      pace.rate = std::min(pace.rate, topology.links()[id].rate);
  }
  for (const ChunkRoute& route : routes.chunks) {
    for (const Hop& hop : route.hops) {
      const Rank from = route.stops[hop.from].rank;
      const Rank to = route.stops[hop.to].rank;
      if (topology.site_of(from) == topology.site_of(to)) continue;
      pace.long_latency = std::max(pace.long_latency, topology.joint_wire(from, to).latency);
    }
  }
  if (!job.workload().on_host(Side::target)) return;
  for (const Rank rank : job.workload().ranks)
    pace.rate = std::min(pace.rate, topology.links()[topology.pcie(rank, Direction::out)].rate);
}

double fitting_round(const Ways& ways, const Routes& routes, Index chunk_bytes, double seconds) {
  std::map<double, double> busiest;  // by the time that a chunk takes
  for (LinkId id = 0; id < std::ssize(ways.links()); ++id) {
    if (routes.busy_seconds[id] == 0) continue;
    double& busy = busiest[static_cast<double>(chunk_bytes) / ways.links()[id].rate];
    busy = std::max(busy, routes.busy_seconds[id]);
  }
  double best = seconds;
  double least = unlimited;
  for (int step = -32; step <= 32; ++step) {
    const double round = seconds * std::exp2(step / 64.0);
    double total = 0;
    for (const auto& [one, busy] : busiest) {
      const double used = one * std::max(1.0, std::floor(full_round * round / one));
      total = std::max(total, busy * std::max(1.0, full_round * round / used));
    }
    total *= 1 + 1e-4 * std::abs(step);
    if (total < least) std::tie(best, least) = std::pair{round, total};
  }
  return best;
}

}  // namespace restitch
