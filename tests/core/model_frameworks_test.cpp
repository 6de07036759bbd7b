// What no traced layout shows: SGLang, ZeRO-3, stages, the placing of experts, and sending less.
// Expected values are worked out by hand from the frameworks' rules.

#include <gmock/gmock.h>

#include "restitch/planner/strategy.hpp"
#include "tests/core/model_support.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string one_moe_layer = "{from: Qwen3-30B-A3B, num_hidden_layers: 1}";

std::vector<int> layers_on(const SideLayout& side, Rank rank, int layers) {
  std::vector<int> held;
  for (int layer = 0; layer < layers; ++layer) {
    const std::string norm = fmt::format("model.layers.{}.input_layernorm.weight", layer);
    if (!place_on(side, norm, rank).empty()) held.push_back(layer);
  }
  return held;
}

std::string expert_up(int expert) {
  return fmt::format("model.layers.0.mlp.experts.{}.up_proj.weight", expert);
}

TEST(ModelBugReport, MegatronLm1584VirtualStagesGoRound) {
  const std::string model = "{from: Qwen3-0.6B, num_hidden_layers: 8}";
  const SideLayout side = target_of(model, "framework: megatron, gpus: 2, pp: 2, vpp: 2");
  EXPECT_THAT(layers_on(side, 0, 8), ElementsAre(0, 1, 4, 5));
  EXPECT_EQ(place_on(side, "model.layers.5.mlp.down_proj.weight", 0),
            "1:decoder.layers.1.mlp.linear_fc2.weight[1024, 3072]: [0:1024, 0:3072]@0");
  EXPECT_THAT(place_on(side, "model.embed_tokens.weight", 1), HasSubstr("1:output_layer.weight"));
}

TEST(ModelStages, EndsMayBeUneven) {
  const auto layers = [](const std::string& keys, Rank rank) {
    return layers_on(target_of(tiny_model("llama", "num_hidden_layers: 12"), keys), rank, 12);
  };
  const std::string megatron = "framework: megatron, gpus: 3, pp: 3, ";
  EXPECT_THAT(layers(megatron + "first_stage_layers: 2", 1), ElementsAre(2, 3, 4, 5, 6));
  EXPECT_THAT(layers(megatron + "first_stage_layers: 1, last_stage_layers: 2", 2),
              ElementsAre(10, 11));
  // The stages have 2, 6 and 4 layers, half in each round.
  EXPECT_THAT(layers(megatron + "vpp: 2, first_stage_layers: 2, last_stage_layers: 4", 1),
              ElementsAre(1, 2, 3, 7, 8, 9));
  // 14 slots go 4, 4, 3, 3 over the virtual stages, and the embedding takes the first.
  EXPECT_THAT(layers("framework: torchtitan, gpus: 2, pp: 2, vpp: 2", 0),
              ElementsAre(0, 1, 2, 7, 8, 9));
  EXPECT_THAT(layers("framework: sglang, gpus: 5, pp: 5", 3), ElementsAre(6, 7, 8));
  for (const auto& [keys, error] :
       {std::pair("last_stage_layers: 3", "must share the other 9 layers evenly"),
        {"first_stage_layers: 13", "must give 12 layers"},
        {"vpp: 3", "vpp 3 must divide the 4 layers of a pipeline stage"},
        {"first_stage_layers: 4, layers_per_stage: [4, 4, 4]", "keep one"}}) {
    EXPECT_THAT(error_of([&] { layers(megatron + keys, 0); }), HasSubstr(error));
  }
}

TEST(ModelBugReport, Sglang8203EachStageGetsOnlyItsLayers) {
  const SideLayout side = target_of("{from: Qwen3-32B, num_hidden_layers: 4}",
                                    "framework: sglang, gpus: 4, tp: 2, pp: 2");
  EXPECT_THAT(layers_on(side, 1, 4), ElementsAre(0, 1));
  EXPECT_THAT(layers_on(side, 2, 4), ElementsAre(2, 3));
}

TEST(ModelBugReport, Verl6896PackedExpertsAreDealtOutWhole) {
  const SideLayout side =
      target_of(one_moe_layer, "framework: fsdp2, gpus: 8, packed_experts: true");
  for (int expert = 0; expert < 128; ++expert) {
    EXPECT_EQ(place_on(side, expert_up(expert), 1),
              expert / 16 != 1
                  ? ""
                  : fmt::format("model.layers.0.mlp.experts.gate_up_proj[16, 1536, 2048]: [0:768, "
                                "0:2048]@{}",
                                ((expert - 16) * 1536 + 768) * 2048));
  }
}

