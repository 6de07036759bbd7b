// Times on mixed clusters, against hand calculations. The weights are 100 GB unless said otherwise.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "restitch/planner/strategy.hpp"
#include "restitch/verify/verify.hpp"
#include "sim/simulate.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

/// A trainer sharded over `trainers` GPUs, and `engines` engines of 8 GPUs each.
JobPtr fleet_job(std::string_view cluster, int trainers, int engines,
                 const std::vector<std::string>& settings = {}) {
  return job_of(fmt::format(R"(
cluster: {{preset: ideal, {}}}
redistribute:
  source: {{mesh: [{}], placements: [S(0)]}}
  target: {{mesh: [{}, 8], placements: [R, S(1)]}}
  tensors: [{{name: w, shape: [320000, 312500], dtype: int8}}]
)",
                            cluster, trainers, engines),
                settings);
}

/// Nothing beats the hand calculation, the floor finds it, and `auto` is within 5% of it.
Plan expect_near_by_hand(const JobPtr& job, double seconds) {
  const sim::Run run = sim::run(job, "auto");
  EXPECT_NEAR(job->floor.seconds, seconds, 1e-4 * seconds) << job->floor.cause;
  EXPECT_GE(run.trace.seconds, seconds * (1 - 1e-4));
  EXPECT_LE(run.trace.seconds, 1.05 * seconds) << run.plan.schedule.method;
  return run.plan;
}

double gigabytes_between(const Plan& plan, int from, int to) {
  const Topology& topology = plan.job->topology;
  return static_cast<double>(link_bytes(topology, plan.schedule)[topology.bridge(from, to)]) / 1e9;
}

constexpr std::string_view three_sites =
    "pools: [{nodes: 1, site: a}, {nodes: 1, site: b}, {nodes: 1, site: c}], links: ["
    "{between: [a, b], bandwidth: 100 Gb/s, latency: 30 ms}, "
    "{between: [b, c], bandwidth: 100 Gb/s, latency: 30 ms}";

JobPtr chain_job(const std::vector<std::string>& settings = {}) {
  return fleet_job(fmt::format("{}]", three_sites), 8, 2, settings);
}

TEST(Fleets, SlowerNicsOnOneSideSetTheTime) {
  // Each engine's node takes in everything through 4 x 25 GB/s.
  expect_near_by_hand(
      fleet_job("pools: [{nodes: 2}, {nodes: 2, nic: {per_node: 4, bandwidth: 200 Gb/s}}]", 16, 2),
      1);
  // One node of 8 x 12.5 GB/s puts out one copy, which the engines pass on.
  expect_near_by_hand(
      fleet_job("pools: [{nodes: 1, nic: {bandwidth: 100 Gb/s}}, {nodes: 3}]", 8, 3), 1);
}

TEST(Fleets, OneCopyEntersASiteWithManyEngines) {
  const Plan plan = expect_near_by_hand(
      fleet_job("pools: [{nodes: 2, site: east}, {nodes: 6, site: west}], "
                "links: [{between: [east, west], bandwidth: 100 Gb/s, latency: 30 ms}]",
                16, 6),
      8);
  EXPECT_DOUBLE_EQ(gigabytes_between(plan, 0, 1), 100);
  EXPECT_DOUBLE_EQ(gigabytes_between(plan, 1, 0), 0);
}

TEST(Fleets, AChainOfThreeSitesTakesTheTimeOfOneLink) {
  const Plan plan = expect_near_by_hand(chain_job(), 8);
  EXPECT_DOUBLE_EQ(gigabytes_between(plan, 0, 1), 100);
  EXPECT_DOUBLE_EQ(gigabytes_between(plan, 1, 2), 100);
}

TEST(Fleets, ASiteThatNeedsNothingRelaysThroughTheJobsRanks) {
  // Half of the trainer is in a and half in b. All of it goes to c, over the one link from b.
  const JobPtr job = job_of(fmt::format(R"(
cluster: {{preset: ideal, {}]}}
redistribute:
  source: {{mesh: [2, 8], placements: [S(0), S(0)]}}
  target: {{mesh: [8], placements: [S(1)]}}
  tensors: [{{name: w, shape: [320000, 312500], dtype: int8}}]
)",
                                        three_sites));
  const Plan plan = expect_near_by_hand(job, 8);
  EXPECT_DOUBLE_EQ(gigabytes_between(plan, 0, 1), 50);
}

TEST(Fleets, InATriangleBothSitesGetEverythingInHalfTheTimeOfOneLink) {
  const Plan plan = expect_near_by_hand(
      fleet_job(
          fmt::format("{}, {{between: [a, c], bandwidth: 100 Gb/s, latency: 30 ms}}]", three_sites),
          8, 2),
      4);
  EXPECT_NEAR(gigabytes_between(plan, 0, 1) + gigabytes_between(plan, 2, 1), 100, 1e-9);
  EXPECT_NEAR(gigabytes_between(plan, 0, 2) + gigabytes_between(plan, 1, 2), 100, 1e-9);
}

