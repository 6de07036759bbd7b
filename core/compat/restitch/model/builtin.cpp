// The dimensions of well-known models, as their makers publish them.

#include <fmt/format.h>

#include <array>

#include "restitch/base/text.hpp"
#include "restitch/model/model.hpp"

namespace restitch::model {
namespace {

struct BuiltinModel {
  std::string_view name;
  std::string_view type;
  int layers, hidden, heads, kv_heads, width, vocabulary;
  std::string_view more = {};
};

constexpr std::string_view builtin_latent_keys =
    "q_lora_rank: 1536, kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64, "
    "v_head_dim: 128, moe_intermediate_size: 2048, n_shared_experts: 1";

constexpr std::array<BuiltinModel, 10> builtin_models{{
    {"Llama-3.1-8B", "llama", 32, 4096, 32, 8, 14336, 128256},
    {"Llama-3.1-70B", "llama", 80, 8192, 64, 8, 28672, 128256},
    {"Llama-3.1-405B", "llama", 126, 16384, 128, 8, 53248, 128256},
    {"Qwen3-0.6B", "qwen3", 28, 1024, 16, 8, 3072, 151936, "tie_word_embeddings: true"},
    {"Qwen3-32B", "qwen3", 64, 5120, 64, 8, 25600, 151936},
    {"Qwen3-30B-A3B", "qwen3_moe", 48, 2048, 32, 4, 6144, 151936,
     "num_experts: 128, moe_intermediate_size: 768"},
    {"Qwen3-235B-A22B", "qwen3_moe", 94, 4096, 64, 4, 12288, 151936,
     "num_experts: 128, moe_intermediate_size: 1536"},
    {"Mixtral-8x7B", "mixtral", 32, 4096, 32, 8, 14336, 32000, "num_local_experts: 8"},
    {"DeepSeek-V3", "deepseek_v3", 61, 7168, 128, 128, 18432, 129280,
     "n_routed_experts: 256, first_k_dense_replace: 3"},
    {"Kimi-K2", "kimi_k2", 61, 7168, 64, 64, 18432, 163840,
     "n_routed_experts: 384, first_k_dense_replace: 1"},
}};

}  // namespace

std::vector<std::string> builtin_names() {
  std::vector<std::string> names;
  names.reserve(builtin_models.size());
  for (const BuiltinModel& model : builtin_models) names.emplace_back(model.name);
  return names;
}

std::optional<Node> builtin_model(std::string_view name) {
  for (const BuiltinModel& m : builtin_models) {
    if (to_lower(m.name) != to_lower(name)) continue;
    const bool latent = m.type == "deepseek_v3" || m.type == "kimi_k2";
    return parse_document(
        fmt::format("{{name: {}, model_type: {}, num_hidden_layers: {}, hidden_size: {}, "
                    "num_attention_heads: {}, num_key_value_heads: {}, intermediate_size: {}, "
                    "vocab_size: {}, {}, {}}}",
                    m.name, m.type, m.layers, m.hidden, m.heads, m.kv_heads, m.width, m.vocabulary,
                    latent ? builtin_latent_keys : "head_dim: 128", m.more),
        m.name);
  }
  return std::nullopt;
}

}  // namespace restitch::model
