// Quantised targets from a config's quantization_config.

#include <gmock/gmock.h>

#include "restitch/planner/strategy.hpp"
#include "tests/core/model_support.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string fp8_blocks = "quant_method: fp8, fmt: e4m3, weight_block_size: [128, 128]";
const std::string down_module = "model.layers.0.mlp.down_proj.";

std::string quantised(const std::string& base, const std::string& scheme) {
  return fmt::format("{{from: {}, quantization_config: {{{}}}}}", base, scheme);
}

const std::string small_qwen = "Qwen3-0.6B, num_hidden_layers: 1, vocab_size: 128";

/// The stored tensors whose names start so, as "rest of the name, dtype, shape".
std::vector<std::string> stored_under(const SideLayout& side, const std::string& prefix) {
  std::vector<std::string> found;
  for (const HeldTensor& tensor : side.tensors) {
    if (!tensor.name.starts_with(prefix)) continue;
    found.push_back(fmt::format("{} {} [{}]", tensor.name.substr(prefix.size()),
                                name_of(tensor.holding.dtype),
                                fmt::join(tensor.holding.layout->shape(), ", ")));
  }
  return found;
}

TEST(ModelFormats, TheConfigMakesTheEngineFp8UnlessACutSplitsABlock) {
  const std::string model = quantised("Qwen3-32B", fp8_blocks);
  Index bytes = 0;
  for (const HeldTensor& tensor : target_of(model, "framework: vllm, gpus: 1").tensors) {
    bytes += volume(tensor.holding.layout->shape()) * size_of(tensor.holding.dtype);
  }
  EXPECT_EQ(bytes, 34'326'243'328);

  const std::string trainer = "framework: megatron, gpus: 8, tp: 8";
  const Workload split =
      weight_sync_of(model, trainer, "framework: vllm, gpus: 16, tp: 16", "quantize: source");
  EXPECT_THAT(split.quantizations, IsEmpty());
  EXPECT_THAT(split.notes, ElementsAre(AllOf(HasSubstr("planned unquantised"),
                                             HasSubstr("block of 128x128 must not be split"),
                                             HasSubstr("tp: 8"))));
  const Workload wide =
      weight_sync_of(model, trainer, "framework: vllm, gpus: 1", "dtype: bfloat16");
  EXPECT_THAT(wide.quantizations, IsEmpty());
  EXPECT_THAT(wide.notes, ElementsAre(HasSubstr("the scenario's own dtype")));
}

TEST(ModelBugReport, Miles614AnExceptedModuleStaysWide) {
  for (const char* exception :
       {"modules_to_not_convert: [model.layers.0.mlp.down_proj]",
        "ignored_layers: [model.layers.0.mlp.down_proj]", "ignore: ['re:.*s.0.*down']",
        "exclude_modules: ['layers.0*.down_proj']"}) {
    const SideLayout side =
        target_of(quantised("Qwen3-0.6B, num_hidden_layers: 2", fp8_blocks + ", " + exception),
                  "framework: vllm, gpus: 1, dtype: float8_e4m3fn");
    EXPECT_THAT(stored_under(side, down_module), ElementsAre("weight bfloat16 [1024, 3072]"));
    EXPECT_THAT(
        stored_under(side, "model.layers.1.mlp.down_proj."),
        ElementsAre("weight float8_e4m3fn [1024, 3072]", "weight_scale_inv float32 [8, 24]"));
  }
  // `gate` is the router, and no part of `gate_proj`.
  EXPECT_EQ(stored_under(target_of(quantised(small_qwen, fp8_blocks + ", ignore: [gate]"),
                                   "framework: vllm, gpus: 1"),
                         "model.layers.0.mlp.gate_proj.")
                .size(),
            2U);
}

TEST(ModelFormats, Fp8ByTensorHasOneScaleForEachAndAnyCut) {
  const std::string model = quantised("Qwen3-32B", "quant_method: fp8, activation_scheme: static");
  const std::string engine = "framework: vllm, gpus: 16, tp: 16, dtype: float8_e4m3fn";
  const SideLayout side = target_of(model, engine);
  const std::string v = "model.layers.0.self_attn.v_proj.weight";
  EXPECT_EQ(held_named(side, v).scaling, (Scaling{v + "_scale", 1024, 5120}));
  EXPECT_EQ(place_on(side, v + "_scale", 9),
            "model.layers.0.self_attn.qkv_proj.weight_scale[3]: []@2");
}

std::string compressed(const std::string& weights) {
  return fmt::format(
      "quant_method: compressed-tensors, config_groups: {{a: {{targets: [Linear], weights: "
      "{{{}}}}}}}",
      weights);
}

TEST(ModelFormats, EachHasItsOwnTensors) {
  for (const auto& [scheme, parts] : std::map<std::string, std::vector<std::string>>{
           {compressed("type: float, num_bits: 8, strategy: channel"),
            {"weight float8_e4m3fn [1024, 3072]", "weight_scale float32 [1024, 1]"}},
           {"quant_method: mxfp4", {"weight uint8 [1024, 1536]", "weight_scale uint8 [1024, 96]"}},
           {"quant_algo: FP8", {"weight float8_e4m3fn [1024, 3072]", "weight_scale float32 []"}},
           {"quant_method: modelopt, quant_algo: NVFP4",
            {"weight uint8 [1024, 1536]", "weight_scale float8_e4m3fn [1024, 192]",
             "weight_scale_2 float32 []"}},
           {compressed("type: float, num_bits: 4, strategy: group, group_size: 32"),
            {"weight_packed uint8 [1024, 1536]", "weight_scale uint8 [1024, 96]"}},
           {compressed("type: int, num_bits: 4, group_size: 128, symmetric: false"),
            {"weight_packed int32 [1024, 384]", "weight_scale bfloat16 [1024, 24]",
             "weight_zero_point int32 [128, 24]"}},
           {"quant_method: awq, bits: 4, group_size: 128",
            {"qweight int32 [3072, 128]", "scales float16 [24, 1024]", "qzeros int32 [24, 128]"}},
           {"quant_method: gptq, bits: 4, group_size: 64",
            {"qweight int32 [384, 1024]", "scales float16 [48, 1024]",
             "qzeros int32 [48, 128]"}}}) {
    EXPECT_EQ(
        stored_under(target_of(quantised(small_qwen, scheme), "framework: vllm, gpus: 2, tp: 2"),
                     down_module),
        parts);
  }
  const SideLayout oss = target_of("{from: openai/gpt-oss-20b, num_hidden_layers: 1}",
                                   "framework: vllm, gpus: 2, tp: 2");
  const std::string experts = "model.layers.0.mlp.experts.";
  EXPECT_THAT(stored_under(oss, experts + "gate_up_proj"),
              ElementsAre("_blocks uint8 [32, 5760, 90, 16]", "_scales uint8 [32, 5760, 90]",
                          "_bias bfloat16 [32, 5760]"));
  EXPECT_EQ(place_on(oss, experts + "down_proj_scales", 1),
            experts + "w2_weight_scale[32, 2880, 45]: [0:32, 0:2880, 45:90]@0");
  EXPECT_THAT(stored_under(oss, "model.layers.0.self_attn.q_proj.w"),
              ElementsAre("eight bfloat16 [4096, 2880]"));
}

TEST(ModelFormats, ModulesMayDifferInFormat) {
  const auto formats = [](const std::string& model, const std::string& module) {
    return stored_under(target_of(model, "framework: vllm, gpus: 1"), module).back();
  };
  const std::string v4 =
      "{from: deepseek-ai/DeepSeek-V4-Flash, num_hidden_layers: 1, n_routed_experts: 2}";
  EXPECT_EQ(formats(v4, "model.layers.0.attn.wkv."), "weight_scale_inv float32 [4, 32]");
  EXPECT_EQ(formats(v4, "model.layers.0.ffn.experts.1.w1."), "weight_scale uint8 [2048, 128]");
  const std::string mixed = quantised(small_qwen + ", tie_word_embeddings: false",
                                      "quant_algo: MIXED_PRECISION, quantized_layers: {lm_head: "
                                      "{quant_algo: NVFP4}, layers.0.mlp: {quant_algo: FP8}}");
  EXPECT_EQ(formats(mixed, "lm_head."), "weight_scale_2 float32 []");
  EXPECT_EQ(formats(mixed, down_module), "weight_scale float32 []");
  EXPECT_EQ(formats(mixed, "model.layers.0.self_attn.o_proj."), "weight bfloat16 [1024, 2048]");
}

TEST(ModelFormats, OthersThanFp8TravelAsTheSourcesBytes) {
  const auto model = [](const std::string& scheme) {
    return tiny_model("mixtral",
                      fmt::format("hidden_size: 32, intermediate_size: 64, num_local_experts: 2, "
                                  "quantization_config: {{{}}}",
                                  scheme));
  };
  const std::string engine = "framework: vllm, gpus: 2, tp: 2";
  for (const char* source : {"megatron, gpus: 4, tp: 2, ep: 2", "fsdp2, gpus: 4", "zero3, gpus: 3",
                             "torchtitan, gpus: 4, tp: 2"}) {
    const std::string side = std::string("framework: ") + source;
    const JobPtr job = job_of(weight_sync_text(model("quant_algo: NVFP4"), side, engine));
    // Half a byte a value and a byte for 16, ten global scales on both ranks, and what stays wide.
    const Index values = 4 * 32 * 32 + 6 * 64 * 32;
    EXPECT_EQ(job->demand.needed_bytes(),
              values / 2 + values / 16 + 2 * 10 * 4 + 2 * (2 * 16 * 32 + 2 * 5 * 32));
    EXPECT_THAT(job->workload().notes, Contains(HasSubstr("NVFP4 weights travel as bytes")));
    EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
    const JobPtr awq =
        job_of(weight_sync_text(model("quant_method: awq, bits: 4, group_size: 16"), side, engine));
    EXPECT_EQ(naive_run(make_plan(awq, "auto")), "");
  }
  EXPECT_THAT(
      weight_sync_of(model("quant_algo: NVFP4"), "framework: megatron, gpus: 4, tp: 4", engine)
          .notes,
      Contains(AllOf(HasSubstr("planned unquantised: in megatron"),
                     HasSubstr("8 columns from 0 to 8"))));
}

TEST(ModelFormats, AStackOfExpertsIsQuantisedOneByOne) {
  const JobPtr job = job_of(weight_sync_text(
      tiny_model("llama4_text", "head_dim: 4, num_local_experts: 2, weight_block_size: [2, 2]"),
      "framework: megatron, gpus: 2, ep: 2",
      "framework: vllm, gpus: 2, tp: 2, dtype: fp8, rules: [{match: '*self_attn*', dtype: bf16}]",
      "quantize: source, only: '*.experts.*'"));
  EXPECT_EQ(job->demand.needed_bytes(), 2 * 3 * (64 + 16 * 4));
  // The checkpoint has [in, out]. Rank 3 has the second half of gate and of up, as [experts, out,
  // in].
  const Shard& scales =
      *tensor_named(job->workload(), "model.layers.0.feed_forward.experts.gate_up_proj_scale_inv.1")
           .target.layout->shard_of(3);
  EXPECT_EQ(scales.buffer_shape, (Shape{2, 4, 4}));
  EXPECT_EQ(scales.tiles[1].box, (Box{{0, 4}, {6, 8}}));
  EXPECT_EQ(scales.tiles[1].offset, 16 + 8);
  EXPECT_EQ(naive_run(make_plan(job, "auto")), "");
}

TEST(ModelFormats, AnUnknownOneIsNamedAndNeverGuessed) {
  for (const auto& [scheme, name] : std::map<std::string, std::string>{
           {"quant_method: hqq", "'hqq'"},
           {"quant_method: modelopt, quant_algo: W4A8_AWQ", "'W4A8_AWQ'"},
           {compressed("type: int, num_bits: 8, strategy: channel"), "int8 weights by channel"},
           {"quant_method: gptq, bits: 4, desc_act: true", "'gptq'"}}) {
    const std::string model = quantised(small_qwen, scheme);
    const Workload plain = weight_sync_of(model);
    EXPECT_THAT(plain.notes, Contains(AllOf(HasSubstr(name), HasSubstr("planned unquantised"))));
    EXPECT_EQ(tensor_named(plain, down_module + "weight").target.dtype, DType::bfloat16);
    EXPECT_THAT(weight_sync_of(model, one_gpu, one_gpu, "dtype: bfloat16").notes,
                Contains(HasSubstr(name)));
  }
  EXPECT_THAT(weight_sync_of(quantised(small_qwen, fp8_blocks + ", rotate: true")).notes,
              Contains(HasSubstr("'rotate'")));
}

TEST(ModelFormats, ASourceMakesMxfp8AndFp8ByTensor) {
  const auto needed = [](const std::string& scheme, const std::string& trainer) {
    return job_of(weight_sync_text(quantised(small_qwen, scheme), trainer,
                                   "framework: vllm, gpus: 1, dtype: float8_e4m3fn",
                                   "quantize: source"))
        ->demand.needed_bytes();
  };
  // Seven projections; and the tied embedding, three norms and two of a head.
  constexpr Index codes = Index{1024} * (2 * 2048 + 2 * 1024 + 3 * 3072);
  constexpr Index wide = Index{2} * (128 * 1024 + 3 * 1024 + 2 * 128);
  static_assert(codes + codes / 32 + wide == 16'488'960);  // NeMo-RL's issue 3294
  for (const char* trainer : {"framework: megatron, gpus: 1", "framework: fsdp2, gpus: 3",
                              "framework: megatron, gpus: 2, tp: 2"}) {
    EXPECT_EQ(needed("quant_method: mxfp8, weight_block_size: [1, 32]", trainer),
              codes + codes / 32 + wide)
        << trainer;
    EXPECT_EQ(needed("quant_method: fp8", trainer), codes + 7 * Index{4} + wide) << trainer;
  }
}

TEST(ModelFormats, ModelOptsFileBesideTheConfigIsRead) {
  const TempFolder folder;
  (void)folder.write("config.json", tiny_model("llama", "hidden_size: 32, intermediate_size: 32"));
  (void)folder.write("hf_quant_config.json",
                     R"({"quantization": {"quant_algo": "NVFP4", "group_size": 16}})");
  EXPECT_EQ(stored_under(target_of(folder.path(), "framework: vllm, gpus: 1"), down_module).front(),
            "weight uint8 [32, 16]");
}

TEST(ModelFormats, ScalesGoWithTheirWeightUnderOnly) {
  const SideLayout all = target_of(quantised(small_qwen, fp8_blocks), "framework: vllm, gpus: 1");
  EXPECT_EQ(all.tensors.size(), 13U + 7);
  const JobPtr job = job_of(weight_sync_text(quantised(small_qwen, fp8_blocks), one_gpu,
                                             "framework: vllm, gpus: 1",
                                             "quantize: source, only: '*.down_proj.weight'"));
  EXPECT_EQ(job->demand.needed_bytes(), 1024 * 3072 + 8 * 24 * 4);
}

}  // namespace
}  // namespace restitch::test
