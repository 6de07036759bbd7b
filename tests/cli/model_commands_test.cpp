#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class ModelCommands : public testing::Test {
 protected:
  const TempFolder folder;
  const std::string config = folder.write("config.json", R"({
    "model_type": "llama", "num_hidden_layers": 2, "hidden_size": 8, "num_attention_heads": 4,
    "num_key_value_heads": 2, "head_dim": 1, "intermediate_size": 8, "vocab_size": 300})");
  const std::string file = folder.write("sync.yaml", R"(
weight_sync:
  model: config.json
  source: {framework: megatron, gpus: 8, tp: 4, pp: 2}
  target: {framework: vllm, gpus: 2, tp: 2})");
  const std::string v = "model.layers.1.self_attn.v_proj.weight";
};

TEST_F(ModelCommands, LayoutListsEveryRankOfASide) {
  const Json layout = restitch({"layout", file, "--tensor", v, "--json"}).json();
  EXPECT_EQ(layout["source"].size(), 8U);
  EXPECT_EQ(layout["source"]["3"], Json::array());  // of the other stage
  EXPECT_EQ(layout["source"]["7"], Json::parse(R"([{"box": [[1, 2], [0, 8]],
      "buffer": "decoder.layers.0.self_attention.linear_qkv.weight", "offset": 8, "strides": [8, 1]}])"));
  EXPECT_THAT(restitch({"layout", file, "--tensor", v}).out,
              ContainsRegex("9 +.1:2, 0:8. +model.layers.1.self_attn.qkv_proj.weight +24"));
}

TEST_F(ModelCommands, LayoutSaysWhatFillsARank) {
  EXPECT_EQ(restitch({"layout", file, "--tensor", v, "--rank", "9", "--json"}).json()["fills"],
            Json::parse(R"([{"box": [[1, 2], [0, 8]],
      "buffer": "model.layers.1.self_attn.qkv_proj.weight", "offset": 24, "strides": [8, 1],
      "from": [{"ranks": [7], "buffer": "decoder.layers.0.self_attention.linear_qkv.weight",
                "offset": 8, "strides": [8, 1], "contributor": 0}]}])"));
  // Rows 160 to 300 of the embedding, from ranks that hold 128 rows each.
  const std::string text = restitch({"layout", file, "--rank", "9"}).out;
  EXPECT_THAT(text, ContainsRegex("160:256, 0:8. +0 +.8, 1. +1 +embedding[a-z_.]+ +256 "));
  EXPECT_THAT(text, ContainsRegex("256:300, 0:8. +768 +.8, 1. +2 +embedding[a-z_.]+ +0 "));
  EXPECT_THAT(text, HasSubstr("Offsets 1120 to 1280 are padding"));
  const Outcome source_rank = restitch({"layout", file, "--rank", "3"});
  EXPECT_EQ(source_rank.status, 2);
  EXPECT_THAT(source_rank.err, HasSubstr("which has 8-9"));
}

TEST_F(ModelCommands, AnIllegalLayoutIsBadInput) {
  const Outcome outcome = restitch({"run", file, "--set", "weight_sync.source.tp=3"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("tp 3 must divide the 4 attention heads"));
}

TEST_F(ModelCommands, ASavedPlanNeedsNoConfigFile) {
  ASSERT_EQ(restitch({"plan", file, "-o", folder.path("plan.json")}).status, 0);
  std::filesystem::remove(config);
  const Json report = restitch({"run", folder.path("plan.json"), "--json"}).json();
  EXPECT_EQ(report["tensors"], 2 * 9 + 3);
  EXPECT_EQ(report["parameters"],
            2 * (2 * 4 * 8 + 2 * 2 * 8 + 3 * 8 * 8 + 2 * 8) + 2 * 300 * 8 + 8);
}

TEST_F(ModelCommands, TheReportSaysWhatWasNeverChecked) {
  EXPECT_THAT(restitch({"run", file, "--set", "weight_sync.target.framework=sglang"}).out,
              ContainsRegex("llama in sglang was read from source"));
}

// Each of the ten recipes, at one place that its launch flags decide.
TEST_F(ModelCommands, RecipesHoldWhatTheirFlagsSay) {
  struct Case {
    std::string recipe, tensor, side, rank, box;
  };
  const std::string norm = "input_layernorm.weight";
  const std::string q = "model.layers.0.self_attn.q_proj.";
  const std::string expert = "model.layers.0.mlp.experts.";
  for (const Case& c : std::vector<Case>{
           {"verl-qwen3-8b", q + "weight", "target", "7", "[[2048, 4096], [0, 4096]]"},
           {"verl-deepseek-v3", "model.layers.55." + norm, "source", "88", "[[0, 7168]]"},
           {"verl-qwen2.5-vl-7b", "visual.blocks.0.attn.proj.weight", "target", "1",
            "[[0, 1280], [640, 1280]]"},
           {"slime-glm-4.5", q + "bias", "target", "41", "[[1536, 3072]]"},
           {"slime-qwen3-235b", expert + "4.up_proj.weight_scale_inv", "target", "97",
            "[[0, 12], [0, 32]]"},
           {"nemo-rl-qwen3-30b", expert + "16.up_proj.weight", "source", "1",
            "[[0, 768], [0, 2048]]"},
           {"nemo-rl-deepseek-v3", "model.layers.3." + norm, "source", "16", "[[0, 7168]]"},
           {"openrlhf-llama-70b", q + "weight", "source", "1", "[[1024, 2048], [0, 8192]]"},
           {"prime-rl-qwen3-30b", expert + "24.up_proj.weight", "source", "9",
            "[[0, 768], [0, 2048]]"},
           {"skyrl-qwen3-235b-lora", q + "lora_B.weight", "target", "17",
            "[[512, 1024], [0, 128]]"}}) {
    Json layout =
        restitch({"layout", "recipes/" + c.recipe, "--tensor", c.tensor, "--json"}).json();
    EXPECT_EQ(layout[c.side][c.rank][0]["box"], Json::parse(c.box)) << c.recipe;
  }
}

// OpenRLHF issue 647: 200 tensors of 4 GB in all, from 4 ranks to 4, each with a NIC of 1 GB/s.
TEST_F(ModelCommands, OpenRlhf647TheRootAndTheHostAreTheBottlenecks) {
  std::string tensors;
  for (int index = 0; index < 200; ++index) {
    tensors += "{name: w" + std::to_string(index) + ", shape: [2000, 5000], dtype: bf16}, ";
  }
  const std::string scenario = folder.write("647.yaml", R"(
cluster: {preset: ideal, gpus_per_node: 1, nic: {bandwidth: 1 GB/s}}
weight_sync:
  source: {framework: fsdp2, gpus: 4}
  target: {framework: fsdp2, gpus: 4}
  model: {tensors: [)" + tensors + "]}");
  const auto seconds = [&](const std::string& strategy, const std::string& per_tensor) {
    return restitch({"run", scenario, "--json", "--strategy", strategy, "--set",
                     "cluster.host.per_tensor=" + per_tensor})
        .json()["time_s"]
        .get<double>();
  };
  EXPECT_NEAR(seconds("direct", "0 s"), 1, 0.01);
  const double through_the_root = seconds("gather-broadcast", "0 s");
  EXPECT_GE(through_the_root, 4);
  EXPECT_NEAR(seconds("gather-broadcast", "10 ms"), through_the_root + 2, 0.01);
}

}  // namespace
}  // namespace restitch::test
