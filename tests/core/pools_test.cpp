#include <gmock/gmock.h>

#include <sstream>

#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

/// Ranks 0-15 are nodes 0-1, ranks 16-27 nodes 2-4, and the last pool is open.
constexpr std::string_view three_pools = R"(
cluster:
  nic: {latency: 9 us}
  pools:
    - {name: train, preset: h100, nodes: 2, site: east}
    - {name: spare, preset: gb200-nvl72, nodes: 3, site: east, pcie: {bandwidth: 225 GB/s}}
    - {name: rollout, preset: a100, nic: {per_node: 4}, site: west, faults: [{node: 1, nic: 0, bandwidth: dead}]}
  links: [{between: [east, west], bandwidth: 100 Gb/s, latency: 30 ms}]
  faults: [{node: 1-2, nic: [0, 2-3], bandwidth: 1 GB/s}]
redistribute:
  source: {mesh: [4], placements: [S(0)]}
  target: {mesh: [12], placements: [R], pool: rollout}
  tensors: [{name: w, shape: [64, 64], dtype: int8}]
)";

TEST(Pools, RanksNodesAndFaultsRunThroughThem) {
  const JobPtr job = job_of(three_pools);
  const Topology& topology = job->topology;
  EXPECT_EQ(job->workload().ranks.back(), 39);
  ASSERT_EQ(topology.gpus(), 44);
  for (const auto& [rank, node, domain, site] :
       {std::array{15, 1, 1, 0}, {16, 2, 2, 0}, {27, 4, 2, 0}, {28, 5, 3, 1}, {36, 6, 4, 1}}) {
    EXPECT_EQ(topology.node_of(rank), node);
    EXPECT_EQ(job->cluster().node_of(rank), node);
    EXPECT_EQ(topology.domain_of(rank), domain);
    EXPECT_EQ(job->cluster().domain_of(rank), domain);
    EXPECT_EQ(topology.site_of(rank), site);
  }
  const auto nic = [&](Rank rank) {
    return topology.links()[topology.nic(rank, Direction::in)].bandwidth;
  };
  EXPECT_THAT((std::array{nic(0), nic(8), nic(9), nic(11), nic(18), nic(20), nic(28), nic(37)}),
              testing::ElementsAre(50e9, 1e9, 50e9, 1e9, 1e9, 50e9, 25e9, 0));
  EXPECT_DOUBLE_EQ(topology.joint_wire(0, 16).latency, 9e-6);
  EXPECT_DOUBLE_EQ(topology.joint_wire(0, 28).latency, 30.009e-3);
}

TEST(Pools, ReadBackExactlyAndAreSavedWithAPlan) {
  const JobPtr job = job_of(three_pools);
  EXPECT_EQ(job_of(to_yaml_text(job->scenario.document))->cluster(), job->cluster());
  const TempFolder folder;
  const std::string file = folder.write(
      "fleet.json", "{\"cluster\": " + to_json_text(job->scenario.document.at("cluster")) + "}");
  EXPECT_EQ(job_of(three_pools, {"cluster={from: " + file + "}"})->cluster(), job->cluster());
  std::ostringstream out;
  write_saved(out, make_plan(job, "auto"));
  EXPECT_EQ(parse_saved(out.str(), "plan.json").plan.job->topology.graph(), job->topology.graph());
}

TEST(Pools, ASideStartsInItsPoolAfterTheSource) {
  const auto ranks = [](std::vector<std::string> settings) {
    settings.emplace_back("cluster.pools.rollout.nodes=2");
    return job_of(three_pools, settings)->workload().ranks;
  };
  EXPECT_EQ(ranks({"redistribute.target.pool=train"}).back(), 15);
  EXPECT_EQ(ranks({"redistribute.source.pool=spare"}).front(), 16);
  const std::vector<Rank> synced =
      ranks({"redistribute=",
             "weight_sync={model: Llama-3.1-8B, only: [lm_head*], source: {framework: fsdp2, "
             "gpus: 2, pool: spare}, target: {framework: vllm, gpus: 1, pool: rollout}}"});
  EXPECT_THAT(synced, testing::ElementsAre(16, 17, 28));
}

TEST(Pools, MistakesAreNamed) {
  for (const auto& [setting, message] : std::vector<std::pair<std::string, std::string>>{
           {"cluster.pools=[]", "there is no pool"},
           {"cluster.nodes=4", "each has its own `nodes`"},
           {"cluster.pools.0={site: east}", "only the last pool"},
           {"cluster.pools.spare.name=train", "two pools are named 'train'"},
           {"cluster.pools.train.pools=[]", "unknown key"},
           {"cluster.links.0.between=[east, wset]", "did you mean 'west'"},
           {"cluster.links.0.between=[east, east]", "two different sites"},
           {"cluster.links.0.between=[east]", "joins two sites"},
           {"cluster.links=", "site west cannot be reached from site east"},
           {"cluster.faults.0.node=7", "node 2 of pool 'rollout', but the nodes are 0-1"},
           {"cluster.faults.0.node=6", "named twice"},
           {"cluster.faults.0.nic=4", "cluster.faults.0.nic"},
           {"cluster.faults.0.node=2-1", "cluster.faults.0.node"},
           {"redistribute.target.pool=rolout", "did you mean 'rollout'"},
           {"redistribute.target.ranks=4-15", "start elsewhere"}}) {
    EXPECT_THAT(error_of([&, &setting = setting] { job_of(three_pools, {setting}); }),
                testing::HasSubstr(message))
        << setting;
  }
}

}  // namespace
}  // namespace restitch::test
