// Cases from public bug reports, most of which kept every shape and byte count right; then stages,
// rules and FP8.

#include <gmock/gmock.h>

#include <set>

#include "restitch/base/text.hpp"
#include "restitch/planner/strategy.hpp"
#include "tests/core/model_support.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

const std::string q_weight = "model.layers.0.self_attn.q_proj.weight";
const std::string gate_weight = "model.layers.0.mlp.gate_proj.weight";
const std::string up_weight = "model.layers.0.mlp.up_proj.weight";

/// The rows of the buffer in which `rank` keeps the named tensor, as "q0 k0 v0": the first letter
/// of each row's module, and the row's number there.
std::string buffer_rows(const Workload& workload, const std::string& name, Side side, Rank rank) {
  const auto buffer_of = [&](const Tensor& tensor) {
    const Shard* shard = tensor.on(side).layout->shard_of(rank);
    return shard != nullptr ? tensor.on(side).buffer_prefix + shard->buffer_suffix : "";
  };
  const std::string buffer = buffer_of(tensor_named(workload, name));
  std::map<Index, std::string> rows;
  for (const Tensor& tensor : workload.tensors) {
    if (buffer.empty() || buffer_of(tensor) != buffer) continue;
    const char letter = split(tensor.name, '.').end()[-2][0];
    for (const Tile& tile : tensor.on(side).layout->shard_of(rank)->tiles) {
      for_each_stored(tile, [&](const std::vector<Index>& at, Index offset) {
        if (at.size() == 1 || at[1] == tile.box[1].begin)
          rows[offset] = fmt::format("{}{}", letter, at[0]);
      });
    }
  }
  std::string text;
  for (const auto& row : rows) text += (text.empty() ? "" : " ") + row.second;
  return text;
}

/// Those rows on each of `count` ranks, after checking that a plan delivers every element.
std::vector<std::string> delivered_rows(const JobPtr& job, const std::string& name, Side side,
                                        Rank first, int count) {
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
  std::vector<std::string> rows;
  for (Rank rank = first; rank < first + count; ++rank) {
    rows.push_back(buffer_rows(job->workload(), name, side, rank));
  }
  return rows;
}

std::vector<std::string> source_gate_rows(int rows, const std::string& source) {
  const std::string model = tiny_model("llama", fmt::format("intermediate_size: {}", rows));
  return delivered_rows(job_of(weight_sync_text(model, source, one_gpu)), gate_weight, Side::source,
                        0, 4);
}

TEST(ModelBugReport, Pytorch129206FsdpAfterTpIsStrided) {
  EXPECT_THAT(source_gate_rows(8, "framework: torchtitan, gpus: 4, tp: 2"),
              ElementsAre("g0 g1", "g4 g5", "g2 g3", "g6 g7"));
}

TEST(ModelBugReport, Pytorch163843UnevenStridedShards) {
  EXPECT_THAT(source_gate_rows(6, "framework: torchtitan, gpus: 4, tp: 2"),
              ElementsAre("g0 g1", "g3 g4", "g2", "g5"));
}

// As PyTorch 2.13's fully_shard does. Its own placements would give row 31 to the first of these.
TEST(ModelLayout, FsdpCutsWhatAnUnevenTpLeft) {
  const Workload workload = weight_sync_of(tiny_model("llama", "intermediate_size: 37"),
                                           "framework: torchtitan, gpus: 6, tp: 2");
  EXPECT_EQ(buffer_rows(workload, gate_weight, Side::source, 4), "g14 g15 g16 g17 g18");
  EXPECT_EQ(buffer_rows(workload, gate_weight, Side::source, 5), "g31 g32 g33 g34 g35 g36");
}

TEST(ModelBugReport, Pytorch150862UnevenMeshesDoNotFlatten) {
  EXPECT_THAT(source_gate_rows(6,
                               "framework: fsdp2, gpus: 4, rules: [{match: '*gate_proj*', mesh: "
                               "[2, 2], placements: [Shard(0), Shard(0)]}]"),
              ElementsAre("g0 g1", "g2", "g3 g4", "g5"));
  EXPECT_THAT(source_gate_rows(6, "framework: fsdp2, gpus: 4"),
              ElementsAre("g0 g1", "g2 g3", "g4 g5", ""));
}

