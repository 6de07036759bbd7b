// From a name, a config.json or safetensors headers to tensors.

#include <gmock/gmock.h>

#include <filesystem>

#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/framework/shrink.hpp"
#include "restitch/scenario/sections.hpp"
#include "tests/core/model_support.hpp"

namespace restitch::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Name, parameters and tensors.
std::vector<std::vector<std::string>> published_totals() {
  std::vector<std::vector<std::string>> rows;
  for (const std::string& line :
       split(read_text(source_path("tests/data/model_totals.csv")), '\n')) {
    if (!line.empty() && !line.starts_with("model,")) rows.push_back(split(line, ','));
  }
  return rows;
}

std::map<std::string, Shape> shapes_of(const std::string& reference) {
  std::map<std::string, Shape> shapes;
  for (const family::Weight& weight : model_named(reference).weights)
    shapes[weight.name] = weight.shape;
  return shapes;
}

std::string safetensors_bytes(const std::string& header) {
  std::string bytes;
  for (int byte = 0; byte < 8; ++byte) bytes += static_cast<char>(header.size() >> (8 * byte));
  return bytes + header;
}

TEST(ModelConfig, BuiltInModelsHaveThePublishedTotals) {
  ASSERT_EQ(published_totals().size(), 10U);
  for (const auto& row : published_totals()) {
    const family::Model model = model_named(to_lower(row[0]));
    EXPECT_EQ(model.name, row[0]);
    EXPECT_EQ(model.elements(), std::stoll(row[1])) << row[0];
    EXPECT_EQ(std::ssize(model.weights), std::stoll(row[2])) << row[0];
  }
}

TEST(ModelConfig, BuiltInModelsEqualTheirConfigFiles) {
  const auto folder = shared_path("models");
  if (!folder) GTEST_SKIP() << "the published config.json files are not beside this checkout";
  for (const auto& row : published_totals()) {
    EXPECT_TRUE(shapes_of((*folder / (row[0] + ".json")).string()) == shapes_of(row[0])) << row[0];
  }
}

