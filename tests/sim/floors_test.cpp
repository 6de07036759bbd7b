// The floors against hand calculations, and against every plan.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/planner/collective/scatter_gather.hpp"
#include "restitch/planner/strategy.hpp"
#include "sim/simulate.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

/// 1 GB goes from each of the first ranks to one of the others.
JobPtr pairs_job(const std::string& cluster, const std::string& from, const std::string& to,
                 int pairs) {
  const std::string count = std::to_string(pairs);
  const auto side = [&](const std::string& ranks) {
    return "{mesh: [" + count + "], placements: [Shard(0)], ranks: " + ranks + "}";
  };
  return job_of("cluster: " + cluster + "\nredistribute: {source: " + side(from) + ", target: " +
                side(to) + ", tensors: [{shape: [" + count + ", 1000000000], dtype: int8}]}");
}

TEST(Floors, RanksThatShareANicCountItOnce) {
  // Ranks 0 and 1 put out 2 GB over one NIC and two NVLinks.
  const JobPtr job = pairs_job("{preset: ideal, nic: {per_node: 4}, nvlink: {bandwidth: 1 GB/s}}",
                               "[0, 1]", "[2, 8]", 2);
  EXPECT_NEAR(job->floor.seconds, 2e9 / (50e9 + 2 * 1e9), 1e-9);
}

TEST(Floors, ASpineBoundsADomainOfSeveralPods) {
  // Two nodes with an uplink of 25 GB/s each put out 8 GB.
  const JobPtr job = pairs_job(
      "{preset: ideal, gpus_per_node: 4, nodes_per_domain: 2, nic: {per_node: 1},"
      " fabric: {nodes_per_leaf: 1, oversubscription: 2}}",
      "0-7", "8-15", 8);
  EXPECT_NEAR(job->floor.seconds, 8e9 / 50e9, 1e-9);
}

TEST(Floors, TheEffectiveOneCountsEfficiencyAndPairCaps) {
  const JobPtr one = pairs_job("{preset: h100}", "[0]", "[8]", 1);
  EXPECT_NEAR(one->floor.seconds, 1e9 / 50e9, 1e-9);
  EXPECT_NEAR(one->effective_floor.seconds, 1e9 / 39.5e9, 1e-9);
  EXPECT_NEAR(pairs_job("{preset: h100}", "0-7", "8-15", 8)->effective_floor.seconds,
              1e9 / (0.95 * 50e9), 1e-9);
}

void expect_none_beats_the_effective_floor(const JobPtr& job) {
  EXPECT_GE(job->effective_floor.seconds, job->floor.seconds * (1 - 1e-9));
  for (const Comparison& row : sim::compare(job)) {
    if (!row.report) continue;
    EXPECT_GE(row.report->time_s, row.report->effective_floor_s) << row.strategy;
    if (row.report->timed_as_library) continue;
    EXPECT_EQ(row.report->effective_floor_s, job->effective_floor.seconds) << row.strategy;
  }
}

TEST(Floors, NoPlanBeatsTheEffectiveOne) {
  for (unsigned seed = 500; seed < 520; ++seed) {
    SCOPED_TRACE(seed);
    expect_none_beats_the_effective_floor(
        job_of(random_scenario(seed, 1000),
               {"cluster.nic.efficiency=0.9", "cluster.nic.pair_rate=7 GB/s",
                "cluster.nvlink.efficiency=0.8", "cluster.nvlink.pair_rate=90 GB/s"}));
  }
  for (const std::string op : {"all_reduce", "reduce_scatter", "broadcast", "all_to_all"}) {
    for (const char* ranks : {"0-7", "[0, 8]", "4-11"}) {
      SCOPED_TRACE(op + " " + ranks);
      expect_none_beats_the_effective_floor(
          job_of("cluster: {preset: h100}\ncollective: {size: 256 MB, op: " + op +
                 ", ranks: " + ranks + "}"));
    }
  }
}

TEST(LargeCollectives, AnAllToAllPastTheLimitIsPredictedForNcclAndRefusedForPlans) {
  const JobPtr job =
      job_of("cluster: {preset: h100}\ncollective: {op: all_to_all, ranks: 0-4095, size: 1 GiB}");
  const sim::Run run = sim::run(job, "nccl");
  const Report report = make_report(run.plan, run.trace);
  const Index part = (Index{1} << 30) / 4096;
  EXPECT_NEAR(report.floor_s, 4088.0 * part / 50e9, 1e-9);
  EXPECT_EQ(report.needed_bytes, part * 4096 * 4095);
  EXPECT_EQ(report.network_bytes, part * 4096 * 4088);
  EXPECT_THAT(error_of<NotApplicable>([&] { make_plan(job, "auto"); }),
              testing::HasSubstr("the strategy nccl"));
}

TEST(LargeCollectives, AutoIsNoSlowerThanAFixedAlgorithmAndSaysWhenNcclIs) {
  for (const std::string op : {"all_reduce", "all_gather", "reduce_scatter"}) {
    const std::vector<Comparison> rows = sim::compare(
        job_of("cluster: {preset: h100}\ncollective: {size: 16 MB, ranks: 0-31, op: " + op + "}"));
    const Report& chosen = *rows[0].report;
    for (const Comparison& row : rows) {
      if (!row.report || row.report->timed_as_library) continue;
      EXPECT_LE(chosen.time_s, row.report->time_s * (1 + 1e-4)) << op << " " << row.strategy;
    }
    const bool says = std::ranges::any_of(
        chosen.notes, [](const std::string& note) { return note.starts_with("NCCL's own call"); });
    EXPECT_EQ(says, rows.back().report->time_s * 1.01 < chosen.time_s) << op;
  }
}

TEST(LargeSyncs, ManyReplicasStayNearTheFloorAndBothSolversAgree) {
  const JobPtr job = job_of(R"(
cluster: {preset: h100}
weight_sync:
  model: Llama-3.1-70B
  source: {framework: fsdp2, gpus: 256}
  target: {framework: vllm, gpus: 256, tp: 8})");
  const Schedule schedule = collective::plan_scatter_gather(*job, limits::total_bytes, 50'000);
  const double seconds = sim::simulate(*job, schedule).seconds;
  EXPECT_LE(seconds, 1.10 * job->floor.seconds);
  EXPECT_NEAR(sim::simulate(*job, schedule, sim::Driver::own).seconds, seconds, 1e-4 * seconds);
}

}  // namespace
}  // namespace restitch::test
