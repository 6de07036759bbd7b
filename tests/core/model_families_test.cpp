// The families' tensors against what transformers saves, the table of sizes, and a user's family.

#include <gmock/gmock.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/family/scope.hpp"
#include "tests/core/model_support.hpp"

namespace restitch::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

using TensorKinds = std::map<std::pair<std::string, Shape>, Index>;

/// How many tensors have each shape and each name with N for its numbered parts.
TensorKinds kinds_of(const family::Model& model) {
  TensorKinds kinds;
  for (const family::Weight& weight : model.weights) {
    std::string name = weight.name;
    for (std::size_t at = 0; (at = name.find('.', at)) != std::string::npos;) {
      const std::size_t end = name.find_first_not_of("0123456789", ++at);
      if (end > at && end != std::string::npos && name[end] == '.') name.replace(at, end - at, "N");
    }
    ++kinds[{name, weight.shape}];
  }
  return kinds;
}

void expect_as_saved(const family::Model& model, const Json& saved) {
  TensorKinds kinds;
  for (const Json& kind : saved["kinds"]) kinds[{kind[0], kind[1]}] += kind[2].get<Index>();
  EXPECT_EQ(kinds_of(model), kinds) << saved["model"];
  EXPECT_EQ(model.elements(), saved["parameters"]) << saved["model"];
  EXPECT_EQ(model.weights.size(), saved["tensors"]) << saved["model"];
}

const std::set<std::string> unknown_types{"minimax_m3", "minimax_m3_vl", "mimo_v2_flash",
                                          "kimi_k3",    "nemotron-nas",  "step3p7"};

TEST(ModelFamilies, PublishedConfigsHaveTheTensorsThatTransformersSaves) {
  const auto folder = shared_path("models/current");
  if (!folder) GTEST_SKIP() << "the published config.json files are not beside this checkout";
  std::map<std::string, Json> saved;
  for (const Json& line : json_lines("model_tensors.jsonl")) saved[line["model"]] = line;
  int compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(*folder)) {
    const std::string type = load_document(entry.path()).at("model_type").text();
    if (unknown_types.contains(type)) {
      EXPECT_THAT(error_of([&] { model_named(entry.path()); }),
                  HasSubstr(fmt::format("unknown architecture '{}'", type)));
      continue;
    }
    const family::Model model = model_named(entry.path());
    if (!saved.contains(model.name)) continue;
    expect_as_saved(model, saved[model.name]);
    ++compared;
  }
  EXPECT_EQ(compared, 79);
}

TEST(ModelFamilies, BuiltInSizesHaveTheTensorsThatTransformersSaves) {
  std::set<std::string> compared;
  for (const Json& line : json_lines("model_tensors.jsonl")) {
    std::string name = line["model"];
    if (const std::size_t at = name.find("--"); at != std::string::npos) name.erase(0, at + 2);
    name = family::replaced(family::replaced(name, "-NVFP4", ""), "-FP8", "");
    // The configs of Llama 4 that were at hand lack the real vision tower's sizes.
    if (name.starts_with("Llama-4") || !family::builtin_config(name) ||
        !compared.insert(name).second) {
      continue;
    }
    expect_as_saved(model_named(name), line);
  }
  EXPECT_GE(compared.size(), 45U);
}