TEST(ModelBugReport, Vllm28449RoundRobinExperts) {
  const SideLayout side = target_of(
      one_moe_layer,
      "framework: vllm, gpus: 4, dp: 4, expert_parallel: true, expert_placement: round_robin");
  EXPECT_EQ(place_on(side, expert_up(5), 1),
            fmt::format("model.layers.0.mlp.experts.w13_weight[32, 1536, 2048]: [0:768, 0:2048]@{}",
                        (1536 + 768) * 2048));
  EXPECT_EQ(place_on(side, expert_up(5), 0), "");
}

TEST(ModelFrameworks, Fsdp2CutsEachBlockOfExpertsAgain) {
  const std::string model = tiny_model("qwen3_moe", "num_experts: 4, moe_intermediate_size: 2");
  // Rank 3 is the second of the FSDP group of the block of experts 2 and 3.
  EXPECT_EQ(place_on(target_of(model, "framework: fsdp2, gpus: 4, ep: 2"), expert_up(3), 3),
            "model.layers.0.mlp.experts.gate_up_proj[1, 4, 8]: [0:2, 0:8]@16");
  // With more ranks than experts it cuts the rows [g0 g1 u0 u1], and rank 7 has the last.
  EXPECT_EQ(place_on(target_of(model, "framework: fsdp2, gpus: 8, ep: 2"), expert_up(3), 7),
            "model.layers.0.mlp.experts.gate_up_proj[2, 1, 8]: [1:2, 0:8]@8");
}

TEST(ModelFrameworks, Zero3CutsFlatAndPads) {
  const SideLayout side = target_of(tiny_model("llama"), "framework: zero3, gpus: 3");
  const std::string up = "model.layers.0.mlp.up_proj.weight";
  EXPECT_EQ(place_on(side, up, 1), up + "[22]: [2:3, 6:8]@0 [3:5, 0:8]@2 [5:6, 0:4]@18");
  EXPECT_EQ(place_on(side, up, 2), up + "[22]: [5:6, 4:8]@0 [6:8, 0:8]@4");
  EXPECT_THAT(held_named(side, up).holding.layout->shard_of(2)->padding,
              ElementsAre(Range{20, 22}));
}

TEST(ModelFrameworks, SglangHasAttentionForEachDpGroup) {
  const auto on_rank_5 = [](const std::string& keys, const std::string& name) {
    const std::string place =
        place_on(target_of("{from: GLM-4.5, num_hidden_layers: 4}",
                           "framework: sglang, gpus: 8, tp: 8, dp_attention: 4, " + keys),
                 name, 5);
    return place.substr(place.find(": ") + 2);
  };
  EXPECT_EQ(on_rank_5("", "model.layers.0.self_attn.q_proj.weight"), "[6144:12288, 0:5120]@0");
  EXPECT_EQ(on_rank_5("", "model.embed_tokens.weight"), "[75776:151552, 0:5120]@0");
  EXPECT_EQ(on_rank_5("", "lm_head.weight"), "[94720:113664, 0:5120]@0");
  EXPECT_EQ(on_rank_5("dp_lm_head: true", "lm_head.weight"), "[75776:151552, 0:5120]@0");
  EXPECT_EQ(on_rank_5("", "model.layers.0.mlp.gate_proj.weight"), "[7680:9216, 0:5120]@0");
  EXPECT_EQ(on_rank_5("uncut: [mlp]", "model.layers.0.mlp.gate_proj.weight"),
            "[0:12288, 0:5120]@0");
  // With ep 2, ranks 4 to 7 cut experts 80 to 159. With whole experts, rank 5 has 100 to 119.
  EXPECT_EQ(on_rank_5("ep: 2", "model.layers.3.mlp.experts.80.gate_proj.weight"),
            "[384:768, 0:5120]@0");
  EXPECT_EQ(on_rank_5("expert_parallel: true", "model.layers.3.mlp.experts.100.gate_proj.weight"),
            "[0:1536, 0:5120]@0");
}