TEST(Fleets, AnAllReduceCrossesALinkOnceEachWay) {
  const JobPtr job = job_of(R"(
cluster:
  preset: ideal
  pools: [{nodes: 2, site: a}, {nodes: 2, site: b}]
  links: [{between: [a, b], bandwidth: 8 Gb/s, latency: 1 ms}]
collective: {op: all_reduce, ranks: 0-31, size: 4 GB, dtype: float32}
)");
  const Plan plan = expect_near_by_hand(job, 4);
  EXPECT_NEAR(gigabytes_between(plan, 0, 1), 4, 1e-6);
  EXPECT_THAT(error_of<NotApplicable>([&] { make_plan(job, "nccl"); }), HasSubstr("one site only"));
}

TEST(Fleets, NothingCrossesALinkThatIsMissing) {
  const JobPtr chain = chain_job();
  EXPECT_EQ(error_of<NotApplicable>([&] { make_plan(chain, "direct"); }),
            "it would need the missing link from a to c");
  const JobPtr triangle =
      fleet_job(fmt::format("{}, {{between: [a, c], bandwidth: 1 Gb/s}}]", three_sites), 8, 2);
  EXPECT_THAT(verify(*chain, make_plan(triangle, "direct").schedule),
              testing::Contains(HasSubstr("the missing link from a to c")));
}

TEST(Fleets, ASiteThatCannotBeReachedIsNamed) {
  EXPECT_THAT(error_of([] { chain_job({"cluster.links=[{between: [a, b], bandwidth: 1 Gb/s}]"}); }),
              HasSubstr("site c cannot be reached from sites a, b"));
  // The job has no rank in b.
  EXPECT_THAT(error_of([] {
                chain_job({"redistribute.target.mesh=[1, 8]", "redistribute.target.pool=pool2"});
              }),
              HasSubstr("site c cannot be reached from site a"));
}

constexpr const char* source_on_host = "redistribute.source.memory=host";
constexpr const char* target_on_host = "redistribute.target.memory=host";

TEST(HostMemory, PcieOverlapsWithTheNetwork) {
  // A GPU moves 12.5 GB: in 0.5 s over PCIe of 25 GB/s, and in 0.25 s over its NIC.
  for (const auto& settings : std::vector<std::vector<std::string>>{
           {source_on_host}, {target_on_host}, {source_on_host, target_on_host}}) {
    expect_near_by_hand(fleet_job("pcie: {bandwidth: 25 GB/s}", 8, 1, settings), 0.5);
    expect_near_by_hand(fleet_job("pcie: {bandwidth: 64 GB/s}", 8, 1, settings), 0.25);
  }
}

TEST(HostMemory, AValueIsReadOnceForAllEngines) {
  expect_near_by_hand(fleet_job("pcie: {bandwidth: 25 GB/s}", 8, 3, {source_on_host}), 0.5);
}

TEST(HostMemory, ReplicasShareTheReading) {
  // Each of 8 GPUs has all 100 GB on its host and needs it: it reads an eighth, at 25 GB/s.
  expect_near_by_hand(
      fleet_job("pcie: {bandwidth: 25 GB/s}", 8, 1,
                {source_on_host, "redistribute.source.placements=[R]",
                 "redistribute.target.ranks=0-7", "redistribute.target.placements=[R, R]"}),
      0.5);
}

TEST(HostMemory, TakesNoGpuMemoryAndEveryStrategyPaysForIt) {
  const JobPtr job =
      fleet_job("pcie: {bandwidth: 25 GB/s}", 8, 1, {source_on_host, target_on_host});
  int reports = 0;
  for (const Comparison& row : sim::compare(job)) {
    if (!row.report) continue;
    ++reports;
    EXPECT_EQ(row.report->peak_total_bytes, row.report->peak_extra_bytes) << row.strategy;
    EXPECT_GT(row.report->time_s, 0.5) << row.strategy;
  }
  EXPECT_GE(reports, 5);
}

TEST(HostMemory, NoMessageMayTouchIt) {
  const std::vector<std::string> rows{"redistribute.target.placements=[R, S(0)]"};
  const Schedule from_gpu = make_plan(fleet_job("nodes: 2", 8, 1, rows), "direct").schedule;
  EXPECT_THAT(verify(*fleet_job("nodes: 2", 8, 1, {rows[0], source_on_host}), from_gpu),
              testing::Contains(HasSubstr("touches host memory")));
}

}  // namespace
}  // namespace restitch::test
