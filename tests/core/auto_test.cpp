#include <fmt/core.h>
#include <gmock/gmock.h>

#include <regex>

#include "restitch/planner/auto/pipeline.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/naive_run.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

/// 16 ranks send 64 MB each to two nodes that both need all of it.
constexpr std::string_view two_replicas = R"(
cluster: {preset: ideal}
redistribute:
  source: {mesh: [16], placements: [Shard(0)]}
  target: {mesh: [16], placements: [Replicate()]}
  tensors: [{name: w, shape: [16000, 64000], dtype: int8}]
)";

Index network_bytes_of(const Plan& plan) {
  Index bytes = 0;
  for (const Operation& operation : plan.schedule.operations) {
    if (operation.lane == Lane::network) bytes += operation.bytes();
  }
  return bytes;
}

Plan pipeline_of(const JobPtr& job, const Tuning& tuning) {
  Plan plan{job, "auto", plan_pipeline(*job, pace_of(*job), tuning)};
  require_valid(plan);
  return plan;
}

TEST(Pipeline, MovesEveryElementUnderEveryTuning) {
  for (unsigned seed = 1000; seed < 1300; ++seed) {
    const std::string scenario = random_scenario(seed);
    SCOPED_TRACE(scenario);
    const Tuning tuning{.chunk_bytes = Index{16} << seed % 5,
                        .chunks_per_round = 1 + static_cast<int>(seed % 2),
                        .spread = static_cast<Spread>(seed % 3),
                        .nic_use = static_cast<NicUse>(seed / 3 % 3),
                        .in_order = seed % 4 < 2,
                        .idle_rounds = static_cast<int>(seed / 9 % 3)};
    ASSERT_EQ(naive_run(pipeline_of(job_of(scenario), tuning)), "");
  }
}

