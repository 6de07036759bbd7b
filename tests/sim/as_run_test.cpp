// What is timed is what runs: the simulator against the exported programs, and against hand
// calculations of sliced chains.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "restitch/export/rank_programs.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/program/groups.hpp"
#include "restitch/program/program.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/verify/verify.hpp"
#include "sim/simulate.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

/// 1 GB goes from one rank to two, and a pair reaches a fifth of a NIC's rate.
constexpr std::string_view capped_pairs = R"(
cluster: {preset: ideal, gpus_per_node: 1, nic: {pair_rate: 10 GB/s}}
redistribute:
  source: {mesh: [1], placements: [R]}
  target: {mesh: [2], placements: [R]}
  tensors: [{name: w, shape: [500000000], dtype: bf16}])";

Plan as_own_sends(Plan plan) {
  plan.schedule.timed_as_library = plan.schedule.one_sided = false;
  return plan;
}

Json exported_ranks(const Plan& plan) {
  std::stringstream text;
  write_rank_programs(text, plan);
  return Json::parse(text).at("ranks");
}

Index exported_bytes(const Json& view) {
  return view["shape"][0].get<Index>() * size_of(parse_dtype(view["dtype"].get<std::string>()));
}

/// The least time in which the pairs and links can carry the exported sends.
double seconds_to_carry(const Plan& plan) {
  std::map<std::pair<Rank, Rank>, double> sent;
  for (const Json& rank : exported_ranks(plan)) {
    for (const Json& step : rank["steps"]) {
      for (const Json& operation : step["operations"]) {
        if (operation["kind"] != "send" || !operation.contains("from")) continue;
        sent[{rank["rank"], operation["peer"]}] +=
            static_cast<double>(exported_bytes(operation["from"]));
      }
    }
  }
  const Topology& topology = plan.job->topology;
  std::vector<double> carried(topology.links().size());
  double seconds = 0;
  for (const auto& [pair, bytes] : sent) {
    seconds = std::max(seconds, bytes / topology.joint_wire(pair.first, pair.second).pair_rate);
    std::vector<LinkId> route;
    topology.append_route(pair.first, pair.second, route);
    for (const LinkId link : route) {
      seconds = std::max(seconds, (carried[link] += bytes) / topology.links()[link].rate);
    }
  }
  return seconds;
}

/// Returns how many of the plans had to be cut into other groups than their steps.
int expect_every_strategy_within_rates(const JobPtr& job) {
  int cut = 0;
  for (const std::string& strategy : strategy_names(job->workload())) {
    SCOPED_TRACE(strategy);
    try {
      const Plan planned = make_plan(job, strategy);
      EXPECT_FALSE(strategy == "auto" && planned.schedule.timed_as_library);
      if (planned.schedule.library) continue;
      const Plan plan = as_own_sends(planned);
      const double seconds = sim::simulate(*job, plan.schedule).seconds;
      EXPECT_GE(seconds, seconds_to_carry(plan) * (1 - 1e-6));
      EXPECT_GE(seconds, estimate_seconds(*job, plan.schedule) * (1 - 1e-6));
      const program::Groups groups(*job, plan.schedule);
      if (&groups.schedule() == &plan.schedule) continue;
      ++cut;
      EXPECT_EQ(error_of<CheckFailed>([&] { require_valid({job, strategy, groups.schedule()}); }),
                "no error");
    } catch (const NotApplicable&) {
      continue;
    }
  }
  return cut;
}

TEST(AsRun, NoPairAndNoLinkCarriesMoreThanItsRateAllows) {
  int cut = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector<std::string> caps{fmt::format("cluster.nic.pair_rate={} GB/s", 1 + seed % 7),
                                        fmt::format("cluster.nvlink.pair_rate={} GB/s", 5 + seed)};
    cut += expect_every_strategy_within_rates(job_of(random_scenario(seed), caps));
    // Those tensors are too small to be sliced.
    cut += expect_every_strategy_within_rates(
        job_of(fmt::format(R"(
cluster: {{preset: {}, gpus_per_node: {}}}
redistribute:
  source: {{mesh: [{}], placements: [Shard(0)]}}
  target: {{mesh: [{}, {}], placements: [Replicate(), Shard({})]}}
  tensors: [{{name: w, shape: [{}, 701], dtype: bf16}}])",
                           seed % 2 == 0 ? "ideal" : "h100", 1 + seed % 3, 1 + seed % 4,
                           2 + seed % 5, 1 + seed / 15, seed / 3 % 2, 300 + 37 * seed),
               caps));
  }
  EXPECT_GE(cut, 100);
}

TEST(AsRun, CollectivesKeepToTheRatesToo) {
  for (const char* op : {"broadcast", "all_gather", "all_to_all"}) {
    SCOPED_TRACE(op);
    expect_every_strategy_within_rates(job_of(fmt::format(R"(
cluster: {{gpus_per_node: 2, nic: {{pair_rate: 3 GB/s}}}}
collective: {{op: {}, ranks: 0-5, size: 6 MB}})",
                                                          op)));
  }
}

