// Launch flags as people paste them.

#include <gmock/gmock.h>

#include "restitch/framework/args.hpp"
#include "tests/core/model_support.hpp"

namespace restitch::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

/// The keys that the flags stand for, for a model of 30 layers, as "key=value ..." in order.
std::string keys_of_args(const std::string& name, const std::string& args) {
  Node side;
  side.set("args", scalar_node(args));
  framework::expand_args(side, framework::read_framework(scalar_node(name)), 30, false);
  side.erase("args");
  std::set<std::string> keys;
  for (const Node& entry : side.children) {
    std::string text = entry.key + "=" + to_json_text(entry);
    std::erase_if(text, [](char c) { return c == ' ' || c == '"' || c == '\n'; });
    keys.insert(text);
  }
  return fmt::format("{}", fmt::join(keys, " "));
}

TEST(ModelArgs, AreSplitAsAShellWould) {
  for (const char* args :
       {"torchrun --nproc_per_node 8 pretrain_gpt.py \\\n  --tensor-model-parallel-size 2 \\\n"
        "  --lr -1e-4 --bf16 --pipeline-model-parallel-size=3 --data-path $DATA\n",
        "--tensor_model_parallel_size '2' \\ --pipeline-model-parallel-size \"3\" \\",
        "PERF_ARGS=(\n  --tensor-model-parallel-size 2  # it's --context-parallel-size 4\n"
        "  # --expert-model-parallel-size 8\n  --pipeline-model-parallel-size 3\n)",
        "ARGS=\"--tensor-model-parallel-size 2 \\\n --pipeline-model-parallel-size 3\"",
        "--tensor-model-parallel-size 8 --pipeline-model-parallel-size 3 --note 'a --b' "
        "--tensor-model-parallel-size 2 --sglang-moe-dense-tp-size 4"}) {
    EXPECT_EQ(keys_of_args("megatron", args), "pp=3 tp=2") << args;
  }
}

TEST(ModelArgs, StandForKeys) {
  const std::string pp = "--pipeline-model-parallel-size ";
  for (
      const auto& [name, args, keys] :
      std::vector<std::tuple<std::string, std::string, std::string>>{
          {"megatron",
           "--context-parallel-size 2 --expert-model-parallel-size 8 --expert-tensor-parallel-size "
           "1",
           "cp=2 ep=8 etp=1"},
          {"megatron", pp + "3 --num-layers-per-virtual-pipeline-stage 2", "pp=3 vpp=5"},
          {"megatron",
           pp + "4 --decoder-first-pipeline-num-layers 6 --decoder-last-pipeline-num-layers 8",
           "first_stage_layers=6 last_stage_layers=8 pp=4"},
          {"megatron",
           pp + "4 --account-for-embedding-in-pipeline-split --account-for-loss-in-pipeline-split",
           "layers_per_stage=[7,8,8,7] pp=4"},
          {"megatron", pp + "2 --pipeline-model-parallel-layout 'Et*6|(t*10|)*2,tttt,mL'",
           "layers_per_stage=[6,10,10,4] pp=2 vpp=2"},
          {"megatron", "--make-vocab-size-divisible-by 3232", "vocabulary_multiple=3232"},
          {"vllm",
           "vllm serve Qwen/Qwen3-8B -tp 4 -dp 2 --enable-expert-parallel --max-model-len 4096",
           "dp=2 expert_parallel=true tp=4"},
          {"vllm",
           "VLLM_PP_LAYER_PARTITION=10,20 vllm serve m --pipeline-parallel-size 2 "
           "--mm-encoder-tp-mode data",
           "layers_per_stage=[10,20] pp=2 uncut=[vision]"},
          {"vllm",
           R"(--no-enable-expert-parallel --hf-overrides '{"rope_theta": 1}' --decode-context-parallel-size 2)",
           ""},
          {"sglang", "python -m sglang.launch_server --tp 8 --dp 2", "dp=2 tp=8"},
          {"sglang",
           "--tp-size 16 --dp-size 4 --enable-dp-attention --enable-dp-lm-head --ep-size 8",
           "dp_attention=4 dp_lm_head=true ep=8 tp=16"},
          {"sglang", "--tp 8 --moe-a2a-backend deepep --moe-dense-tp-size 1",
           "expert_parallel=true tp=8 uncut=[shared_experts,mlp]"}}) {
    EXPECT_EQ(keys_of_args(name, args), keys) << args;
  }
}

TEST(ModelArgs, WhatBearsOnTheLayoutIsNeverIgnored) {
  for (const auto& [name, args, error] :
       std::vector<std::tuple<std::string, std::string, std::string>>{
           {"megatron", "--use-tp-pp-dp-mapping", "--use-tp-pp-dp-mapping bears on the layout"},
           {"megatron", "--encoder-tensor-model-parallel-size 2", "bears on the layout"},
           {"megatron", "--tensor-parallel-size 2", "not modelled for megatron"},
           {"megatron", "--tensor-model-parallel-size $TP", "whole number from 1 up, not '$TP'"},
           {"megatron", "--pipeline-model-parallel-layout 'Ex|L'", "cannot be read"},
           {"megatron", "--lr 1 # note --tensor-model-parallel-size 2", "keep line breaks"},
           {"vllm", "--enable-eplb", "--enable-eplb bears on the layout"},
           {"vllm", "-tp", "not ''"},
           {"vllm", R"(--hf-overrides '{"num_hidden_layers": 1}')", "changes num_hidden_layers"},
           {"vllm", "--served-model-name 'x", "not closed"},
           {"sglang", "--ep-num-redundant-experts 32", "bears on the layout"}}) {
    EXPECT_THAT(error_of([&, name = name, args = args] { keys_of_args(name, args); }),
                HasSubstr(error));
  }
}

TEST(ModelArgs, ReachTheLayoutAndItsMessages) {
  const auto target = [](const std::string& keys) {
    return weight_sync_of("{from: Qwen3-0.6B, num_hidden_layers: 1}", one_gpu,
                          "gpus: 6, framework: " + keys);
  };
  const Workload workload = target("vllm, args: '-tp 2 --dtype half ${MORE[@]}'");
  EXPECT_EQ(workload.tensors[1].target.layout->shards().size(), 2U);
  EXPECT_EQ(workload.tensors[1].target.dtype, DType::float16);
  EXPECT_THAT(workload.notes, Contains(HasSubstr("${MORE[@]}")));
  EXPECT_THAT(
      error_of([&] { target("vllm, args: -tp 3"); }),
      AllOf(HasSubstr("test.yaml:2: weight_sync.target.args"), HasSubstr("tp 3 must divide")));
  EXPECT_THAT(error_of([&] { target("vllm, tp: 1, args: -tp 2"); }),
              HasSubstr("`args` makes this 2"));
  EXPECT_THAT(error_of([&] { target("vllm, args: -q awq"); }), HasSubstr("--quantization awq"));
  EXPECT_THAT(error_of([&] { target("fsdp2, args: --x"); }), HasSubstr("fsdp2 has no `args`"));
}

}  // namespace
}  // namespace restitch::test
