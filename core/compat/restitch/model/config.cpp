// From the keys of a Hugging Face config.json to Dimensions.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "restitch/base/text.hpp"
#include "restitch/model/model.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::model {
namespace {

// No product of a weight's factors can overflow within these.
constexpr Index max_count = 65'536;
constexpr Index max_width = Index{1} << 22;

struct KnownArchitecture {
  std::string_view model_type;
  std::string_view class_name;
  Architecture architecture;
};

constexpr std::array<KnownArchitecture, 8> known_architectures{{
    {"llama", "LlamaForCausalLM", Architecture::llama},
    {"mistral", "MistralForCausalLM", Architecture::mistral},
    {"mixtral", "MixtralForCausalLM", Architecture::mixtral},
    {"qwen2", "Qwen2ForCausalLM", Architecture::qwen2},
    {"qwen3", "Qwen3ForCausalLM", Architecture::qwen3},
    {"qwen3_moe", "Qwen3MoeForCausalLM", Architecture::qwen3_moe},
    {"deepseek_v3", "DeepseekV3ForCausalLM", Architecture::deepseek_v3},
    {"kimi_k2", "DeepseekV3ForCausalLM", Architecture::deepseek_v3},
}};

/// A config.json writes null for a key that it does not set.
const Node* given_key(const Node& config, std::string_view key) {
  const Node* node = config.find(key);
  return node != nullptr && node->kind != Node::Kind::null ? node : nullptr;
}

Index size_or(const Node& config, std::string_view key, Index absent, Index min, Index max) {
  const Node* node = given_key(config, key);
  return node != nullptr ? node->integer(min, max) : absent;
}

bool switched_on(const Node& config, std::string_view key) {
  const Node* node = given_key(config, key);
  return node != nullptr && node->boolean();
}

Architecture architecture_named(const Node& name, std::string_view KnownArchitecture::* field) {
  std::vector<std::string_view> names;
  for (const KnownArchitecture& known : known_architectures) {
    if (to_lower(known.*field) == to_lower(name.text())) return known.architecture;
    if (names.empty() || names.back() != known.*field) names.push_back(known.*field);
  }
  name.fail(fmt::format(
      "unknown architecture '{}'. Known: {}. For any other, let `model` name the checkpoint's "
      ".safetensors file or model.safetensors.index.json, and place its tensors with `rules`",
      name.text(), fmt::join(names, ", ")));
}

Architecture read_architecture(const Node& config) {
  std::optional<Architecture> by_class;
  if (const Node* classes = given_key(config, "architectures");
      classes != nullptr && !classes->items().empty()) {
    by_class = architecture_named(classes->items().front(), &KnownArchitecture::class_name);
  }
  const Node* type = given_key(config, "model_type");
  if (type == nullptr) {
    if (!by_class) config.fail("a model's config needs `model_type` or `architectures`");
    return *by_class;
  }
  const Architecture by_type = architecture_named(*type, &KnownArchitecture::model_type);
  if (by_class && by_class != by_type) {
    type->fail(fmt::format("'{}' is not the architecture of {}; make the two agree", type->text(),
                           config.at("architectures").items().front().text()));
  }
  return by_type;
}

void read_latent_attention(const Node& config, Dimensions& d) {
  d.kv_heads = d.heads;
  d.q_rank = size_or(config, "q_lora_rank", 0, 0, max_width);
  d.kv_rank = config.at("kv_lora_rank").integer(1, max_width);
  d.head_dim = config.at("qk_nope_head_dim").integer(0, max_count);
  d.rope_dim = config.at("qk_rope_head_dim").integer(1, max_count);
  d.value_dim = config.at("v_head_dim").integer(1, max_count);
  d.qkv_bias = d.o_bias = switched_on(config, "attention_bias");
}

void read_grouped_attention(const Node& config, Dimensions& d) {
  d.kv_heads = size_or(config, "num_key_value_heads", d.heads, 1, max_count);
  if (d.heads % d.kv_heads != 0) {
    config.at("num_key_value_heads")
        .fail(fmt::format("{} KV heads must divide the {} attention heads", d.kv_heads, d.heads));
  }
  d.head_dim = size_or(config, "head_dim", d.hidden / d.heads, 1, max_count);
  if (d.head_dim == 0) {
    config.at("hidden_size")
        .fail(fmt::format("{} is too small for {} heads; give `head_dim`", d.hidden, d.heads));
  }
  d.value_dim = d.head_dim;
  d.qk_norm = d.architecture == Architecture::qwen3 || d.architecture == Architecture::qwen3_moe;
  // Mistral and Mixtral never have biases, and Qwen2 always has them on q, k and v alone.
  d.o_bias =
      (d.qk_norm || d.architecture == Architecture::llama) && switched_on(config, "attention_bias");
  d.qkv_bias = d.o_bias || d.architecture == Architecture::qwen2;
}

void read_qwen_experts(const Node& config, Dimensions& d) {
  const Node* renamed = given_key(config, "num_local_experts");
  const bool use_renamed = renamed != nullptr && given_key(config, "num_experts") == nullptr;
  d.experts = (use_renamed ? *renamed : config.at("num_experts")).integer(0, max_count);
  const Index step = size_or(config, "decoder_sparse_step", 1, 1, max_count);
  for (Index layer = 0; layer < d.layers; ++layer) d.sparse[layer] = (layer + 1) % step == 0;
  if (const Node* dense = given_key(config, "mlp_only_layers")) {
    for (const Node& item : dense->items()) {
      if (const Index layer = item.integer(0); layer < d.layers) d.sparse[layer] = false;
    }
  }
}

void read_deepseek_experts(const Node& config, Dimensions& d) {
  d.experts = size_or(config, "n_routed_experts", 0, 0, max_count);
  const Index first = size_or(config, "first_k_dense_replace", 0, 0, max_count);
  const Index step = size_or(config, "moe_layer_freq", 1, 1, max_count);
  for (Index layer = first; layer < d.layers; ++layer) d.sparse[layer] = layer % step == 0;
  const Node* routing = given_key(config, "topk_method");
  d.router_bias = routing == nullptr || routing->text() == "noaux_tc";
}

void read_feed_forward(const Node& config, Dimensions& d) {
  const bool mixtral = d.architecture == Architecture::mixtral;
  const bool deepseek = d.architecture == Architecture::deepseek_v3;
  d.sparse.assign(d.layers, mixtral);
  if (mixtral) d.experts = config.at("num_local_experts").integer(1, max_count);
  if (deepseek) read_deepseek_experts(config, d);
  if (d.architecture == Architecture::qwen3_moe) read_qwen_experts(config, d);
  if (d.experts == 0) d.sparse.assign(d.layers, false);

  const Index sparse_layers = std::count(d.sparse.begin(), d.sparse.end(), true);
  if (sparse_layers < d.layers) {
    d.dense_width = config.at("intermediate_size").integer(1, max_width);
    d.mlp_bias = d.architecture == Architecture::llama && switched_on(config, "mlp_bias");
  }
  if (sparse_layers == 0) {
    d.experts = 0;
    return;
  }
  d.expert_width =
      config.at(mixtral ? "intermediate_size" : "moe_intermediate_size").integer(1, max_width);
  if (deepseek) {
    d.shared_width = d.expert_width * size_or(config, "n_shared_experts", 0, 0, max_count);
  }
}

void read_number_formats(const Node& config, Dimensions& d) {
  for (const char* key : {"torch_dtype", "dtype"}) {
    if (const Node* dtype = given_key(config, key)) d.dtype = read_dtype(*dtype);
  }
  if (const Node* block = given_key(config, "weight_block_size")) {
    const Shape edges = read_shape(*block, 1);
    if (edges.size() != 2 || edges[0] != edges[1] || edges[0] > max_width) {
      block->fail("FP8 blocks must be square, such as [128, 128]");
    }
    d.block = edges[0];
  }
}

}  // namespace

