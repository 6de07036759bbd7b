#include <gmock/gmock.h>

#include <numeric>
#include <queue>

#include "restitch/cluster/graph.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

/// The links of the shortest path that passes through no other GPU.
std::vector<LinkId> shortest_path(const ClusterGraph& graph, std::size_t from, std::size_t to) {
  std::queue<std::pair<std::size_t, std::vector<LinkId>>> open;
  open.emplace(from, std::vector<LinkId>{});
  for (; open.front().first != to; open.pop()) {
    const auto& [vertex, links] = open.front();
    if (vertex != from && graph[vertex].kind == Device::Kind::gpu) continue;
    for (const auto edge : boost::make_iterator_range(boost::out_edges(vertex, graph))) {
      std::vector<LinkId> longer = links;
      if (graph[edge].link >= 0) longer.push_back(graph[edge].link);
      open.emplace(boost::target(edge, graph), std::move(longer));
    }
  }
  return open.front().second;
}

TEST(Topology, RoutesAreTheShortestPathsOfTheGraph) {
  for (const int nics : {1, 2, 3, 6}) {
    Cluster cluster = cluster_preset("ideal");
    cluster.nodes = 6;
    cluster.gpus_per_node = 3;
    cluster.nics_per_node = nics;
    cluster.nodes_per_domain = 2;
    cluster.nodes_per_leaf = 4;
    cluster.oversubscription = 2;
    const Topology topology(cluster);
    std::vector<Rank> ranks(cluster.gpus());
    std::iota(ranks.begin(), ranks.end(), 0);
    const ClusterGraph graph = make_graph(topology, ranks);
    for (const Rank from : {0, 2, 7, 17}) {
      for (const Rank to : {1, 5, 6, 9, 12, 14}) {
        std::vector<LinkId> route;
        topology.append_route(from, to, route);
        EXPECT_EQ(route, shortest_path(graph, from, to))
            << nics << " NICs, " << from << " -> " << to;
      }
    }
  }
}

double floor_of(const std::string& source, const std::string& target,
                const std::vector<std::string>& settings = {}) {
  return job_of("cluster: {preset: ideal}\nredistribute:\n  source: " + source + "\n  target: " +
                    target + "\n  tensors: [{name: w, shape: [8000000000], dtype: int8}]",
                settings)
      ->floor.seconds;
}

TEST(Floor, OnlyTheNicsOfTheJobsRanksCount) {
  EXPECT_DOUBLE_EQ(
      floor_of("{mesh: 2, placements: S(0)}", "{mesh: 8, ranks: 8-15, placements: S(0)}"),
      8.0 / 100);
}

TEST(Floor, ReplicatedDataMayLeaveFromAnyHolder) {
  EXPECT_DOUBLE_EQ(floor_of("{mesh: 3, ranks: [0, 8, 16], placements: R}",
                            "{mesh: 8, ranks: 24-31, placements: S(0)}"),
                   8.0 / 150);
}

TEST(Floor, AnAllReduceIsTwiceAnAllGatherUnlessTheSwitchReduces) {
  const std::string all = "{mesh: 8, ranks: 0-7, placements: R}";
  EXPECT_DOUBLE_EQ(floor_of("{mesh: 8, placements: S(0)}", all), 7.0 / 450);
  EXPECT_DOUBLE_EQ(floor_of("{mesh: 8, placements: P}", all), 14.0 / 450);
  EXPECT_DOUBLE_EQ(
      floor_of("{mesh: 8, placements: P}", all, {"cluster.nvlink.in_switch_reduction=true"}),
      8.0 / 450);
}

}  // namespace
}  // namespace restitch::test
