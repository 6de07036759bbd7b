// From Dimensions to the tensors of a Hugging Face checkpoint.

#include <fmt/format.h>

#include "restitch/base/limits.hpp"
#include "restitch/model/model.hpp"

namespace restitch::model {
namespace {

/// Appends the weights of one module, whose place in the model is that of `like`.
struct ModuleLister {
  std::vector<Weight>& weights;
  Weight like;

  [[nodiscard]] ModuleLister child(std::string_view name) const {
    ModuleLister module = *this;
    module.like.name = fmt::format("{}{}.", like.name, name);
    return module;
  }

  Weight& add(std::string_view name, Role role, Shape shape) const {
    if (std::ssize(weights) >= limits::tensors) {
      throw InputError(fmt::format("the model has more than {} tensors", limits::tensors));
    }
    Weight& weight = weights.emplace_back(like);
    weight.name += name;
    weight.role = role;
    weight.shape = std::move(shape);
    return weight;
  }

  void norm(const std::string& name, Role role, Index size) const {
    add(name + ".weight", role, {size});
  }

  void linear(const std::string& name, Role role, Index out, Index in, bool bias = false) const {
    add(name + ".weight", role, {out, in});
    if (bias) add(name + ".bias", role, {out}).bias = true;
  }
};

void list_attention(const Dimensions& d, const ModuleLister& attention) {
  const Index q_rows = d.heads * (d.head_dim + d.rope_dim);
  if (!d.latent()) {
    attention.linear("q_proj", Role::q, q_rows, d.hidden, d.qkv_bias);
    attention.linear("k_proj", Role::k, d.kv_heads * d.head_dim, d.hidden, d.qkv_bias);
    attention.linear("v_proj", Role::v, d.kv_heads * d.head_dim, d.hidden, d.qkv_bias);
  } else {
    if (d.q_rank == 0) {
      attention.linear("q_proj", Role::q_whole, q_rows, d.hidden);
    } else {
      attention.linear("q_a_proj", Role::q_down, d.q_rank, d.hidden, d.qkv_bias);
      attention.norm("q_a_layernorm", Role::q_down_norm, d.q_rank);
      attention.linear("q_b_proj", Role::q_up, q_rows, d.q_rank);
    }
    attention.linear("kv_a_proj_with_mqa", Role::kv_down, d.kv_rank + d.rope_dim, d.hidden,
                     d.qkv_bias);
    attention.norm("kv_a_layernorm", Role::kv_down_norm, d.kv_rank);
    attention.linear("kv_b_proj", Role::kv_up, d.heads * (d.head_dim + d.value_dim), d.kv_rank);
  }
  attention.linear("o_proj", Role::o, d.hidden, d.heads * d.value_dim, d.o_bias);
  if (d.qk_norm) {
    attention.norm("q_norm", Role::q_norm, d.head_dim);
    attention.norm("k_norm", Role::k_norm, d.head_dim);
  }
}

void list_mlp(const Dimensions& d, const ModuleLister& mlp, Index width) {
  const bool mixtral = d.architecture == Architecture::mixtral;
  mlp.linear(mixtral ? "w1" : "gate_proj", Role::gate, width, d.hidden, d.mlp_bias);
  mlp.linear(mixtral ? "w3" : "up_proj", Role::up, width, d.hidden, d.mlp_bias);
  mlp.linear(mixtral ? "w2" : "down_proj", Role::down, d.hidden, width, d.mlp_bias);
}

void list_experts(const Dimensions& d, const ModuleLister& moe) {
  moe.linear("gate", Role::router, d.experts, d.hidden);
  if (d.router_bias) {
    Weight& bias = moe.add("gate.e_score_correction_bias", Role::router, {d.experts});
    bias.bias = true;
    bias.dtype = DType::float32;
  }
  for (int index = 0; index < d.experts; ++index) {
    ModuleLister expert = moe.child(fmt::format("experts.{}", index));
    expert.like.expert = index;
    list_mlp(d, expert, d.expert_width);
  }
  if (d.shared_width > 0) {
    ModuleLister shared = moe.child("shared_experts");
    shared.like.shared = true;
    list_mlp(d, shared, d.shared_width);
  }
}

}  // namespace

std::optional<int> Weight::cut_dim() const {
  switch (role) {
    case Role::embedding:
    case Role::head:
    case Role::q:
    case Role::k:
    case Role::v:
    case Role::q_whole:
    case Role::q_up:
    case Role::kv_up:
    case Role::gate:
    case Role::up:
      return 0;
    case Role::o:
    case Role::down:
      return bias ? std::nullopt : std::optional(1);
    default:
      return std::nullopt;
  }
}

bool Weight::is_projection() const {
  return shape.size() == 2 && role != Role::embedding && role != Role::head && role != Role::router;
}

std::vector<Weight> list_weights(const Dimensions& d) {
  std::vector<Weight> weights;
  const ModuleLister root{weights, {}};
  root.linear("model.embed_tokens", Role::embedding, d.vocabulary, d.hidden);
  for (int index = 0; index < d.layers; ++index) {
    ModuleLister layer = root.child(fmt::format("model.layers.{}", index));
    layer.like.layer = index;
    list_attention(d, layer.child("self_attn"));
    const ModuleLister mlp =
        layer.child(d.architecture == Architecture::mixtral ? "block_sparse_moe" : "mlp");
    if (d.sparse[index]) {
      list_experts(d, mlp);
    } else {
      list_mlp(d, mlp, d.dense_width);
    }
    layer.norm("input_layernorm", Role::attention_norm, d.hidden);
    layer.norm("post_attention_layernorm", Role::mlp_norm, d.hidden);
  }
  root.norm("model.norm", Role::final_norm, d.hidden);
  if (!d.tied) root.linear("lm_head", Role::head, d.vocabulary, d.hidden);
  return weights;
}

}  // namespace restitch::model