// The counts are those that Hugging Face shows for these checkpoints.
TEST(ModelConfig, OtherModelsOfTheFamilies) {
  EXPECT_EQ(model_named("{model_type: mistral, num_hidden_layers: 32, hidden_size: 4096, "
                        "num_attention_heads: 32, num_key_value_heads: 8, head_dim: null, "
                        "intermediate_size: 14336, vocab_size: 32000}")
                .elements(),
            7'241'732'096);  // Mistral-7B-v0.1
  EXPECT_EQ(model_named("{architectures: [Qwen2ForCausalLM], num_hidden_layers: 24, hidden_size: "
                        "896, num_attention_heads: 14, num_key_value_heads: 2, intermediate_size: "
                        "4864, vocab_size: 151936, tie_word_embeddings: true}")
                .elements(),
            494'032'768);  // Qwen2.5-0.5B
  EXPECT_EQ(model_named("{model_type: llama, num_hidden_layers: 32, hidden_size: 4096, "
                        "num_attention_heads: 32, intermediate_size: 11008, vocab_size: 32000}")
                .elements(),
            6'738'415'616);  // Llama-2-7B
}

TEST(ModelConfig, BiasesFollowTheArchitecture) {
  const auto biased = [](const std::string& type, const std::string& keys) {
    std::string modules;
    for (const auto& [name, shape] : shapes_of(tiny_model(type, keys))) {
      if (name.ends_with(".bias")) modules += split(name, '.')[4] + " ";
    }
    return modules;
  };
  EXPECT_EQ(biased("qwen2", "attention_bias: false"), "k_proj q_proj v_proj ");
  EXPECT_EQ(biased("qwen3", "attention_bias: true"), "k_proj o_proj q_proj v_proj ");
  EXPECT_EQ(biased("llama", "mlp_bias: true"), "down_proj gate_proj up_proj ");
  EXPECT_EQ(biased("mistral", "attention_bias: true, mlp_bias: true"), "");
  EXPECT_EQ(biased("deepseek_v3",
                   "attention_bias: true, q_lora_rank: 2, kv_lora_rank: 2, qk_nope_head_dim: 2, "
                   "qk_rope_head_dim: 2, v_head_dim: 2"),
            "kv_a_proj_with_mqa o_proj q_a_proj ");
}

TEST(ModelConfig, WhichLayersHaveExperts) {
  const auto sparse = [](const std::string& type, const std::string& keys) {
    const auto shapes =
        shapes_of(tiny_model(type, "num_hidden_layers: 6, moe_intermediate_size: 2, " + keys));
    std::string layers;
    for (int layer = 0; layer < 6; ++layer) {
      layers += shapes.contains(fmt::format("model.layers.{}.mlp.gate.weight", layer)) ? 'E' : '-';
    }
    return layers;
  };
  EXPECT_EQ(sparse("qwen3_moe", "num_experts: 2, decoder_sparse_step: 2, mlp_only_layers: [3]"),
            "-E---E");
  EXPECT_EQ(sparse("qwen3_moe", "num_local_experts: 2, mlp_only_layers: null"), "EEEEEE");
  EXPECT_EQ(
      sparse("deepseek_v3",
             "n_routed_experts: 2, first_k_dense_replace: 1, moe_layer_freq: 2, kv_lora_rank: "
             "2, qk_nope_head_dim: 2, qk_rope_head_dim: 2, v_head_dim: 2"),
      "--E-E-");
}

TEST(ModelConfig, LatentAttentionWithoutAQueryRank) {
  const auto shapes = shapes_of("{from: DeepSeek-V3, num_hidden_layers: 1, q_lora_rank: null}");
  EXPECT_EQ(shapes.at("model.layers.0.self_attn.q_proj.weight"), (Shape{128 * 192, 7168}));
  EXPECT_FALSE(shapes.contains("model.layers.0.self_attn.q_a_layernorm.weight"));
}

TEST(ModelConfig, AFolderIsReadOnceAndWrittenIntoTheDocument) {
  Node document;
  {
    const TempFolder folder;
    std::filesystem::create_directory(folder.path("my-model"));
    std::string config = tiny_model("llama", "torch_dtype: float16, rope_scaling: null");
    config.insert(1, fmt::format(R"("{}": "\ud83d\ude00", "deep": {}{}, )", std::string(5000, 'k'),
                                 std::string(100, '['), std::string(100, ']')));
    (void)folder.write("my-model/config.json", config);
    const std::string fsdp = "framework: fsdp2, gpus: 2";
    document =
        load_scenario(folder.write("s.yaml", weight_sync_text("my-model/", fsdp, fsdp))).document;
  }
  const Workload again =
      read_scenario(parse_document(to_json_text(document), "plan"), "plan").workload;
  EXPECT_EQ(again.model->name, "my-model");
  EXPECT_EQ(again.model->parameters, 2 * 16 * 8 + 7 * 8 * 8 + 3 * 8);
  EXPECT_EQ(again.tensors[0].source.dtype, DType::float16);
}

TEST(ModelConfig, TakesPythonsInfinity) {
  const TempFolder folder;
  const std::string config = tiny_model("llama").insert(1, R"("limit": [0.0, Infinity], )");
  EXPECT_EQ(model_named(folder.write("config.json", config)).weights.size(), 12U);
}

TEST(ModelConfig, NeverGuesses) {
  const auto error = [](const std::string& model) { return error_of([&] { model_named(model); }); };
  EXPECT_THAT(error(tiny_model("gemma2")),
              AllOf(HasSubstr("unknown architecture 'gemma2'"), HasSubstr("safetensors")));
  EXPECT_THAT(error(tiny_model("llama", "architectures: [LlamaForSequenceClassification]")),
              HasSubstr("unknown architecture 'LlamaForSequenceClassification'"));
  EXPECT_THAT(error(tiny_model("llama", "architectures: [Qwen2ForCausalLM]")), HasSubstr("agree"));
  EXPECT_THAT(error("{hidden_size: 8}"), HasSubstr("`model_type` or `architectures`"));
  EXPECT_THAT(error(tiny_model("mixtral")), HasSubstr("num_local_experts"));
  EXPECT_THAT(error(tiny_model("llama", "num_key_value_heads: 3")),
              HasSubstr("3 KV heads must divide the 4"));
  EXPECT_THAT(error("Qwen3-32"), HasSubstr("did you mean 'Qwen3-32B'"));
  EXPECT_THAT(error("{from: Qwen3-32B, num_layers: 2}"), HasSubstr("unknown key 'num_layers'"));
  EXPECT_THAT(error("{from: Llama-3.1-8B, hidden_size: 4000000, intermediate_size: 4000000}"),
              HasSubstr("the limit"));
}

TEST(ModelSafetensors, ListsTheHeadersOfEveryFile) {
  const TempFolder folder;
  (void)folder.write("a.safetensors", safetensors_bytes(R"({"__metadata__": {"format": "pt"},
      "w": {"dtype": "BF16", "shape": [6, 4], "data_offsets": [0, 48]}})"));
  (void)folder.write("b.safetensors",
                     safetensors_bytes(R"({"step": {"dtype": "I64", "shape": []}})"));
  const std::map<std::string, Shape> both{{"w", {6, 4}}, {"step", {}}};
  EXPECT_EQ(shapes_of(folder.path()), both);
  const std::string index =
      folder.write("model.safetensors.index.json",
                   R"({"weight_map": {"w": "a.safetensors", "step": "b.safetensors"}})");
  EXPECT_EQ(shapes_of(index), both);

  const Workload workload =
      weight_sync_of(index, "framework: fsdp2, gpus: 2",
                     "framework: vllm, gpus: 4, tp: 2, dtype: float32, rules: [{match: w, "
                     "placements: [Shard(1)]}, {match: '*', placements: [Replicate()]}]");
  const Tensor& w = tensor_named(workload, "w");
  EXPECT_EQ(w.source.layout->shard_of(1)->tiles[0].box, (Box{{3, 6}, {0, 4}}));
  EXPECT_EQ(w.target.layout->shard_of(5)->tiles[0].box, (Box{{0, 6}, {2, 4}}));
  EXPECT_EQ(std::pair(w.source.dtype, w.target.dtype), std::pair(DType::bfloat16, DType::float32));
  EXPECT_EQ(tensor_named(workload, "step").target.dtype, DType::int64);
  EXPECT_THAT(error_of([&] { weight_sync_of(index, "framework: megatron, gpus: 2"); }),
              HasSubstr("megatron has no rule of its own for the tensor w"));
}

TEST(ModelSafetensors, NamesWhatIsWrongWithAFile) {
  const TempFolder folder;
  const auto error = [&](const std::string& bytes) {
    return error_of([&] { model_named(folder.write("m.safetensors", bytes)); });
  };
  EXPECT_THAT(error("version https://git-lfs"),
              AllOf(HasSubstr("m.safetensors"), HasSubstr("LFS")));
  EXPECT_THAT(error(safetensors_bytes("{\"w\": {}}").substr(0, 12)), HasSubstr("ends inside"));
  EXPECT_THAT(error(safetensors_bytes("[1]")), HasSubstr("malformed"));
  EXPECT_THAT(error(safetensors_bytes(R"({"w": {"dtype": "F4", "shape": [2]}})")),
              HasSubstr("dtype F4"));
  EXPECT_THAT(error(safetensors_bytes(R"({"w": {"dtype": "F32", "shape": [-2]}})")),
              HasSubstr("whole numbers"));
  EXPECT_THAT(error(safetensors_bytes("{}")), HasSubstr("from 1 to"));
}

/// The model of a scenario once it is shrunk.
Workload shrunk_workload(const std::string& text, double factor) {
  Node document = read_scenario(parse_document(text, "test.yaml"), "test.yaml").document;
  Node section = document.at("weight_sync");
  framework::shrink_model(
      section, factor, [](Node& own) { return read_weight_sync_section(own, {}, {.nodes = 128}); });
  document.set("weight_sync", section);
  return read_scenario(document, "test.yaml").workload;
}

TEST(ModelShrink, KeepsAboutTheShareAskedFor) {
  const std::string text =
      weight_sync_text("Llama-3.1-8B", "framework: megatron, gpus: 8, tp: 2, pp: 4",
                       "framework: vllm, gpus: 8, tp: 8");
  for (const double factor : {1.0, 0.8, 0.1, 1e-3, 1e-5}) {
    const Workload workload = shrunk_workload(text, factor);
    EXPECT_NEAR(static_cast<double>(workload.model->parameters) / 8'030'261'248 / factor, 1, 0.25)
        << factor;
    EXPECT_EQ(workload.model->name, "Llama-3.1-8B");
  }
}

TEST(ModelShrink, KeepsEveryKindOfWeightAndWholeBlocks) {
  const Workload workload = shrunk_workload(
      weight_sync_text("{from: DeepSeek-V3, num_hidden_layers: 9, n_routed_experts: 32}",
                       "framework: megatron, gpus: 8, pp: 2, ep: 4, layers_per_stage: [4, 5]",
                       "framework: vllm, gpus: 2, tp: 2, dtype: float8_e4m3fn"),
      1e-12);
  EXPECT_LT(workload.model->parameters, 1'000'000);
  EXPECT_EQ(tensor_named(workload, "model.layers.0.mlp.up_proj.weight").shape()[0], 256);
  EXPECT_EQ(tensor_named(workload, "model.layers.1.mlp.experts.3.up_proj.weight").shape()[0], 256);
}

TEST(ModelShrink, KeepsEverySortOfLayerAndFollowsLaunchFlags) {
  const Workload workload = shrunk_workload(
      weight_sync_text("{from: Qwen3.5-4B, num_hidden_layers: 16}",
                       "framework: megatron, gpus: 2, args: --pipeline-model-parallel-size 2 "
                       "--decoder-last-pipeline-num-layers 9",
                       "framework: vllm, gpus: 2, args: -tp 2 --dtype half"),
      1e-6);
  EXPECT_LT(workload.model->parameters, 10'000);
  const Tensor& attention =
      tensor_named(workload, "model.language_model.layers.3.self_attn.o_proj.weight");
  EXPECT_EQ(attention.stage, 1);
  EXPECT_EQ(attention.target.dtype, DType::float16);
  EXPECT_EQ(attention.target.layout->cells().size(), 2U);
}

TEST(ModelShrink, ShrinksAListOfTensors) {
  const std::string fsdp = "framework: fsdp2, gpus: 2";
  const Workload workload = shrunk_workload(
      weight_sync_text("{tensors: [{name: w, shape: [64, 32], dtype: bf16}]}", fsdp, fsdp),
      1.0 / 16);
  EXPECT_EQ(workload.tensors[0].shape(), (Shape{16, 8}));
}

}  // namespace
}  // namespace restitch::test