TEST(ModelBugReport, Pytorch162692AnAverageCountsEachContributorOnce) {
  const JobPtr job = job_of(weight_sync_text(
      "{tensors: [{name: w, shape: [2], dtype: float32}]}",
      "framework: fsdp2, gpus: 2, rules: [{match: w, placements: [Partial(avg)]}]", one_gpu));
  EXPECT_EQ(job->workload().tensors[0].source.layout->reduction(),
            (Reduction{ReduceOp::sum, 2, 2}));
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
}

TEST(ModelBugReport, Vllm2379KvHeadsAreCutInMegatronAndRepeatedInVllm) {
  const JobPtr job = job_of(
      weight_sync_text(tiny_model("llama", "num_key_value_heads: 2, head_dim: 1"),
                       "framework: megatron, gpus: 4, tp: 4", "framework: vllm, gpus: 4, tp: 4"));
  EXPECT_THAT(delivered_rows(job, q_weight, Side::source, 0, 4),
              ElementsAre("q0 q1", "k0 v0", "q2 q3", "k1 v1"));
  EXPECT_THAT(delivered_rows(job, q_weight, Side::target, 4, 4),
              ElementsAre("q0 k0 v0", "q1 k0 v0", "q2 k1 v1", "q3 k1 v1"));
}

TEST(ModelBugReport, MegatronBridge5375PaddingIsZeroedAndNeverSent) {
  const JobPtr job = job_of(weight_sync_text(tiny_model("llama", "vocab_size: 300"),
                                             "framework: megatron, gpus: 2, tp: 2",
                                             "framework: vllm, gpus: 2, tp: 2"));
  std::set<Range> moved;
  for (const Piece& piece : job->demand.pieces) {
    if (job->demand.families[piece.family].tensors.front() == 0) moved.insert(piece.box[0]);
  }
  EXPECT_THAT(moved, ElementsAre(Range{0, 160}, Range{160, 256}, Range{256, 300}));
  const Layout& target = *tensor_named(job->workload(), "model.embed_tokens.weight").target.layout;
  EXPECT_THAT(target.shard_of(2)->padding, ElementsAre());
  EXPECT_THAT(target.shard_of(3)->padding, ElementsAre(Range{140 * 8, 160 * 8}));
  // Embedding and head, seven matrices, and three norms that both ranks need.
  EXPECT_EQ(job->demand.needed_bytes(), 2 * (2 * 300 * 8 + 7 * 8 * 8 + 2 * 3 * 8));
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
}

TEST(ModelBugReport, Slime2280ExpertTpHalvesAreNotConcatenated) {
  const JobPtr job =
      job_of(weight_sync_text(tiny_model("qwen3_moe", "num_experts: 4, moe_intermediate_size: 4"),
                              "framework: megatron, gpus: 4, ep: 2, etp: 2",
                              "framework: vllm, gpus: 4, tp: 4, expert_parallel: true"));
  const std::string gate = "model.layers.0.mlp.experts.2.gate_proj.weight";
  EXPECT_THAT(delivered_rows(job, gate, Side::source, 0, 4),
              ElementsAre("", "", "g0 g1 u0 u1", "g2 g3 u2 u3"));
  EXPECT_THAT(delivered_rows(job, gate, Side::target, 4, 4),
              ElementsAre("", "", "g0 g1 g2 g3 u0 u1 u2 u3", ""));
}

const std::string model_of_three_blocks =
    tiny_model("llama",
               "hidden_size: 128, intermediate_size: 384, num_attention_heads: 6, head_dim: 128, "
               "vocab_size: 192");