TEST(AsRun, AutoDoesNotAdoptALibrarysTime) {
  const JobPtr job = job_of(capped_pairs);
  const std::vector<Comparison> rows = sim::compare(job);
  // Rank 0 has two peers, so at most 20 GB/s leave it.
  EXPECT_GE(rows[0].report->time_s, 0.05);
  EXPECT_EQ(to_json(rows[0])["timed_as_library"], false);
  ASSERT_EQ(rows[1].strategy, "etha");
  EXPECT_NEAR(rows[1].report->time_s, 0.02, 1e-9);
  EXPECT_EQ(to_json(rows[1])["timed_as_library"], true);
  EXPECT_THAT(to_text(*rows[1].report), testing::HasSubstr("timed as the library"));
  EXPECT_THAT(to_text(rows), testing::ContainsRegex("etha, .*nccl-m2n: timed as the library"));
}

TEST(AsRun, AChainTakesAGroupForEachSliceAndOneMoreForEachRelay) {
  // One hop takes 100 ms and a group costs 1 ms, so the square root of 100 slices is best.
  const Plan plan = as_own_sends(make_plan(
      job_of(capped_pairs, {"options.bucket=1 GB", "cluster.host.per_bucket=1 ms"}), "etha"));
  EXPECT_NEAR(sim::simulate(*plan.job, plan.schedule).seconds, 11 * (0.010 + 0.001), 1e-9);
  EXPECT_NEAR(estimate_seconds(*plan.job, plan.schedule), 11 * (0.010 + 0.001), 1e-9);
  const Json relay = exported_ranks(plan)[1]["steps"];
  ASSERT_EQ(relay.size(), 11U);
  EXPECT_EQ(relay[5]["operations"].size(), 2U);
  EXPECT_EQ(exported_bytes(relay[5]["operations"][0]["to"]), 100'000'000);
}

TEST(AsRun, OneSidedPutsAreChargedNeitherPackingNorScratch) {
  const JobPtr job = job_of(capped_pairs, {"cluster.gpu.memory_bandwidth=1 GB/s",
                                           "redistribute.target.placements=[Shard(1)]",
                                           "redistribute.tensors.w.shape=[500, 1000000]"});
  const sim::Run run = sim::run(job, "nccl-m2n");
  EXPECT_NEAR(run.trace.seconds, 0.02, 1e-9);
  EXPECT_EQ(make_report(run.plan, run.trace).peak_extra_bytes, 0);
  // Our own sends pack it first, which reads and writes 1 GB.
  EXPECT_GT(sim::simulate(*job, as_own_sends(run.plan).schedule).seconds, 2);
}

TEST(AsRun, HowAPlanIsTimedSurvivesSaving) {
  for (const char* strategy : {"auto", "etha", "nccl-m2n"}) {
    const Plan planned = make_plan(job_of(capped_pairs), strategy);
    for (const Plan& plan : {planned, as_own_sends(planned)}) {
      std::stringstream text;
      write_saved(text, plan);
      EXPECT_TRUE(parse_saved(text.str(), "plan.json").plan.schedule == plan.schedule) << strategy;
    }
  }
}

TEST(AsRun, NoGroupHasMoreThan256CallsAndAnAllToAllStaysEven) {
  const JobPtr job = job_of(R"(
cluster: {preset: ideal, gpus_per_node: 1}
redistribute:
  source: {mesh: [200], placements: [Shard(0)]}
  target: {mesh: [200], ranks: 0-199, placements: [Shard(1)]}
  tensors: [{name: w, shape: [200, 200], dtype: int8}])");
  const Plan plan = make_plan(job, "etha");
  for (const Rank rank : {0, 77, 199}) {
    std::vector<std::size_t> calls;
    for (const program::Step& step : program::lower(plan, rank).steps) {
      if (!step.messages.empty()) calls.push_back(step.messages.size());
    }
    EXPECT_THAT(calls, testing::ElementsAre(256, 2 * 199 - 256));
  }
}

TEST(AsRun, MessagesStartOnMultiplesOf16Bytes) {
  const JobPtr job =
      job_of(capped_pairs, {"redistribute.tensors.w.shape=[500000003]",
                            "redistribute.target.mesh=[5]", "cluster.gpus_per_node=2"});
  for (const char* strategy : {"auto", "etha", "gather-broadcast", "stripe-gather", "nccl-m2n"}) {
    for (const program::Step& step : program::lower(make_plan(job, strategy), 3).steps) {
      for (const program::Message& message : step.messages) {
        ASSERT_EQ(message.offset % 16, 0) << strategy;
      }
    }
  }
}

}  // namespace
}  // namespace restitch::test
