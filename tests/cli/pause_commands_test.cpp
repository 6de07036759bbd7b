#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class PauseCommands : public testing::Test {
 protected:
  /// The command on `file`, with each of `settings` under --set.
  [[nodiscard]] Outcome with(std::vector<std::string> words,
                             const std::vector<std::string>& settings = {}) const {
    words.insert(words.begin() + 1, file);
    for (const std::string& setting : settings) words.insert(words.end(), {"--set", setting});
    return restitch(words);
  }

  /// Checks the order of the advice, and that each piece reproduces.
  [[nodiscard]] Json advice(const std::vector<std::string>& settings,
                            const std::string& vary = "ranks") const {
    const auto seconds = [](const Json& run) -> double {
      return run.contains("pause") ? run["pause"]["likely_s"] : run["time_s"];
    };
    Json document = with({"advise", "--vary", vary, "--json"}, settings).json();
    double last = 0;
    for (Json result : document.at("results")) {
      EXPECT_GE(seconds(result), std::exchange(last, seconds(result)));
      EXPECT_LE(last, seconds(document["baseline"]));
      std::vector<std::string> all = settings;
      for (const auto& [key, value] : result["set"].items())
        all.push_back(key + "=" + value.dump());
      for (const char* key : {"set", "advice", "arguments", "gain_s"}) result.erase(key);
      EXPECT_EQ(with({"run", "--json"}, all).json(), result);
    }
    return document;
  }

  const TempFolder folder;
  const std::string file = folder.write("sync.yaml", R"(
cluster: {preset: h100, gpus_per_node: 4}
weight_sync:
  model: {from: Llama-3.2-1B, num_hidden_layers: 2, vocab_size: 1024}
  source: {framework: fsdp2, gpus: 4, dp_replicate: 2}
  target: {framework: vllm, gpus: 4, tp: 2})");
  const std::string stack = folder.path("ours.yaml");
};

TEST_F(PauseCommands, ARunSaysWhetherItsTimeIsTheWholePause) {
  EXPECT_THAT(with({"run"}).out, HasSubstr("the transfer alone"));
  EXPECT_THAT(with({"run"}).out, ContainsRegex("\nfloor [^\n]*\n +[0-9.]+ ms effective"));
  EXPECT_FALSE(with({"run", "--json"}).json().contains("pause"));
  const std::vector<std::string> named{"weight_sync.stack=verl-nccl", "weight_sync.measured=60 s"};
  EXPECT_THAT(
      with({"run"}, named).out,
      ContainsRegex("pause +about [0-9]\\.[0-9] s .* with verl-nccl.*fitted.*60 s, outside"));
  const Json pause = with({"run", "--json"}, named).json()["pause"];
  double sum = 0;
  for (const Json& seconds : pause["terms"]) sum += seconds.get<double>();
  EXPECT_NEAR(sum, pause["likely_s"].get<double>(), 1e-9);
  EXPECT_EQ(with({"run"}, {named[0], "expect={pause.low_s: {max: 1 ms}}"}).status, 1);
}

TEST_F(PauseCommands, CompareMarksEachStack) {
  const std::string text = with({"compare"}).out;
  EXPECT_THAT(text, ContainsRegex("\nmiles-p2p +fitted"));
  EXPECT_THAT(text, ContainsRegex("\nplain-nccl +assumed"));
  const Json document = with({"compare", "--json"}).json();
  std::map<std::string, Json> wires;
  for (const Json& pause : document["stacks"]) wires[pause["stack"]] = pause["terms"]["wire"];
  EXPECT_EQ(wires.at("restitch"), document["results"][0]["time_s"]);
}

TEST_F(PauseCommands, EveryTableShowsWhatDoesNotFit) {
  const std::string full = "weight_sync.target.reserved=100 GB";
  const std::string sweep = "sweep={weight_sync.target.reserved: [1 GB, 100 GB]}";
  for (const char* command : {"run", "compare", "advise"}) {
    EXPECT_THAT(with({command}).out, Not(HasSubstr("NOT FIT"))) << command;
    EXPECT_THAT(with({command}, {full}).out, HasSubstr("DOES NOT FIT")) << command;
  }
  EXPECT_THAT(with({"run"}, {sweep}).out, ContainsRegex("\n1 GB[^\nD]*\n100 GB[^\n]*DOES NOT FIT"));
  const Outcome batch =
      with({"batch", "-o", folder.path("out")}, {sweep, "weight_sync.stack=slime"});
  EXPECT_EQ(batch.status, 0);
  EXPECT_THAT(batch.out, HasSubstr("DO NOT FIT their GPUs: 1"));
  EXPECT_THAT(read_text(folder.path("out/results.csv")),
              ContainsRegex(",fits,.*,true(,[0-9.e-]+){4}\n.*,false(,[0-9.e-]+){4}\n"));
  EXPECT_THAT(read_text(folder.path("out/report.html")), HasSubstr("<td>DOES NOT FIT</td>"));
}

