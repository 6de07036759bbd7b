#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/scenario/node.hpp"
#include "restitch/tensor/dtype.hpp"
#include "restitch/tensor/geometry.hpp"

// A model is its tensors, under their Hugging Face names and shapes. How a framework stores them is
// the matter of framework.hpp.
namespace restitch::model {

enum class Architecture : std::uint8_t {
  unknown,  // only a list of tensors
  llama,
  mistral,
  mixtral,
  qwen2,
  qwen3,
  qwen3_moe,
  deepseek_v3,
};

/// What a config.json says of the weights.
struct Dimensions {
  Architecture architecture = Architecture::unknown;
  Index layers = 0;
  Index hidden = 0;
  Index vocabulary = 0;
  bool tied = false;

  Index heads = 0;
  Index kv_heads = 0;
  Index head_dim = 0;
  bool qkv_bias = false;
  bool o_bias = false;
  bool qk_norm = false;

  // Latent attention (MLA), where `kv_rank` is not 0. A `q_rank` of 0 leaves q uncompressed.
  Index q_rank = 0;
  Index kv_rank = 0;
  Index rope_dim = 0;  // of each q and k head, beside `head_dim`
  Index value_dim = 0;

  // Each of these is 0 where no layer has such a block.
  Index dense_width = 0;
  Index experts = 0;
  Index expert_width = 0;
  Index shared_width = 0;
  std::vector<bool> sparse;  // by layer
  bool mlp_bias = false;
  bool router_bias = false;

  DType dtype = DType::bfloat16;
  Index block = 128;  // the edge of an FP8 block

  [[nodiscard]] bool known() const { return architecture != Architecture::unknown; }
  [[nodiscard]] bool latent() const { return kv_rank > 0; }
};

enum class Role : std::uint8_t {
  unknown,
  embedding,
  head,
  final_norm,
  attention_norm,
  mlp_norm,
  q,
  k,
  v,
  o,
  q_norm,
  k_norm,
  q_whole,  // of latent attention that does not compress q
  q_down,
  q_down_norm,
  q_up,
  kv_down,
  kv_down_norm,
  kv_up,
  gate,
  up,
  down,
  router,
};

struct Weight {
  std::string name;
  Shape shape;  // [out, in], or [out] for a norm or a bias
  Role role = Role::unknown;
  bool bias = false;
  int layer = -1;
  int expert = -1;             // of a routed expert
  bool shared = false;         // of the shared experts
  std::optional<DType> dtype;  // its own: a router bias, or what a checkpoint's header says

  [[nodiscard]] bool routed() const { return expert >= 0; }
  /// The dim that tensor parallelism cuts; none for a weight that every rank holds whole.
  [[nodiscard]] std::optional<int> cut_dim() const;
  /// Whether it is the matrix of an attention or MLP projection, which is what FP8 applies to.
  [[nodiscard]] bool is_projection() const;
};

struct Model {
  std::string name;
  Dimensions dimensions;
  std::vector<Weight> weights;

  [[nodiscard]] Index parameters() const;
};

/// The value of a `model` key as a map that names no file: `name`, and either the keys of a
/// config.json that matter or `tensors`.
Node inline_model(const Node& model, const std::filesystem::path& folder);
/// Reads what `inline_model` returns.
Model read_model(const Node& node);

/// The keys of a config.json that `read_dimensions` looks at.
const std::vector<std::string>& config_keys();
Dimensions read_dimensions(const Node& config);
/// In the order of the model's modules. Throws InputError past limits::tensors.
std::vector<Weight> list_weights(const Dimensions& dimensions);

std::vector<std::string> builtin_names();
/// The inline form of a built-in model, named in any letter case.
std::optional<Node> builtin_model(std::string_view name);

/// Those keys of a config.json that are among `config_keys`.
Node read_config(const std::filesystem::path& path);
/// The `tensors` list of a .safetensors file, an index of such files, or a folder of them. Only
/// headers are read.
Node read_safetensors(const std::filesystem::path& path);

}  // namespace restitch::model