TEST(Pipeline, BringsEachByteIntoANodeOnceOverAllItsNics) {
  const Plan plan = pipeline_of(job_of(two_replicas), {.chunk_bytes = 4'000'000});
  EXPECT_EQ(network_bytes_of(plan), 2 * 1'024'000'000);
  const std::vector<Index> bytes = link_bytes(plan.job->topology, plan.schedule);
  for (Rank rank = 16; rank < 32; ++rank)
    EXPECT_EQ(bytes[plan.job->topology.nic(rank, Direction::in)], 128'000'000) << rank;
}

TEST(Pipeline, RelaysOverTheNicsOfNeighbours) {
  // Rank 0 alone holds the tensor; the others of its node have empty shards.
  const JobPtr job =
      job_of(two_replicas, {"redistribute.source.mesh=[8]",
                            "redistribute.target={mesh: [8], placements: [Shard(1)]}",
                            "redistribute.tensors.w.shape=[1, 1024000000]"});
  EXPECT_DOUBLE_EQ(job->floor.seconds, 1.024 / 400);
  const std::vector<Index> bytes =
      link_bytes(job->topology, pipeline_of(job, {.chunk_bytes = 2'000'000}).schedule);
  for (Rank rank = 0; rank < 8; ++rank)
    EXPECT_LE(bytes[job->topology.nic(rank, Direction::out)], 132'000'000) << rank;
}

TEST(Pipeline, ReducesInsideANodeAndSendsTheNarrowDtype) {
  const JobPtr job =
      job_of(two_replicas,
             {"redistribute.source={mesh: [8], placements: [Partial()]}",
              "redistribute.target={mesh: [8], placements: [Shard(0)]}",
              "redistribute.tensors.w.dtype=float32", "redistribute.tensors.w.target_dtype=bf16"});
  EXPECT_EQ(network_bytes_of(pipeline_of(job, {.chunk_bytes = 16'000'000})),
            Index{2} * 1'024'000'000);
}

TEST(Pipeline, MemoryFollowsTheChunkNotTheTensor) {
  const JobPtr job =
      job_of(two_replicas, {"cluster.nic.per_node=2", "redistribute.target.mesh=[24]",
                            "redistribute.source.placements=[S(1)]"});
  for (const Index chunk : {4'000'000, 500'000}) {
    const Plan plan =
        pipeline_of(job, {.chunk_bytes = chunk, .nic_use = NicUse::gateway, .idle_rounds = 0});
    EXPECT_LE(std::ranges::max(extra_bytes(*job, plan.schedule)), 24 * chunk);
  }
}

TEST(Auto, CopiesLocallyWhatARankAlreadyHolds) {
  const Plan plan = make_plan(
      job_of(two_replicas, {"redistribute.source.placements=[R]",
                            "redistribute.target={mesh: [16], ranks: 0-15, placements: [S(1)]}"}),
      "auto");
  EXPECT_EQ(plan.job->demand.needed_bytes(), 0);
  EXPECT_TRUE(std::ranges::all_of(plan.schedule.operations,
                                  [](const Operation& op) { return op.kind == OpKind::copy; }));
  EXPECT_EQ(plan.schedule.operations.size(), 16U);
}

TEST(Auto, GoesRoundADeadNicThatStopsTheBaselines) {
  const JobPtr job =
      job_of(two_replicas, {"redistribute.target={mesh: [8], placements: [Shard(1)]}",
                            "cluster.faults=[{node: 2, nic: 5, bandwidth: dead}]"});
  EXPECT_DOUBLE_EQ(job->floor.seconds, 1.024 / 350);
  EXPECT_THAT(error_of<NotApplicable>([&] { make_plan(job, "direct"); }),
              testing::HasSubstr("dead link: NIC 5 of node 2"));
  EXPECT_LT(estimate_seconds(*job, make_plan(job, "auto").schedule), 1.05 * job->floor.seconds);
}

TEST(Auto, KeepsACapOrNamesTheSmallestThatWouldDo) {
  const auto capped = [](Index cap) {
    return job_of(two_replicas, {"redistribute.target={mesh: [2, 4], placements: [R, S(1)]}",
                                 "redistribute.tensors.w.shape=[1600, 32000]",
                                 fmt::format("options.extra_memory={}", cap)});
  };
  const std::string message = error_of([&] { make_plan(capped(1000), "auto"); });
  std::smatch match;
  ASSERT_TRUE(std::regex_search(
      message, match,
      std::regex("options.extra_memory: .* the smallest cap that would do is (\\d+) B")))
      << message;
  const Index smallest = std::stoll(match[1]);
  for (const Index cap : {smallest, 3 * smallest}) {
    const Plan plan = make_plan(capped(cap), "auto");
    EXPECT_LE(std::ranges::max(extra_bytes(*plan.job, plan.schedule)), cap);
  }
  EXPECT_THAT(error_of([&] { make_plan(capped(smallest / 2), "auto"); }),
              testing::HasSubstr(match[1].str()));
  EXPECT_THAT(error_of<NotApplicable>([&] { make_plan(capped(smallest), "gather-broadcast"); }),
              testing::HasSubstr("above options.extra_memory"));
}

TEST(Auto, ReducesAcrossNodesNearTheFloorInBoundedMemory) {
  const JobPtr job =
      job_of(two_replicas, {"redistribute.source={mesh: [4, 8], placements: [P, S(1)]}",
                            "redistribute.target={mesh: [2, 4], placements: [R, S(0)]}",
                            "options.extra_memory=32 MiB"});
  EXPECT_LT(estimate_seconds(*job, make_plan(job, "auto").schedule), 1.15 * job->floor.seconds);
}

TEST(Auto, TenTimesTheTensorsTakeNoMoreOperations) {
  const auto operations = [](int count) {
    const JobPtr job = job_of(two_replicas, {fmt::format("redistribute.tensors.w.count={}", count),
                                             "redistribute.target.placements=[S(1)]"});
    return make_plan(job, "auto").schedule.operations.size();
  };
  EXPECT_LE(operations(800), operations(80) * 11 / 10);
}

}  // namespace
}  // namespace restitch::test
