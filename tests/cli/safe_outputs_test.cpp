// No command replaces a file that it reads, or leaves a draft behind.

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "restitch/base/draft.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

class SafeOutputs : public testing::Test {
 protected:
  void SetUp() override {
    const std::string sides =
        "source: {framework: fsdp2, gpus: 1}, target: {framework: vllm, gpus: 1}}";
    const std::string header = R"({"w":{"dtype":"F32","shape":[4,4],"data_offsets":[0,64]}})";
    files = {
        {"site.yaml", "cluster: {preset: ideal}"},
        {"model/config.json", R"({"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 8,
            "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 64})"},
        {"s.yaml", "cluster: {from: site.yaml}\nweight_sync: {model: model, " + sides},
        {"bare/a.safetensors", static_cast<char>(header.size()) + std::string(7, '\0') + header},
        {"bare/model.safetensors.index.json", R"({"weight_map": {"w": "a.safetensors"}})"},
        {"bare.yaml", "weight_sync: {model: bare, " + sides}};
    for (const auto& [name, content] : files) std::ignore = folder.write(name, content);
  }

  /// Runs a script in the folder, with the program as $1.
  Outcome shell(const std::string& script) {
    return execute(
        {"bash", "-c", "cd \"$2\" || exit 99\n" + script, "-", program("restitch"), folder.path()});
  }

  void expect_refused(const std::string& script) {
    const Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 2) << script;
    EXPECT_THAT(outcome.err, testing::HasSubstr("would replace its own input")) << script;
    EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("progress "))) << script;
    for (const auto& [name, content] : files)
      EXPECT_EQ(execute({"cat", folder.path(name)}).out, content) << script;
  }

  TempFolder folder;
  std::map<std::string, std::string> files;
};

TEST_F(SafeOutputs, NoInputIsReplacedByAnyNameAndNoWorkIsDoneFirst) {
  shell("ln -s site.yaml soft; ln model/config.json hard; ln -s model linked");
  for (const std::string command :
       {"plan -o", "export -o", "run --trace", "validate --backend cpu --trace"}) {
    for (const char* rest :
         {"s.yaml s.yaml", "site.yaml s.yaml", "soft s.yaml", "hard s.yaml",
          "linked/../linked/config.json s.yaml", "s.yaml - <s.yaml", "bare/a.safetensors bare.yaml",
          "bare/model.safetensors.index.json bare.yaml"}) {
      expect_refused("RESTITCH_PROGRESS=lines \"$1\" " + command + " " + rest);
    }
  }
  expect_refused(R"("$1-hw" s.yaml --backend cpu --trace soft)");
  expect_refused(R"("$1" calibrate site.yaml -o soft)");
}

TEST_F(SafeOutputs, AnEarlierOutputIsReplacedAndDevicesAreWritten) {
  EXPECT_EQ(shell(R"("$1" plan s.yaml -o p && "$1" plan uneven -o p && "$1" verify p &&
      "$1" plan s.yaml -o /dev/null && "$1" plan - -o /dev/stdout <s.yaml | cat)")
                .status,
            0);
}

TEST_F(SafeOutputs, ABatchKeepsItsScenarios) {
  files["in/results.json"] = R"({"collective": {"op": "barrier", "ranks": "0-1"}})";
  std::ignore = folder.write("in/results.json", files["in/results.json"]);
  expect_refused(R"("$1" batch in -o in)");
  expect_refused(R"(mkdir out; ln -s ../s.yaml out/report.html; "$1" batch s.yaml -o out)");
}

TEST_F(SafeOutputs, ABatchKeepsWhatOnlyAPointOfAnotherShardReads) {
  shell(
      "mkdir a b c; ln site.yaml a/results.csv; ln bare/a.safetensors b/report.html;"
      "cp site.yaml other.yaml; ln model/config.json c/results.json");
  expect_refused(R"("$1" batch s.yaml -o a --shard 0/2 \
      --set 'sweep={cluster.from: [other.yaml, site.yaml]}')");
  expect_refused(R"("$1" batch bare.yaml -o b)");
  expect_refused(R"("$1" batch bare.yaml -o c --set weight_sync.source={layout:\ model})");
  EXPECT_EQ(shell("ls ?/.points/*.json").out, "");
}

TEST_F(SafeOutputs, AnInterruptedCommandLeavesOnlyTheOldFile) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGKILL}) {
    if (signal == SIGKILL && Draft(folder.path("x")).path().ends_with(".part"))
      GTEST_SKIP() << "this file system has no nameless files";
    // The signal comes once the program has a file open in `out`. Job control lets SIGINT through.
    const Outcome outcome = shell(R"(mkdir -p out; echo old >out/x; set -m
        "$1" export models/llama-70b --strategy direct -o out/x & set +m
        until ls -l /proc/$!/fd | grep -q /out/; do kill -0 $! || exit 1; sleep 0.01; done
        kill -)" + std::to_string(signal) +
                                  " $!; wait $!; echo $?; ls -A out; cat out/x");
    EXPECT_EQ(outcome.out, std::to_string(128 + signal) + "\nx\nold\n") << outcome.err;
  }
}

}  // namespace
}  // namespace restitch::test
