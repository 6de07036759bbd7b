#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view four_by_one = R"(
cluster: {preset: ideal, gpus_per_node: 4}
redistribute:
  source: {mesh: [4], placements: [Shard(0)]}
  target: {mesh: [2, 2], placements: [Shard(0), Shard(1)]}
  tensors: [{name: w, shape: [8, 4], dtype: float32}]
)";

class Commands : public testing::Test {
 protected:
  TempFolder folder;
  std::string file = folder.write("four by \u00f6ne.yaml", four_by_one);
};

TEST_F(Commands, RunReportsTheContractsKeys) {
  const Json report = restitch({"run", file, "--json", "--strategy", "direct"}).json();
  EXPECT_EQ(report["scenario"], "four by \u00f6ne");
  EXPECT_EQ(report["strategy"], "direct");
  EXPECT_EQ(report["verified"], true);
  EXPECT_EQ(report["needed_bytes"], 128);
  EXPECT_EQ(report["network_bytes"], 128);
  EXPECT_EQ(report["nvlink_bytes"], 0);
  EXPECT_DOUBLE_EQ(report["floor_s"].get<double>(), 128 / 200e9);
  for (const char* key : {"time_s", "peak_extra_bytes", "operations", "bottleneck"})
    EXPECT_TRUE(report.contains(key)) << key;
}

TEST_F(Commands, TheReportFitsOneScreen) {
  const Outcome outcome = restitch({"run", file});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_LE(std::ranges::count(outcome.out, '\n'), 24);
  for (const char* word : {"simulated", "the floor", "bottleneck", "NVLink", "extra", "assumes"})
    EXPECT_THAT(outcome.out, HasSubstr(word));
}

TEST_F(Commands, CompareSkipsWithAReason) {
  const Json results = restitch({"compare", file, "--json"}).json()["results"];
  ASSERT_EQ(results.size(), 7U);
  EXPECT_EQ(results[0]["strategy"], "auto");
  EXPECT_EQ(results[6],
            (Json{{"strategy", "dtensor"},
                  {"skipped", "DTensor.redistribute needs source and target on the same mesh"}}));
}

TEST_F(Commands, LayoutGivesBoxesOffsetsAndStrides) {
  const Json layout = restitch({"layout", file, "--json"}).json();
  EXPECT_EQ(
      layout["target"]["7"],
      Json::parse(R"([{"box": [[4, 8], [2, 4]], "buffer": "w", "offset": 0, "strides": [2, 1]}])"));
  EXPECT_THAT(restitch({"layout", file}).out, HasSubstr("4:8 |  6  |  7  |"));
  const Json sparse =
      restitch({"layout", file, "--json", "--set", "redistribute.tensors.w.shape=[6, 4]"}).json();
  EXPECT_EQ(sparse["source"]["3"], Json::array());
}

TEST_F(Commands, MapShowsTheStages) {
  const Json map = restitch({"map", file, "--json"}).json();
  EXPECT_EQ(map["grid"], Json::parse("[4, 2]"));
  EXPECT_EQ(map["base"], 5);
  EXPECT_EQ(map["stamps"], Json::parse("[[0, 1], [25, 26], [50, 51], [75, 76]]"));
  EXPECT_EQ(map["routes"][7], Json::parse(R"({"from": [3, [0, 1]], "to": [[7, [1, 0]]]})"));
  EXPECT_THAT(restitch({"map", file}).out,
              HasSubstr("rank 3's cell (0,1) is (3*5 + 0)*5 + 1 = 76"));
}

TEST_F(Commands, APlanIsDeterministicAndRunsAsItsScenarioDoes) {
  ASSERT_EQ(restitch({"plan", file, "-o", folder.path("a.json")}).status, 0);
  ASSERT_EQ(restitch({"plan", file, "-o", folder.path("b.json")}).status, 0);
  EXPECT_EQ(read_text(folder.path("a.json")), read_text(folder.path("b.json")));
  EXPECT_EQ(restitch({"verify", folder.path("a.json"), "--json"}).json()["verified"], true);
  EXPECT_EQ(restitch({"run", folder.path("a.json"), "--json"}).out,
            restitch({"run", file, "--json"}).out);
}

TEST_F(Commands, ASettingThatASavedPlanWouldIgnoreIsRefused) {
  const std::string plan = folder.path("plan.json");
  ASSERT_EQ(restitch({"plan", file, "-o", plan}).status, 0);
  EXPECT_EQ(restitch({"run", plan, "--set", "cluster.preset=a100"}).status, 2);
  EXPECT_EQ(restitch({"run", plan, "--set", "options.strategy=direct"}).status, 2);
  EXPECT_THAT(restitch({"run", plan, "--set", "cluster={preset: a100, gpus_per_node: 4}"}).out,
              HasSubstr("NVLink 300 GB/s"));
}

TEST_F(Commands, AWrongPlanFailsItsCheckAndIsNotRun) {
  ASSERT_EQ(restitch({"plan", file, "-o", folder.path("plan.json")}).status, 0);
  Json plan = Json::parse(read_text(folder.path("plan.json")));
  plan["operations"].erase(plan["operations"].size() - 1);
  const std::string broken = folder.write("broken.json", plan.dump(1));
  for (const char* command : {"verify", "run"}) {
    const Outcome outcome = restitch({command, broken});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("tensor w ["));
  }
}

TEST_F(Commands, BadInputIsOneLineAndStatusTwo) {
  const Outcome outcome = restitch({"run", file, "--json", "--set", "cluster.nic.bandwith=1 GB/s"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, testing::StartsWith("restitch: --set: cluster.nic.bandwith: unknown key "
                                               "'bandwith'; did you mean 'bandwidth'?"));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1);
  for (const auto& arguments :
       std::vector<std::vector<std::string>>{{"run"},
                                             {"rnu", file},
                                             {"run", folder.path("absent.yaml")},
                                             {"run", folder.path()},
                                             {"run", file, "--strategy", "fast"},
                                             {"run", file, "--strategy", "dtensor"},
                                             {"verify", file},
                                             {"plan", file},
                                             {"plan", file, "-o", file},
                                             {"plan", file, "-o", folder.path("absent/plan.json")},
                                             {"layout", file, "--tensor", "v"}}) {
    EXPECT_EQ(restitch(arguments).status, 2) << testing::PrintToString(arguments);
  }
}

TEST_F(Commands, ASweepReportsEveryPointAndAnUnmetExpectationFails) {
  const Outcome sweep = restitch({"run", file, "--json", "--set", "sweep={cluster.nodes: [2, 1]}"});
  EXPECT_EQ(sweep.status, 2);
  const Json results = sweep.json()["results"];
  EXPECT_EQ(results[0]["point"], (Json{{"cluster.nodes", 2}}));
  EXPECT_THAT(results[1]["error"].get<std::string>(), HasSubstr("rank 7 is beyond"));
  EXPECT_EQ(restitch({"run", file, "--set", "expect={needed_bytes: {max: 128}}"}).status, 0);
  EXPECT_EQ(restitch({"run", file, "--set", "expect={needed_bytes: {max: 127 B}}"}).status, 1);
  EXPECT_EQ(restitch({"run", file, "--set", "expect={needed: {max: 1}}"}).status, 2);
}

}  // namespace
}  // namespace restitch::test