TEST_F(PauseCommands, ACalibratedStackGivesTheMeasuredPauseAndTravelsInAPlan) {
  const Outcome fit =
      with({"calibrate", "-o", stack}, {"weight_sync.stack=slime", "weight_sync.measured=3 s"});
  ASSERT_EQ(fit.status, 0) << fit.err;
  const std::string ours = "weight_sync.stack={from: ours.yaml}";
  ASSERT_EQ(with({"plan", "-o", folder.path("plan.json")}, {ours}).status, 0);
  const auto batch = [&] {
    return with({"batch", "-o", folder.path("out"), "--json"}, {ours})
        .json()["results"][0]["pause"];
  };
  const Json before = batch();
  EXPECT_NEAR(before["likely_s"].get<double>(), 3, 0.015);
  std::ignore = folder.write("ours.yaml", "{method: plan, costs: {drain: 9 s}}");
  EXPECT_GT(batch()["likely_s"], 9);
  std::filesystem::remove(stack);
  const Json saved = restitch({"run", folder.path("plan.json"), "--json"}).json()["pause"];
  EXPECT_NEAR(saved["likely_s"].get<double>(), 3, 0.015);
  EXPECT_EQ(saved["stack"], "ours");
}

TEST_F(PauseCommands, CalibrateTakesTheNearerPlainLoopAndAMeasuredTrace) {
  EXPECT_EQ(
      with({"calibrate", "-o", stack, "--json"}, {"weight_sync.measured=20 ms"}).json()["from"],
      "plain-nccl");
  EXPECT_EQ(with({"calibrate", "-o", stack, "--json"}, {"weight_sync.measured=2 s"}).json()["from"],
            "plain-gloo");
  const std::string trace = folder.path("trace.json");
  ASSERT_EQ(with({"run", "--trace", trace, "--no-perfetto"}).status, 0);
  EXPECT_THAT(restitch({"calibrate", trace, "-o", stack}).err, HasSubstr("no measured times"));
  Json slower = Json::parse(read_text(trace));
  slower["origin"] = "measured in a test";
  slower["seconds"] = 3 * slower["seconds"].get<double>();
  for (Json& span : slower["spans"]) {
    for (const int end : {0, 1}) span[end] = 3 * span[end].get<double>();
  }
  const Outcome fit =
      restitch({"calibrate", folder.write("slow.json", slower.dump()), "-o", stack, "--json"});
  ASSERT_EQ(fit.status, 0) << fit.err;
  EXPECT_EQ(fit.json()["fitted"], Json::parse(R"({"wire": "3"})"));
}

TEST_F(PauseCommands, CalibrateRefusesWhatItCannotFit) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> faults{
      {{}, "no pause to fit"},
      {{"weight_sync.measured=1 us"}, "below the floor"},
      {{"weight_sync.measured=1 s", "sweep={weight_sync.stack: [slime, verl-nccl]}"},
       "one stack at a time"}};
  for (const auto& [settings, cause] : faults) {
    const Outcome outcome = with({"calibrate", "-o", stack}, settings);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_FALSE(std::filesystem::exists(stack));
  const std::string text = read_text(file);
  EXPECT_EQ(with({"calibrate", "-o", file}, {"weight_sync.measured=1 s"}).status, 2);
  EXPECT_EQ(read_text(file), text);
}

TEST_F(PauseCommands, AdviceLetsTheSidesShareNodes) {
  const Json document = advice({});
  EXPECT_GT(document["baseline"]["network_bytes"], 0);
  EXPECT_LT(document["results"][0]["time_s"].get<double>(),
            document["baseline"]["time_s"].get<double>() / 2);
  EXPECT_THAT(with({"advise"}).out,
              ContainsRegex("x as fast +let the sides share 2 NVLink domains: --set '"));
}

TEST_F(PauseCommands, AdviceWeighsStacksQuantisingAndTheCap) {
  const auto keys = [&](const std::vector<std::string>& settings) {
    const Json document = advice(settings);
    std::string text;
    for (const Json& result : document["results"]) text += result["set"].dump();
    return text;
  };
  EXPECT_THAT(keys({"weight_sync.stack={from: verl-nccl, costs: {drain: 1 s}}"}),
              HasSubstr(R"({"from":"restitch","costs":{"drain":"1 s")"));
  EXPECT_THAT(keys({"weight_sync.stack=slime", "options.bucket=1 MiB"}),
              HasSubstr("options.bucket"));
  EXPECT_THAT(keys({"weight_sync.target.dtype=fp8"}),
              HasSubstr(R"({"weight_sync.quantize":"source"})"));
  EXPECT_THAT(keys({"options.extra_memory=1 MiB"}), HasSubstr("options.extra_memory"));
}

TEST_F(PauseCommands, AdviceOnDegreesIsTheBestOfASweep) {
  const std::vector<std::string> whole{"weight_sync.target.tp=1"};
  const Json document = advice(whole, "target.tp");
  const Json sweep = with({"run", "--json"}, {"sweep={weight_sync.target.tp: [1, 2, 4]}"}).json();
  for (const Json& point : sweep["results"])
    EXPECT_LE(document["results"][0]["time_s"], point["time_s"]);
  EXPECT_THAT(document["notes"].dump(), HasSubstr("knows nothing of"));
  EXPECT_LT(advice(whole, "target.tp,ranks")["results"][0]["time_s"],
            document["results"][0]["time_s"]);
  EXPECT_THAT(with({"advise", "--vary", "target.tq"}).err, HasSubstr("did you mean 'target.tp'"));
  EXPECT_THAT(with({"advise", "--vary", "target.tp"}, {"weight_sync.target.reserved=100 GB"}).err,
              HasSubstr("do not fit"));
  EXPECT_EQ(restitch({"advise", "collectives/all-reduce"}).status, 2);
}

}  // namespace
}  // namespace restitch::test