TEST(ModelBugReport, Vllm17569AnFp8BlockIsNeverSplit) {
  const auto on = [](int tp) {
    return weight_sync_of(
        model_of_three_blocks, one_gpu,
        fmt::format("framework: vllm, gpus: 6, tp: {}, dtype: float8_e4m3fn", tp));
  };
  EXPECT_THAT(error_of([&] { on(2); }),
              AllOf(HasSubstr("block of 128x128"), HasSubstr("[384, 128]"), HasSubstr("192 rows"),
                    EndsWith("Nearest legal: tp: 1, or tp: 3")));
  const Workload workload = on(3);
  ASSERT_EQ(workload.quantizations.size(), 7U);
  const Quantization& up = workload.quantizations[5];
  EXPECT_EQ(workload.tensors[up.tensor].name, up_weight);
  EXPECT_EQ(workload.tensors[up.tensor].target.dtype, DType::bfloat16);
  EXPECT_EQ(std::pair(up.side, up.stored), std::pair(Side::target, DType::float8_e4m3fn));
  const Shard& scales = *up.scales.layout->shard_of(3);
  EXPECT_EQ(up.scales.buffer_prefix + scales.buffer_suffix,
            "model.layers.0.mlp.gate_up_proj.weight_scale_inv");
  EXPECT_EQ(scales.tiles[0].box, (Box{{2, 3}, {0, 1}}));
  EXPECT_EQ(std::pair(scales.tiles[0].offset, scales.buffer_elements),
            std::pair(Index{1}, Index{2}));
}

TEST(ModelBugReport, Verl5779ATensorLargerThanTheBucketOrTheCapIsSplit) {
  // The embedding has 1 GB.
  const JobPtr job =
      job_of(weight_sync_text("{from: Llama-3.1-8B, num_hidden_layers: 1}",
                              "framework: fsdp2, gpus: 4", "framework: vllm, gpus: 4, tp: 2") +
             "options: {bucket: 16 MiB, extra_memory: 128 MiB}");
  for (const char* strategy : {"auto", "gather-broadcast"}) {
    const Plan plan = make_plan(job, strategy);
    EXPECT_LE(std::ranges::max(extra_bytes(*job, plan.schedule)), 128 << 20) << strategy;
  }
}

TEST(ModelLayout, TorchtitanKeepsLlamasRotaryPairsTogether) {
  const auto rows = [](const std::string& type) {
    return buffer_rows(weight_sync_of(tiny_model(type, "num_attention_heads: 1, head_dim: 4"),
                                      "framework: torchtitan, gpus: 1"),
                       q_weight, Side::source, 0);
  };
  EXPECT_EQ(rows("llama"), "q0 q2 q1 q3 k0 k2 k1 k3 v0 v1 v2 v3");
  EXPECT_EQ(rows("qwen3"), "q0 q1 q2 q3 k0 k1 k2 k3 v0 v1 v2 v3");
}

TEST(ModelLayout, LayersOverPipelineStages) {
  const auto split_of = [](const std::string& framework, int layers) {
    std::vector<int> counts(4);
    const Workload workload =
        weight_sync_of(tiny_model("llama", fmt::format("num_hidden_layers: {}", layers)),
                       "gpus: 4, pp: 4, framework: " + framework);
    for (const Tensor& tensor : workload.tensors) {
      EXPECT_THAT(tensor.source.layout->ranks(), ElementsAre(tensor.stage));
      if (tensor.name.ends_with("input_layernorm.weight")) ++counts[tensor.stage];
    }
    return counts;
  };
  EXPECT_THAT(split_of("vllm", 32), ElementsAre(8, 8, 8, 8));
  EXPECT_THAT(split_of("vllm", 61), ElementsAre(15, 15, 16, 15));
  EXPECT_THAT(split_of("megatron", 32), ElementsAre(8, 8, 8, 8));
  EXPECT_THAT(split_of("megatron, layers_per_stage: [0, 30, 31, 0]", 61),
              ElementsAre(0, 30, 31, 0));
  EXPECT_THAT(split_of("torchtitan", 32), ElementsAre(8, 9, 8, 7));
  EXPECT_THAT(split_of("torchtitan", 61), ElementsAre(15, 16, 16, 14));
}