// The counts are those that Hugging Face shows for these checkpoints.
TEST(ModelFamilies, OtherBuiltInSizesHaveThePublishedTotals) {
  for (const auto& [name, parameters] :
       std::map<std::string, Index>{{"Llama-3.2-1B", 1'235'814'400},
                                    {"Llama-3.2-3B", 3'212'749'824},
                                    {"Llama-3-70B", 70'553'706'496},
                                    {"Llama-4-Scout-17B-16E", 108'641'793'536},
                                    {"Llama-4-Maverick-17B-128E", 401'583'781'376},
                                    {"Qwen2.5-0.5B", 494'032'768},
                                    {"Qwen2.5-1.5B", 1'543'714'304},
                                    {"Qwen2.5-3B", 3'085'938'688},
                                    {"Qwen2.5-14B", 14'770'033'664},
                                    {"Qwen2.5-32B", 32'763'876'352},
                                    {"Qwen2.5-72B", 72'706'203'648},
                                    {"Qwen2.5-VL-3B", 3'754'622'976},
                                    {"Qwen2.5-VL-7B", 8'292'166'656},
                                    {"Qwen2.5-VL-32B", 33'452'718'336},
                                    {"Qwen2.5-VL-72B", 73'410'777'344},
                                    {"Qwen3-4B", 4'022'468'096},
                                    {"Qwen3-14B", 14'768'307'200},
                                    {"gemma-3-1b", 999'885'952},
                                    {"gemma-3-4b", 4'300'079'472},
                                    {"gemma-3-12b", 12'187'325'040},
                                    {"gemma-3-27b", 27'432'406'640},
                                    {"Phi-4-mini", 3'836'021'760},
                                    {"Olmo-3-7B", 7'298'011'136}}) {
    EXPECT_EQ(model_named(name).elements(), parameters) << name;
  }
  // These count the MTP layers. GLM's checkpoints add a copy of the embedding and of the head.
  EXPECT_EQ(model_named("Qwen3.5-9B", true).elements(), 9'653'104'368);
  EXPECT_EQ(model_named("Qwen3.5-4B", true).elements(), 4'659'865'088);
  EXPECT_EQ(model_named("Qwen3-Next-80B-A3B", true).elements(), 81'324'862'720);
  EXPECT_EQ(model_named("GLM-4.5", true).elements() + Index{2} * 151552 * 5120, 358'337'791'296);
  EXPECT_EQ(model_named("GLM-4.5-Air", true).elements() + Index{2} * 151552 * 4096,
            110'468'824'832);
}

TEST(ModelFamilies, HubNamesAreAsPublished) {
  EXPECT_EQ(model_named("Qwen/Qwen3-8B").elements(), 8'190'735'360);
  EXPECT_EQ(model_named("meta-llama/Meta-Llama-3-70B-Instruct").elements(), 70'553'706'496);
  const auto quantised = [](const std::string& name) {
    return family::builtin_config(name)->find("quantization_config") != nullptr;
  };
  EXPECT_FALSE(quantised("DeepSeek-V3"));
  EXPECT_TRUE(quantised("deepseek-ai/DeepSeek-V3"));
  EXPECT_TRUE(quantised("Qwen/Qwen3-30B-A3B-Instruct-2507-FP8"));
  for (const char* name :
       {"someone/Qwen3-8B", "Qwen/Qwen3-8B-AWQ", "meta-llama/Llama-3.1-8B-FP8"}) {
    EXPECT_THAT(error_of([&] { model_named(name); }), HasSubstr("Hugging Face cache")) << name;
  }
}

TEST(ModelFamilies, TheHuggingFaceCacheComesFirst) {
  const TempFolder cache;
  const std::string model = "models--Qwen--Qwen3-8B/";
  for (const char* folder : {"refs", "snapshots/old", "snapshots/new"}) {
    std::filesystem::create_directories(cache.path(model + folder));
  }
  (void)cache.write(model + "refs/main", "new\n");
  (void)cache.write(model + "snapshots/old/config.json", tiny_model("llama"));
  (void)cache.write(model + "snapshots/new/config.json", tiny_model("qwen3"));
  setenv("HF_HUB_CACHE", cache.path().c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  const family::Model cached = model_named("Qwen/Qwen3-8B");
  unsetenv("HF_HUB_CACHE");  // NOLINT(concurrency-mt-unsafe)
  EXPECT_EQ(cached.name, "Qwen/Qwen3-8B");
  EXPECT_EQ(cached.weights.size(), 14U);
}

TEST(ModelFamilies, ChangesReachIntoTheTextAndVisionConfigs) {
  const TensorKinds kinds = kinds_of(model_named(
      "{from: Qwen3-VL-8B, text_config: {num_hidden_layers: 2}, vision_config: {depth: 1}}"));
  EXPECT_EQ(kinds.at({"model.language_model.layers.N.mlp.up_proj.weight", {12288, 4096}}), 2);
  EXPECT_EQ(kinds.at({"model.visual.blocks.N.attn.qkv.bias", {3456}}), 1);
  EXPECT_EQ(kinds.at({"model.visual.merger.linear_fc2.bias", {4096}}), 1);
  EXPECT_THAT(error_of([] { model_named("{from: Qwen3-VL-8B, vision_config: {dept: 1}}"); }),
              HasSubstr("did you mean 'depth'"));
  EXPECT_THAT(error_of([] { model_named("{from: gemma-4-31B, audio_config: {hidden_size: 8}}"); }),
              HasSubstr("audio tower"));
  EXPECT_THAT(error_of([] { model_named("{from: Nemotron-H-56B, hybrid_override_pattern: MX}"); }),
              HasSubstr("'X' is not a kind of layer"));
}

TEST(ModelFamilies, OnlyAWholePastedConfigMayHaveUnknownKeys) {
  EXPECT_THAT(error_of([] { model_named(tiny_model("llama", "mlp_bais: true")); }),
              HasSubstr("did you mean 'mlp_bias'"));
  EXPECT_EQ(model_named(tiny_model("llama", "architectures: [LlamaForCausalLM], use_cache: true"))
                .weights.size(),
            12U);
}

TEST(ModelFamilies, ExpressionsArePythons) {
  const family::Family own = family::read_family(parse_document(
      "{version: 1, keys: {a: , list: [4, 5], absent: }, values: {twice: 2 * a, loop: loop}}",
      "f"));
  const Node config = parse_document("{a: 7}", "config");
  const auto value = [&](const std::string& text) {
    return family::Scope(own, config).number(scalar_node(text));
  };
  EXPECT_EQ(value("1 + twice / 4 * 3 - a % 4"), 7);
  EXPECT_EQ(value("absent if given(absent) else list[a > 5] if not 3 in list else 1 / 0"), 5);
  EXPECT_EQ(value("(a == 7 or absent) and len('abc') >= 3 and 'xyz'[1] != 'x'"), 1);
  for (const auto& [text, error] : {std::pair("absent", "the key 'absent' is missing"),
                                    {"b", "'b' is not defined"},
                                    {"loop", "defined by itself"},
                                    {"a / (a - 7)", "divides by 0"},
                                    {"list[2]", "has 2 entries"},
                                    {"a +", "cannot read"},
                                    {"a a", "cannot read"},
                                    {"9999999999 * 9999999999", "over the limit"}}) {
    EXPECT_THAT(error_of([&] { value(text); }), HasSubstr(error));
  }
}

/// The fenced YAML blocks of the manual's page on families.
std::vector<std::string> blocks_of_the_manual() {
  const std::string page = read_text(source_path("docs/families.md"));
  std::vector<std::string> blocks;
  for (std::size_t at = 0; (at = page.find("```yaml\n", at)) != std::string::npos;) {
    at += 8;
    blocks.push_back(page.substr(at, page.find("```", at) - at));
  }
  return blocks;
}

TEST(ModelFamilies, TheManualAddsOneInUnderSixtyLines) {
  const std::vector<std::string> blocks = blocks_of_the_manual();
  EXPECT_LT(std::ranges::count(blocks.at(0), '\n'), 60);
  Node document;
  {
    const TempFolder folder;
    (void)folder.write("qwen2_moe.yaml", blocks.at(0));
    document = load_scenario(folder.write("sync.yaml", blocks.at(1))).document;
  }
  const Workload workload =
      read_scenario(parse_document(to_json_text(document), "plan"), "plan").workload;
  EXPECT_EQ(workload.model->parameters, 14'315'784'192);  // as Hugging Face shows
  EXPECT_THAT(workload.notes, Contains(HasSubstr("qwen2_moe in vllm is as the family's file")));

  // The engine's second rank has rows 2816 to 5632 of the shared expert's gate, then those of up.
  const Holding& up =
      tensor_named(workload, "model.layers.23.mlp.shared_expert.up_proj.weight").target;
  EXPECT_EQ(up.buffer_prefix, "model.layers.23.mlp.shared_expert.gate_up_proj.weight");
  EXPECT_EQ(up.layout->shard_of(9)->tiles[0].box, (Box{{2816, 5632}, {0, 2048}}));
  EXPECT_EQ(up.layout->shard_of(9)->tiles[0].offset, 2816 * 2048);
}

TEST(ModelFamilies, AFileOfOnesOwnIsChecked) {
  const auto error = [](const std::string& items, const std::string& head = "version: 1") {
    return error_of([&] {
      weight_sync_of(
          tiny_model("mine"), one_gpu, "framework: vllm, gpus: 2, tp: 2",
          fmt::format("family: {{{}, extends: decoder, blocks: {{layer: [{}]}}}}", head, items));
    });
  };
  const std::string plain = "{linear: a, shape: [4, hidden], cut: 0, vllm: ab}";
  EXPECT_EQ(error(plain), "no error");
  EXPECT_THAT(error("{linear: a, shape: [4, hidden]}"),
              AllOf(HasSubstr("test.yaml:2"), HasSubstr("model.layers.0.a.weight has no rule")));
  EXPECT_THAT(error(plain, "version: 2"), HasSubstr("family files of version 1"));
  EXPECT_THAT(error(plain, "version: 1, model_types: [other]"), HasSubstr("is for other"));
  EXPECT_THAT(error(plain + ", " + plain), HasSubstr("two tensors are named"));
  EXPECT_THAT(error(plain + ", {linear: b, shape: [4, 2], cut: 0, vllm: ab}"),
              HasSubstr("cannot share the parameter model.layers.0.ab.weight"));
  EXPECT_THAT(error("{linear: a, shape: [5, 4], cut: 0}"),
              HasSubstr("tp 2 must divide the 5 rows of model.layers.0.a.weight"));
  EXPECT_THAT(error("{linear: a, shape: [8, 4], cut: 0, segments: [2, 3]}"),
              HasSubstr("add up to 5"));
  EXPECT_THAT(error("{linear: a, shape: [8, 4], cut: 2}"), HasSubstr("too large"));
  EXPECT_THAT(error("{linear: a, shape: [8, 4], cut: 0, head: 2}"),
              HasSubstr("did you mean 'heads'"));
  EXPECT_THAT(error("{block: layer}"), HasSubstr("contains itself"));
  EXPECT_THAT(error("{block: nothing}"), HasSubstr("no block 'nothing'"));
}

}  // namespace
}  // namespace restitch::test