TEST(ModelFrameworks, MegatronSortsSegmentsByKind) {
  const auto tiles = [](const std::string& model, const std::string& name) {
    const std::string place =
        place_on(target_of(model, "framework: megatron, gpus: 2, tp: 2"), name, 1);
    return place.substr(place.find(": ") + 2);
  };
  // Four key heads of [q k v v z z]. Rank 1 stores q q k k v v v v z z z z of the last two.
  const std::string next =
      tiny_model("qwen3_next",
                 "num_hidden_layers: 4, head_dim: 1, num_key_value_heads: 2, num_experts: 2, "
                 "moe_intermediate_size: 2, linear_num_key_heads: 4, linear_num_value_heads: 8, "
                 "linear_key_head_dim: 1, linear_value_head_dim: 1");
  EXPECT_THAT(rows_on(target_of(next, "framework: megatron, gpus: 2, tp: 2"),
                      "model.layers.0.linear_attn.in_proj_qkvz.weight", 1),
              ElementsAre(12, 18, 13, 19, 14, 15, 20, 21, 16, 17, 22, 23));
  // Each head is [q gate], and a group is stored as q q gate gate k v.
  EXPECT_THAT(rows_on(target_of(next, "framework: megatron, gpus: 2, tp: 2"),
                      "model.layers.3.self_attn.q_proj.weight", 1),
              ElementsAre(4, 6, 5, 7));
  // z and x of 4 rows, B and C of 2, and dt of 4.
  const std::string mamba = tiny_model("nemotron_h",
                                       "hybrid_override_pattern: M, mamba_num_heads: 4, "
                                       "mamba_head_dim: 1, n_groups: 2, ssm_state_size: 1");
  EXPECT_THAT(rows_on(target_of(mamba, "framework: megatron, gpus: 2, tp: 2"),
                      "backbone.layers.0.mixer.in_proj.weight", 1),
              ElementsAre(2, 3, 6, 7, 9, 11, 14, 15));
  // Columns 8 to 16 alternate gate and up, which are stored 4 rows apart.
  EXPECT_EQ(tiles(tiny_model("gpt_oss", "num_local_experts: 2"),
                  "model.layers.0.mlp.experts.gate_up_proj"),
            "[0:2, 0:8, 8:10]@0 [0:2, 0:8, 10:12]@8 [0:2, 0:8, 12:14]@16 [0:2, 0:8, 14:16]@24");
}

/// A tiny model of each family.
std::vector<std::string> tiny_families() {
  const std::string experts = "num_experts: 4, moe_intermediate_size: 4, ";
  const std::string latent =
      "first_k_dense_replace: 1, n_routed_experts: 4, moe_intermediate_size: "
      "4, "
      "q_lora_rank: 3, kv_lora_rank: 3, qk_nope_head_dim: 2, qk_rope_head_dim: 2, v_head_dim: 2, ";
  const std::string delta =
      "head_dim: 2, full_attention_interval: 2, linear_num_key_heads: 2, linear_num_value_heads: "
      "4, "
      "linear_key_head_dim: 2, linear_value_head_dim: 2, shared_expert_intermediate_size: 4, "
      "mtp_num_hidden_layers: 1, ";
  const std::string qwen_tower =
      "vision_config: {depth: 1, hidden_size: 4, intermediate_size: 4, num_heads: 2, patch_size: "
      "1, "
      "out_hidden_size: 8, num_position_embeddings: 4}";
  const std::string tower =
      "vision_config: {num_hidden_layers: 1, hidden_size: 4, intermediate_size: 4, patch_size: 1, "
      "num_attention_heads: 2, ";
  const std::string next = "num_nextn_predict_layers: 1, ";
  const std::vector<std::pair<std::string, std::string>> families{
      {"qwen3_next", experts + delta},
      {"qwen3_5", delta + qwen_tower},
      {"qwen3_5_moe", experts + delta + qwen_tower},
      {"qwen2_5_vl", qwen_tower},
      {"qwen3_vl", "head_dim: 2, " + qwen_tower},
      {"qwen3_vl_moe", experts + qwen_tower},
      {"glm4_moe", next + "n_routed_experts: 4, moe_intermediate_size: 4"},
      {"glm_moe_dsa",
       latent + next + "index_head_dim: 2, index_n_heads: 2, index_topk_pattern: FS"},
      {"kimi_k25",
       latent + "vision_config: {vt_num_hidden_layers: 1, vt_hidden_size: 4, patch_size: 1, "
                "vt_intermediate_size: 4, vt_num_attention_heads: 2, init_pos_emb_height: 2}"},
      {"deepseek_v4",
       next + "n_routed_experts: 4, moe_intermediate_size: 4, head_dim: 2, q_lora_rank: 2, "
              "o_lora_rank: 2, o_groups: 2, index_head_dim: 2, num_hash_layers: 1, "
              "compress_ratios: [4, 128]"},
      {"gpt_oss", "head_dim: 2, num_local_experts: 4"},
      {"nemotron_h",
       next + "hybrid_override_pattern: M-E*, head_dim: 2, n_groups: 2, "
              "mamba_num_heads: 4, mamba_head_dim: 2, ssm_state_size: 2, n_routed_experts: 4, "
              "moe_intermediate_size: 4, moe_shared_expert_intermediate_size: 4, "
              "moe_latent_size: 3"},
      {"minimax_m2", "head_dim: 2, num_local_experts: 4"},
      {"gemma3", "tie_word_embeddings: false, head_dim: 2, " + tower + "image_size: 2}"},
      {"gemma4", experts +
                     "tie_word_embeddings: false, head_dim: 2, global_head_dim: 4, "
                     "attention_k_eq_v: true, "
                     "enable_moe_block: true, hidden_size_per_layer_input: 2, "
                     "vocab_size_per_layer_input: 6, " +
                     tower + "head_dim: 1, position_embedding_size: 2, use_clipped_linears: true}"},
      {"llama4",
       "head_dim: 4, num_local_experts: 4, intermediate_size_mlp: 4, "
       "interleave_moe_layer_step: 2, " +
           tower +
           "image_size: 2, vision_output_dim: 4, projector_input_dim: 4, "
           "projector_output_dim: 4}"},
      {"phi3", ""},
      {"olmo3", ""},
      {"mimo", next}};
  std::vector<std::string> models;
  models.reserve(families.size());
  for (const auto& [type, keys] : families) {
    models.push_back(
        tiny_model(type, fmt::format("num_hidden_layers: {}, num_key_value_heads: 2, {}",
                                     type == "nemotron_h" ? 4 : 2, keys)));
  }
  return models;
}