const std::vector<std::string>& config_keys() {
  static const std::vector<std::string> keys{"model_type",
                                             "architectures",
                                             "num_hidden_layers",
                                             "hidden_size",
                                             "vocab_size",
                                             "tie_word_embeddings",
                                             "num_attention_heads",
                                             "num_key_value_heads",
                                             "head_dim",
                                             "attention_bias",
                                             "q_lora_rank",
                                             "kv_lora_rank",
                                             "qk_nope_head_dim",
                                             "qk_rope_head_dim",
                                             "v_head_dim",
                                             "intermediate_size",
                                             "mlp_bias",
                                             "moe_intermediate_size",
                                             "num_experts",
                                             "num_local_experts",
                                             "n_routed_experts",
                                             "n_shared_experts",
                                             "decoder_sparse_step",
                                             "first_k_dense_replace",
                                             "mlp_only_layers",
                                             "moe_layer_freq",
                                             "topk_method",
                                             "torch_dtype",
                                             "dtype",
                                             "weight_block_size"};
  return keys;
}

Dimensions read_dimensions(const Node& config) {
  Dimensions d;
  d.architecture = read_architecture(config);
  d.layers = config.at("num_hidden_layers").integer(1, max_count);
  d.hidden = config.at("hidden_size").integer(1, max_width);
  d.vocabulary = config.at("vocab_size").integer(1, max_width);
  d.tied = switched_on(config, "tie_word_embeddings");
  d.heads = config.at("num_attention_heads").integer(1, max_count);
  if (d.architecture == Architecture::deepseek_v3) {
    read_latent_attention(config, d);
  } else {
    read_grouped_attention(config, d);
  }
  read_feed_forward(config, d);
  read_number_formats(config, d);
  return d;
}

}  // namespace restitch::model
