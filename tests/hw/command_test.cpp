#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "tests/support/harness.hpp"

namespace restitch::hw {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr std::string_view command_scenario = R"(
cluster: {gpus_per_node: 2}
redistribute:
  source: {mesh: [4], placements: [Shard(0)]}
  target: {mesh: [2, 2], placements: [Replicate(), Shard(1)]}
  tensors: [{name: w, shape: [512, 512], dtype: bfloat16}]
)";
constexpr Index command_target_bytes = 2 * 512 * 512 * 2;

Words joined_words(Words first, const Words& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

class HwCommand : public testing::Test {
 protected:
  [[nodiscard]] Words hw_words(const Words& arguments) const {
    return joined_words({test::program("restitch-hw"), file}, arguments);
  }
  [[nodiscard]] test::Outcome hw(const Words& arguments) const {
    return test::execute(hw_words(arguments));
  }

  test::TempFolder folder;
  std::string file = folder.write("job.yaml", command_scenario);
};

class UnderMpi : public HwCommand {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(RESTITCH_LAUNCHER)) GTEST_SKIP() << "built without MPI";
  }
  static test::Outcome launch(int processes, const Words& command) {
    return test::execute(joined_words({RESTITCH_LAUNCHER, "--allow-run-as-root", "--oversubscribe",
                                       "-n", std::to_string(processes)},
                                      command));
  }
};

TEST_F(HwCommand, TheTraceDoesNotReplaceTheScenario) {
  const test::Outcome outcome = hw({"--backend", "cpu", "--trace", file});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("replace its own input"));
  EXPECT_EQ(read_text(file), command_scenario);
}

TEST_F(HwCommand, RunsASavedPlanAndSavesItsTrace) {
  const Plan plan = make_plan(test::job_of(command_scenario), "gather-broadcast");
  const Trace simulated{"simulated", 0.25, std::vector<Span>(plan.schedule.operations.size())};
  std::ofstream out(file);
  write_saved(out, plan, &simulated);
  out.close();

  const test::Outcome outcome = hw({"--json", "--samples", "3", "--trace", folder.path("t.json")});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json json = outcome.json();
  EXPECT_EQ(json["backend"], "cpu");
  EXPECT_EQ(json["verified"], true);
  EXPECT_EQ(json["checked_bytes"], command_target_bytes);
  EXPECT_EQ(json["mismatches"], 0);
  EXPECT_EQ(json["predicted_s"], 0.25);
  const Json& measured = json["measured_s"];
  EXPECT_EQ(measured["samples"], 3);
  EXPECT_GT(measured["min"], 0);
  EXPECT_LE(measured["min"], measured["median"]);
  EXPECT_LE(measured["median"], measured["p95"]);
  EXPECT_GT(json["ranks"][7]["phases_s"]["local"]["median"], 0);

  const Saved saved = load_saved(folder.path("t.json"));
  EXPECT_EQ(saved.plan.schedule, plan.schedule);
  EXPECT_THAT(saved.trace->origin, HasSubstr("measured on CPU"));
  EXPECT_NEAR(saved.trace->seconds, measured["median"], 1e-8);
  for (const Span& span : saved.trace->spans) {
    EXPECT_LT(span.start, span.end);
    if (span.cause == no_operation) continue;
    EXPECT_LE(saved.trace->spans[span.cause].start, span.start);
  }
}