TEST(ModelFrameworks, EveryFamilyMovesFromAndToEveryFramework) {
  for (const std::string& model : tiny_families()) {
    const family::Model listed = model_named(model);
    const bool sparse = listed.experts > 0;
    const std::vector<std::string> sides{
        fmt::format("framework: megatron, gpus: 8, tp: 2, pp: 2, ep: {}", sparse ? 2 : 1),
        fmt::format(
            "framework: vllm, gpus: 4, tp: 2, pp: 2, expert_parallel: {}, expert_placement: {}",
            sparse, sparse ? "round_robin" : "linear"),
        "framework: zero3, gpus: 3, packed_experts: true",
        "framework: torchtitan, gpus: 6, tp: 2",
        "framework: sglang, gpus: 4, tp: 4, dp_attention: 2",
        fmt::format("framework: fsdp2, gpus: 6, ep: {}", sparse ? 2 : 1),
        "framework: vllm, gpus: 2, tp: 2"};
    for (std::size_t side = 0; side < sides.size(); ++side) {
      const std::string text =
          weight_sync_text(model, sides[side], sides[(side + 1) % sides.size()],
                           listed.mtp_layers > 0 ? "mtp: true" : "");
      SCOPED_TRACE(text);
      const JobPtr job = job_of(text);
      for (const Tensor& tensor : job->workload().tensors) {
        EXPECT_TRUE(tensor.target.layout->covers_tensor()) << tensor.name;
      }
      EXPECT_EQ(naive_run(make_plan(job, "direct")), "");
    }
  }
}

TEST(ModelNotes, SayWhatWasAssumedAndWhatWasNeverChecked) {
  const auto notes = [](const std::string& model, const std::string& target) {
    return weight_sync_of(model, "framework: megatron, gpus: 1", "framework: " + target).notes;
  };
  const auto unchecked = [](const std::string& what) {
    return Contains(AllOf(HasSubstr(what), HasSubstr("never checked against a run")));
  };
  EXPECT_THAT(notes(one_moe_layer, "vllm, gpus: 2, tp: 2"), IsEmpty());
  EXPECT_THAT(notes(one_moe_layer, "sglang, gpus: 1"), unchecked("qwen3_moe in sglang"));
  EXPECT_THAT(notes(tiny_model("llama"), "zero3, gpus: 1"), unchecked("llama in zero3"));
  EXPECT_THAT(notes(tiny_model("phi3"), "torchtitan, gpus: 1"), unchecked("phi3 in torchtitan"));
  EXPECT_THAT(notes(one_moe_layer, "fsdp2, gpus: 2"),
              ElementsAre(HasSubstr("as transformers 4 does")));
  EXPECT_THAT(
      notes(one_moe_layer, "fsdp2, gpus: 2, ep: 2"),
      AllOf(unchecked("expert parallelism"), Contains(HasSubstr("as transformers 5 does"))));
  EXPECT_THAT(notes("{from: DeepSeek-V3, num_hidden_layers: 4, n_routed_experts: 2}",
                    "vllm, gpus: 8, tp: 4, pp: 2"),
              ElementsAre(HasSubstr("`mtp: true`"), HasSubstr("above the 2 experts"),
                          HasSubstr("no MoE layer, as stage 0 is")));
  EXPECT_THAT(notes(tiny_model("qwen3", "attention_bias: true"), "vllm, gpus: 1"),
              ElementsAre(HasSubstr("model.layers.0.self_attn.o_proj.bias")));
}