TEST(ModelLayout, RanksAndColocation) {
  const auto target_ranks = [](const std::string& source, const std::string& target,
                               const std::string& more) {
    return weight_sync_of(tiny_model("llama"), "framework: fsdp2, " + source,
                          "framework: vllm, tp: 2, " + target, more)
        .tensors[0]
        .target.layout->ranks();
  };
  EXPECT_THAT(target_ranks("gpus: 3", "gpus: 2", ""), ElementsAre(3, 4));
  EXPECT_THAT(target_ranks("gpus: 3", "gpus: 2", "colocated: true"), ElementsAre(0, 1));
  EXPECT_THAT(target_ranks("ranks: [7, 2]", "gpus: 2", ""), ElementsAre(8, 9));
  EXPECT_THAT(target_ranks("gpus: 3", "ranks: [9, 1]", ""), ElementsAre(1, 9));
}

TEST(ModelLayout, ARouterBiasStaysFloat32AndExpertsShareLayouts) {
  const Workload workload = weight_sync_of("{from: DeepSeek-V3, num_hidden_layers: 5}",
                                           "framework: megatron, gpus: 8, ep: 8",
                                           "framework: vllm, gpus: 8, tp: 8", "dtype: float16");
  const Tensor& bias = tensor_named(workload, "model.layers.3.mlp.gate.e_score_correction_bias");
  EXPECT_EQ(std::pair(bias.source.dtype, bias.target.dtype),
            std::pair(DType::float32, DType::float32));
  const Tensor& first = tensor_named(workload, "model.layers.3.mlp.experts.33.up_proj.weight");
  const Tensor& second = tensor_named(workload, "model.layers.4.mlp.experts.33.up_proj.weight");
  EXPECT_EQ(first.target.dtype, DType::float16);
  EXPECT_EQ(first.source.buffer_prefix, "decoder.layers.3.mlp.experts.linear_fc1.weight1");
  EXPECT_EQ(first.target.buffer_prefix, "model.layers.3.mlp.experts.w13_weight");
  EXPECT_EQ(first.source.layout, second.source.layout);
  EXPECT_EQ(first.target.layout, second.target.layout);
}

TEST(ModelLayout, TheExpertsOfAStackCostNoMorePiecesThanOne) {
  const auto pieces = [](int experts) {
    return job_of(weight_sync_text(
                      tiny_model("mixtral", fmt::format("num_local_experts: {}", experts)),
                      "framework: fsdp2, gpus: 4", "framework: vllm, gpus: 2, tp: 2"))
        ->demand.pieces.size();
  };
  EXPECT_EQ(pieces(400), pieces(4));
}

TEST(ModelRules, ARuleTakesAWeightOutOfItsFusedBuffer) {
  const auto job_with = [](const std::string& rule) {
    return job_of(weight_sync_text(tiny_model("llama", "head_dim: 1"), one_gpu,
                                   "framework: vllm, gpus: 2, tp: 2, rules: [" + rule + "]"));
  };
  const JobPtr job = job_with("{match: '*.k_proj.*', placements: [Replicate()]}");
  EXPECT_THAT(delivered_rows(job, q_weight, Side::target, 1, 2), ElementsAre("q0 q1", "q2 q3"));
  EXPECT_EQ(buffer_rows(job->workload(), "model.layers.0.self_attn.k_proj.weight", Side::target, 2),
            "k0 k1 k2 k3");
  EXPECT_EQ(buffer_rows(job_with("{match: '*.k_proj.*', dtype: fp32}")->workload(), q_weight,
                        Side::target, 2),
            "q2 q3");
  EXPECT_EQ(buffer_rows(job_with("{match: '*.[qkv]_proj.*', dtype: fp32}")->workload(), q_weight,
                        Side::target, 2),
            "q2 q3 k2 k3 v2 v3");
  EXPECT_THAT(error_of([&] { job_with("{match: k_proj, dtype: fp32}"); }),
              HasSubstr("'k_proj' matches no tensor"));
  EXPECT_THAT(error_of([&] { job_with("{match: '*', placements: [Shard(1)]}"); }),
              HasSubstr("input_layernorm"));
  EXPECT_THAT(error_of([&] { job_with("{match: '*', placements: [Partial()]}"); }),
              HasSubstr("cannot be Partial"));
}