TEST_F(HwCommand, ASeededCorruptionIsNamedAndExitsOne) {
  const test::Outcome outcome = hw({"--corrupt", "5"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, ContainsRegex(R"(tensor w, rank [4-7], index \[[0-9]+, [0-9]+\])"));
}

TEST_F(HwCommand, ScaleSaysSo) {
  EXPECT_THAT(hw({"--scale", "1/4"}).out, HasSubstr("scaled to 0.25 of the bytes"));
  const Json bare = hw({"--set", "redistribute.tensors.w.count=1", "--scale", "--json"}).json();
  EXPECT_EQ(bare["scale"], 1) << "it fits as it is";
}

TEST_F(HwCommand, AScaledCapLeavesRoomForTheLeastChunks) {
  file = test::source_path("scenarios/dead-nic.yaml").string();
  EXPECT_EQ(hw({"--scale", "16MiB", "--samples", "1", "--json"}).json()["verified"], true);
}

TEST_F(HwCommand, RunsEachPointOfASweep) {
  const Json json = hw({"--json", "--set", "sweep={options.strategy: [direct, dtensor]}"}).json();
  EXPECT_EQ(json["verified"], true);
  EXPECT_EQ(json["results"][0]["checked_bytes"], command_target_bytes);
  EXPECT_EQ(json["results"][1]["point"]["options.strategy"], "dtensor");
  EXPECT_THAT(json["results"][1]["skipped"].get<std::string>(), HasSubstr("mesh"));
}

TEST_F(HwCommand, RefusesTooLittleMemory) {
  const test::Outcome outcome = hw({"--set", "redistribute.tensors.w.shape=[2e6, 2e6]", "--set",
                                    "options={strategy: direct, bucket: 1 TB}"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, ContainsRegex("too little memory.*need .*TB.*--scale"));
}

TEST_F(HwCommand, RefusesNcclsOwnCallOnTheCpu) {
  file = folder.write("sum.yaml", "collective: {op: all_reduce, ranks: 0-1, size: 8}");
  const test::Outcome outcome = hw({"--strategy", "nccl"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("only --backend gpu can call NCCL"));
}

TEST_F(HwCommand, RefusesBadOptions) {
  for (const Words& words :
       {Words{"--samples", "0"}, Words{"--backend", "tpu"}, Words{"--timeout", "5"},
        Words{"--scale", "8"}, Words{"--devices", "0"}}) {
    const test::Outcome outcome = hw(words);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(words[0]));
  }
}

TEST_F(HwCommand, WithoutAGpuSaysWhatIsMissing) {
  const test::Outcome outcome = test::execute(
      joined_words({"env", "CUDA_VISIBLE_DEVICES=-1"}, hw_words({"--backend", "gpu"})));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, ContainsRegex("no NVIDIA driver|no GPU|built without|driver is for"));
}

TEST_F(HwCommand, ValidateAddsTheSimulatedTime) {
  if (!RESTITCH_HAS_CLI) GTEST_SKIP() << "built without the simulator";
  const test::Outcome outcome = test::restitch({"validate", file, "--backend", "cpu", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.json()["predicted_s"],
            test::restitch({"run", file, "--json"}).json()["time_s"]);
}

TEST_F(UnderMpi, RanksSpreadOverProcessesThatPrintOneDocument) {
  for (const char* strategy : {"auto", "gather-broadcast"}) {
    const test::Outcome outcome =
        launch(3, hw_words({"--json", "--strategy", strategy, "--samples", "2"}));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.json()["processes"], 3);
    EXPECT_EQ(outcome.json()["checked_bytes"], command_target_bytes);
  }
}

TEST_F(UnderMpi, AMismatchInAnotherProcessIsReported) {
  const std::string program = test::program(RESTITCH_HAS_CLI ? "restitch" : "restitch-hw");
  const test::Outcome outcome =
      launch(2, joined_words(RESTITCH_HAS_CLI ? Words{program, "validate"} : Words{program},
                             {file, "--json", "--corrupt", "1", "--samples", "1"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.json()["mismatches"], 1);
  EXPECT_THAT(outcome.json()["faults"][0].get<std::string>(), ContainsRegex("rank [4-7]"));
}

TEST_F(UnderMpi, DifferentPlansAreRefused) {
  const test::Outcome outcome =
      launch(1, joined_words(hw_words({"--strategy", "direct", ":", "-n", "1"}),
                             hw_words({"--strategy", "gather-broadcast"})));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("different plans"));
}

TEST_F(UnderMpi, AStuckProcessEndsInATimeOut) {
  // The second process is stopped soon after the threads of its lanes have started.
  const std::string stuck = folder.write("stuck.sh", R"sh(
"$@" & until [ $(ls /proc/$!/task | wc -l) -ge 5 ]; do sleep 0.05; done
sleep 0.3; kill -STOP $!; trap 'kill -KILL $!' TERM; wait)sh");
  const Words run = hw_words({"--timeout", "2s", "--warmup", "10000", "--samples", "10000"});
  const test::Outcome outcome =
      launch(1, joined_words(joined_words(run, {":", "-n", "1", "sh", stuck}), run));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err,
              ContainsRegex("timed out after 2.*(operation [0-9]+|to (start|end) a run)"));
}

TEST(SelfTest, PassesOnAGpu) {
  const test::Outcome outcome = test::execute({test::program("restitch-hw"), "--self-test"});
  if (outcome.err.find("back end is unavailable") != std::string::npos) GTEST_SKIP() << outcome.err;
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST(SelfTest, PassesOnTheCpu) {
  const test::Outcome outcome =
      test::execute({test::program("restitch-hw"), "--self-test", "--backend", "cpu", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.json()["results"].size(), 12U);
  EXPECT_GT(outcome.json()["steps"][2]["queued_s"], 0);
  EXPECT_EQ(outcome.json()["kernels"][0]["share_of_plain_copy"], 1);
  EXPECT_GT(outcome.json()["kernels"][1]["bytes_per_s"], 0);
}

}  // namespace
}  // namespace restitch::hw