TEST(ModelSelection, OnlyAndSkipLeaveTensorsOutAndBuffersAsTheyAre) {
  const auto moved = [](const std::string& keys) {
    return job_of(
        weight_sync_text(tiny_model("llama"), one_gpu, "framework: vllm, gpus: 2, tp: 2", keys));
  };
  const JobPtr job = moved("only: ['*_proj.weight'], skip: '*.[qk]_proj.*'");
  EXPECT_EQ(job->demand.needed_bytes(), 5 * 64 * 2);
  EXPECT_EQ(job->workload().model->tensors, 5);
  EXPECT_EQ(job->workload().model->parameters, 5 * 64);
  EXPECT_EQ(job->workload().tensors[0].target.layout->shard_of(1)->tiles[0].offset, 64);
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
  EXPECT_THAT(error_of([&] { moved("skip: [q_proj]"); }), HasSubstr("'q_proj' matches no tensor"));
  EXPECT_THAT(error_of([&] { moved("skip: '*'"); }), HasSubstr("nothing to move"));
}

TEST(ModelSelection, AdaptersAreCutAsTheirWeightIs) {
  const std::string model = tiny_model("llama", "num_key_value_heads: 2, head_dim: 1");
  const std::string lora = "lora: {rank: 3, modules: [k_proj, o_proj]}";
  const auto tiles = [&](const std::string& keys, const std::string& name, Rank rank) {
    const std::string full = "model.layers.0.self_attn." + name + ".weight";
    return place_on(target_of(model, keys, lora), full, rank).substr(full.size());
  };
  const std::string engine = "framework: vllm, gpus: 4, tp: 4";
  EXPECT_EQ(tiles(engine, "k_proj.lora_A", 2), "[3, 8]: [0:3, 0:8]@0");
  EXPECT_EQ(tiles(engine, "k_proj.lora_B", 2), "[1, 3]: [1:2, 0:3]@0");
  EXPECT_EQ(tiles(engine, "o_proj.lora_A", 2), "[3, 1]: [0:3, 2:3]@0");
  EXPECT_EQ(tiles(engine, "o_proj.lora_B", 2), "[8, 3]: [0:8, 0:3]@0");
  // Megatron's ranks have [q0 q1] [k0 v0] [q2 q3] [k1 v1].
  const std::string trainer = "framework: megatron, gpus: 4, tp: 4";
  EXPECT_EQ(tiles(trainer, "k_proj.lora_B", 3), "[1, 3]: [1:2, 0:3]@0");

  const JobPtr job = job_of(weight_sync_text(model, trainer, engine, lora));
  EXPECT_EQ(job->demand.needed_bytes(), 4 * (24 + 3 + 3 + 24) * 2);
  EXPECT_EQ(job->workload().model->parameters, 24 + 6 + 12 + 24);
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
  EXPECT_THAT(error_of([&] { target_of(model, engine, "lora: {rank: 3, modules: [proj]}"); }),
              HasSubstr("no linear layer named 'proj'"));
}

TEST(ModelSelection, MtpLayersAreOnTheLastStageOnRequest) {
  const std::string model = "{from: DeepSeek-V3, num_hidden_layers: 4, n_routed_experts: 2}";
  const std::string side = "framework: megatron, gpus: 2, pp: 2";
  EXPECT_THAT(target_of(model, side).tensors,
              Each(testing::Field(&HeldTensor::name, Not(HasSubstr("layers.4.")))));
  EXPECT_EQ(place_on(target_of(model, side, "mtp: true"), "model.layers.4.eh_proj.weight", 1),
            "mtp.layers.0.eh_proj.weight[7168, 14336]: [0:7168, 0:14336]@0");
  EXPECT_THAT(error_of([&] { target_of("Qwen3-0.6B", side, "mtp: true"); }),
              HasSubstr("no multi-token prediction layers"));
}

}  // namespace
}  // namespace restitch::test
