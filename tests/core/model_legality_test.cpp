#include <gmock/gmock.h>

#include "tests/core/model_support.hpp"

namespace restitch::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;

TEST(ModelLegality, NamesTheRuleTheNumbersAndTheNearestLegalChoice) {
  struct Case {
    std::string model, side, rule, nearest;
  };
  const std::string deepseek = "{from: DeepSeek-V3, num_hidden_layers: 4}";
  const std::vector<Case> cases{
      {"Llama-3.1-8B", "vllm, gpus: 24, tp: 6", "tp 6 must divide the 32 attention heads",
       "tp: 4, or tp: 8"},
      {"Llama-3.1-8B", "megatron, gpus: 3, tp: 3", "tp 3 must divide the 32 attention heads",
       "tp: 2 with gpus: 4, or tp: 4 with gpus: 4"},
      {"{from: Llama-3.1-8B, num_attention_heads: 48}", "vllm, gpus: 48, tp: 12",
       "tp 12 must divide the 8 KV heads or be a multiple", "tp: 8, or tp: 16"},
      {"Llama-3.1-8B", "torchtitan, gpus: 16, tp: 16", "tp 16 must divide the 8 KV heads", "tp: 8"},
      {"{from: Llama-3.1-8B, num_hidden_layers: 61}", "megatron, gpus: 4, pp: 4",
       "pp 4 must divide the 61 layers", "layers_per_stage: [16, 15, 15, 15], or pp: 1"},
      {"Llama-3.1-8B", "megatron, gpus: 2, pp: 2, layers_per_stage: [16, 15]",
       "must give 32 layers to pp 2 stages, but gives 31 to 2", "layers_per_stage: [16, 16]"},
      {"Llama-3.1-8B", "vllm, gpus: 33, pp: 33", "pp 33 must not exceed the 32 layers",
       "pp: 32 with gpus: 32"},
      {"Qwen3-0.6B", "torchtitan, gpus: 2, pp: 2", "a tied embedding cannot be split by pp 2",
       "pp: 1"},
      {"Mixtral-8x7B", "megatron, gpus: 24, ep: 6", "ep 6 must divide the 8 experts",
       "ep: 4, or ep: 8"},
      {"Mixtral-8x7B", "vllm, gpus: 12, dp: 3",
       "dp 3 x tp 1 = 3 must divide an expert's intermediate size, 14336",
       "dp: 2, or dp: 4, or expert_parallel: true"},
      {"Llama-3.1-8B", "megatron, gpus: 8, ep: 8", "expert parallelism needs routed experts",
       "ep: 1"},
      {"Llama-3.1-8B", "vllm, gpus: 12, tp: 8", "tp 8 x pp 1 x dp 1 = 8 must divide the 12 GPUs",
       "gpus: 8, or gpus: 16, or tp: 4"},
      {"Mixtral-8x7B", "megatron, gpus: 8, tp: 4, ep: 8",
       "etp 4 x ep 8 x pp 1 = 32 must divide the 8 GPUs",
       "gpus: 32, or etp: 1, or ep: 2, or tp: 1"},
      {"Llama-3.1-8B", "fsdp2, gpus: 8, dp_replicate: 3",
       "dp_replicate 3 x cp 1 = 3 must divide the 8 GPUs",
       "gpus: 6, or gpus: 9, or dp_replicate: 2"},
      {"Llama-3.1-8B", "megatron, gpus: 8, tp: 2, dp: 2", "leave dp 4 of the 8 GPUs, not 2",
       "dp: 4, or gpus: 4"},
      {"Qwen3-0.6B", "torchtitan, gpus: 32, pp: 2, dtype: fp8",
       "a tied embedding cannot be split by pp 2", "pp: 1"},
      {"{from: Llama-3.1-8B, head_dim: 256}", "torchtitan, gpus: 1, dtype: fp8",
       "would store the rows in another order", "dtype: bfloat16"},
      {"{from: Qwen3-0.6B, intermediate_size: 192}", "vllm, gpus: 1, dtype: fp8",
       "from row 192, column 0 of a fused buffer", "dtype: bfloat16"},
      {deepseek, "vllm, gpus: 32, tp: 32, dtype: fp8", "an FP8 block of 128x128 must not be split",
       "tp: 16"},
      {"{from: Qwen3-235B-A22B, num_hidden_layers: 1}", "vllm, gpus: 8, tp: 8, dtype: fp8",
       "the 192 rows from 0 to 192", "expert_parallel: true, or tp: 4"},
  };
  for (const Case& c : cases) {
    EXPECT_THAT(error_of([&] { weight_sync_of(c.model, one_gpu, "framework: " + c.side); }),
                AllOf(HasSubstr("test.yaml:2: weight_sync.target"), HasSubstr(c.rule),
                      EndsWith("Nearest legal: " + c.nearest)));
  }
}

TEST(ModelLegality, RefusesKeysThatWouldBeIgnored) {
  const auto error = [](const std::string& target, const std::string& more = "") {
    return error_of([&] { weight_sync_of(tiny_model("llama"), one_gpu, target, more); });
  };
  EXPECT_THAT(error("framework: fsdp2, gpus: 2, tp: 2"), HasSubstr("fsdp2 has no `tp`"));
  EXPECT_THAT(error("framework: vllm, gpus: 2, ep: 2"), HasSubstr("expert_parallel"));
  EXPECT_EQ(error("framework: fsdp2, gpus: 2, tp: 1, expert_parallel: false"), "no error");
  EXPECT_THAT(error("framework: vllm"), HasSubstr("give `gpus`, or `ranks`"));
  EXPECT_THAT(error("framework: vllm, gpus: 2, ranks: 4-6"), HasSubstr("differs from the 3 ranks"));
  EXPECT_THAT(error("framework: vllm, gpus: 1, dtype: int8"), HasSubstr("floating-point"));
  EXPECT_THAT(error(one_gpu, "quantize: source"), HasSubstr("nothing to quantise"));
  EXPECT_THAT(error(one_gpu + ", dtype: bf16", "dtype: fp8"), HasSubstr("not converted"));
}

}  // namespace
}  // namespace restitch::test
