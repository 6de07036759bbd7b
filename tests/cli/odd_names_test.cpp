// Names with control characters, and with characters that JSON spells as two escapes.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

const std::string odd_name = "a\x1b[31m\r\t\x7f\u009b\u0085\nz";
const std::string odd_name_spelt = R"(a\u001b[31m\u000d\u0009\u007f\u009b\u0085\u000az)";
const std::string odd_scenario = R"(
name: &odd "a\e[31m\r\t\x7f\x9b\N\nz"
redistribute:
  source: {mesh: [2], placements: [Shard(0)]}
  target: {mesh: [2], placements: [Shard(1)]}
  tensors: [{name: *odd, shape: [4, 4], dtype: bf16}]
)";

void expect_harmless(const std::string& text) {
  for (const char* raw : {"\x1b", "\r", "\t", "\x7f", "\u009b", "\u0085"})
    EXPECT_EQ(text.find(raw), std::string::npos) << text;
}

TEST(OddNames, EveryCommandRunsAndSpellsThemOut) {
  const TempFolder folder;
  const std::string file = folder.write("s.yaml", odd_scenario);
  const std::string plan = folder.path("plan");
  for (std::vector<std::string> words :
       std::vector<std::vector<std::string>>{{"run", file},
                                             {"compare", file},
                                             {"layout", file},
                                             {"map", file},
                                             {"plan", file, "-o", plan},
                                             {"verify", plan},
                                             {"export", plan, "-o", folder.path("x")},
                                             {"validate", plan, "--backend", "cpu"}}) {
    const Outcome text = restitch(words);
    EXPECT_EQ(text.status, 0) << text.err;
    EXPECT_THAT(text.out, testing::HasSubstr(odd_name_spelt));
    words.emplace_back("--json");
    expect_harmless(text.out + restitch(words).out);
  }
  EXPECT_EQ(restitch({"run", plan, "--json"}).json().at("scenario"), odd_name);
  const Outcome hw = execute({program("restitch-hw"), plan, "--backend", "cpu"});
  EXPECT_THAT(hw.out, testing::StartsWith(odd_name_spelt));
}

TEST(OddNames, ErrorsSpellThemOut) {
  for (const char* name : {"restitch", "restitch-hw"}) {
    for (const char* word : {"no\x1b[2J\x9b", "--no\x1b[2J\x9b"}) {
      const Outcome outcome = execute({program(name), word, "--json", "x"});
      EXPECT_EQ(outcome.status, 2);
      expect_harmless(outcome.err);
      EXPECT_EQ(outcome.err.find('\x9b'), std::string::npos);
    }
  }
  EXPECT_THAT(restitch({"run", "no\x1b"}).err, testing::HasSubstr("no\\u001b: cannot read it"));
}

TEST(OddNames, ABatchSpellsThemOutInEveryFile) {
  const TempFolder folder;
  const std::string file =
      folder.write("s\x1b.yaml", odd_scenario + "expect: {time_s: {min: 1 s}}");
  const Outcome outcome = restitch({"batch", file, "-o", folder.path("out")});
  EXPECT_THAT(outcome.out, testing::HasSubstr("FAILED " + odd_name_spelt));
  for (const std::string name : {"results.json", "results.csv", "report.html"}) {
    const std::string content = execute({"cat", folder.path("out/" + name)}).out;
    EXPECT_THAT(content, testing::HasSubstr("a\\u001b[31m"));
    expect_harmless(content);
  }
  EXPECT_EQ(Json::parse(read_text(folder.path("out/results.json")))["results"][0]["scenario"],
            odd_name);
}

TEST(OddNames, EscapedPairsOpenInScenariosConfigsAndSavedPlans) {
  const TempFolder folder;
  // Python's Infinity sends a config to the YAML reader.
  std::ignore = folder.write("m/config.json", R"({"model_type": "llama", "num_hidden_layers": 1,
      "hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 64,
      "id2label": {"0": "\ud83d\ude00"}, "limit": Infinity})");
  const std::string file = folder.write("s.json", R"({"name": "\ud83d\ude00", "weight_sync": {
      "model": "m", "source": {"framework": "fsdp2", "gpus": 1},
      "target": {"framework": "vllm", "gpus": 1}}})");
  const Outcome planned = restitch({"plan", file, "-o", folder.path("plan")});
  ASSERT_EQ(planned.status, 0) << planned.err;
  const std::string ascii = Json::parse(read_text(folder.path("plan"))).dump(-1, ' ', true);
  EXPECT_THAT(ascii, testing::HasSubstr("\\ud83d\\ude00"));
  EXPECT_EQ(restitch({"run", folder.write("ascii", ascii), "--json"}).json().at("scenario"),
            "\U0001F600");
}

}  // namespace
}  // namespace restitch::test