TEST(ModelRules, TheFirstMatchingRuleWinsAndRanksNameAStage) {
  const Workload workload = weight_sync_of(
      "{tensors: [{name: a, shape: [4], dtype: fp32}, {name: b, shape: [4], dtype: fp32}]}",
      "framework: megatron, gpus: 4, pp: 2, rules: [{match: b, ranks: 2-3, placements: "
      "[Shard(0)]}, "
      "{match: '*', ranks: 0, placements: [Replicate()]}]");
  EXPECT_THAT(workload.tensors[0].source.layout->ranks(), ElementsAre(0));
  EXPECT_EQ(workload.tensors[1].source.layout->shard_of(3)->tiles[0].box, (Box{{2, 4}}));
  EXPECT_EQ(workload.tensors[1].stage, 1);
}

TEST(ModelRules, DtensorMovesAModelWithinOneMesh) {
  const JobPtr job = job_of(weight_sync_text(
      tiny_model("llama"), "framework: fsdp2, gpus: 4",
      "framework: fsdp2, gpus: 4, rules: [{match: '*_proj.weight', placements: [Shard(1)]}]",
      "colocated: true"));
  EXPECT_EQ(naive_run(make_plan(job, "dtensor")), "");
}

TEST(ModelFp8, QuantisingAtTheSourceSendsOneByteAndTheScales) {
  const auto needed = [](const std::string& source, const std::string& more) {
    return job_of(weight_sync_text(model_of_three_blocks, source,
                                   "framework: vllm, gpus: 3, tp: 3, dtype: float8_e4m3fn", more))
        ->demand.needed_bytes();
  };
  const Index blocks = 4 * 6 + 3 * 3;
  const Index unquantised = 2 * (2 * 192 * 128 + 3 * 3 * 128);
  const std::string trainer = "framework: megatron, gpus: 3, tp: 3";
  EXPECT_EQ(needed(trainer, ""), unquantised + blocks * 128 * 128 * 2);
  EXPECT_EQ(needed(trainer, "quantize: source"), unquantised + blocks * (128 * 128 + 4));
  EXPECT_EQ(needed(trainer, "dtype: float8_e4m3fn"), unquantised + blocks * (128 * 128 + 4));
  EXPECT_EQ(needed("framework: torchtitan, gpus: 3, tp: 3", "quantize: source"),
            needed(trainer, "quantize: source"));
  // Six shards split the blocks, which the trainers gather among themselves.
  EXPECT_EQ(needed("framework: fsdp2, gpus: 6", "quantize: source"),
            needed(trainer, "quantize: source"));
}

TEST(ModelFp8, ScalesOfStackedExpertsAreStackedToo) {
  const JobPtr job = job_of(weight_sync_text(
      tiny_model("mixtral",
                 "num_local_experts: 4, hidden_size: 6, head_dim: 4, weight_block_size: [4, 4]"),
      "framework: megatron, gpus: 2, ep: 2",
      "framework: vllm, gpus: 2, tp: 2, dtype: fp8, quantize: source"));
  // w13 is [4 experts, 4 + 4 rows, 6 columns] and w2 [4, 6, 4], so their scales are [4, 2, 2] and
  // [4, 2, 1].
  const auto place = [&](const std::string& matrix) {
    const Shard& shard =
        *tensor_named(job->workload(),
                      "model.layers.0.block_sparse_moe.experts.3." + matrix + ".weight_scale_inv")
             .target.layout->shard_of(3);
    return std::tuple(shard.tiles[0].box, shard.tiles[0].offset, shard.buffer_elements);
  };
  EXPECT_EQ(place("w3"), std::tuple(Box{{1, 2}, {0, 2}}, 14, 16));
  EXPECT_EQ(place("w2"), std::tuple(Box{{0, 2}, {1, 2}}, 6, 8));
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
}

}  // namespace
}  // namespace restitch::test
