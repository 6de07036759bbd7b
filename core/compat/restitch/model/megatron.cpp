// Megatron-Core (Megatron-LM d98e8a64), with the parameter names of its Transformer Engine layers.
// Ranks go, slowest first, by pp, dp, cp, tp; for routed experts by pp, edp, ep, etp.

#include <fmt/format.h>

#include "restitch/model/framework.hpp"

namespace restitch::model {
namespace {

constexpr Index megatron_vocabulary_multiple = 128;  // for each TP rank

void check_megatron(Rulebook& rules) {
  const Dimensions& model = rules.model;
  const Degrees& degrees = rules.degrees;
  rules.divides(&Degrees::tp, model.heads, "the {} attention heads");
  if (!model.latent()) {
    rules.divides_or_repeats_kv_heads();
    rules.divides(&Degrees::tp, interleaved_rows(model), "the {} rows of the fused QKV weight");
  }
  rules.divides_mlp_widths();
  rules.divides(&Degrees::ep, model.experts, "the {} experts");
  rules.divides(&Degrees::etp, model.expert_width, "an expert's intermediate size, {}");
  if (degrees.layers_per_stage.empty()) {
    const bool enough = model.layers >= degrees.pp;
    rules.divides(&Degrees::pp, model.layers, "the {} layers, unless their split is given",
                  enough ? fmt::format("layers_per_stage: [{}]",
                                       fmt::join(even_layers(model.layers, degrees.pp), ", "))
                         : "");
  }
}

Mesh megatron_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  return consecutive_mesh({degrees.stage_gpus() / degrees.tp, degrees.tp}, ranks, stage);
}

Slice megatron_slice(const Dimensions& model, const Weight& weight, Index tp, Index index) {
  switch (weight.role) {
    case Role::embedding:
    case Role::head:
      return vocabulary_slice(weight, megatron_vocabulary_multiple * tp, tp, index);
    case Role::q:
    case Role::k:
    case Role::v:
      return interleaved_slice(model, weight, even_part({0, interleaved_rows(model)}, tp, index));
    default:
      return gated_slice(weight, tp, index);
  }
}

LayoutPtr megatron_layout(const Dimensions& model, const Degrees& degrees, const Mesh& stage,
                          const Weight& weight, LayoutPool& pool) {
  if (!weight.routed()) {
    return pool.sliced(weight, stage.ranks, degrees.tp, [&](Index index) {
      return megatron_slice(model, weight, degrees.tp, index);
    });
  }
  const Index etp = value_of(degrees, &Degrees::etp);
  const Index owner = weight.expert / (model.experts / degrees.ep);
  return pool.sliced(weight, stage.ranks, degrees.ep * etp, [&](Index index) {
    return index / etp == owner ? std::optional(gated_slice(weight, etp, index % etp))
                                : std::nullopt;
  });
}

std::string megatron_layer_buffer(const Dimensions& model, const Degrees& degrees,
                                  const Weight& weight) {
  const std::string kind = weight.bias ? "bias" : "weight";
  switch (weight.role) {
    case Role::attention_norm:
      return model.latent() ? "input_layernorm.weight"
                            : "self_attention.linear_qkv.layer_norm_weight";
    case Role::mlp_norm:
      return model.sparse[weight.layer] ? "pre_mlp_layernorm.weight"
                                        : "mlp.linear_fc1.layer_norm_weight";
    case Role::q:
    case Role::k:
    case Role::v:
      return "self_attention.linear_qkv." + kind;
    case Role::o:
      return "self_attention.linear_proj." + kind;
    case Role::q_norm:
      return "self_attention.q_layernorm.weight";
    case Role::k_norm:
      return "self_attention.k_layernorm.weight";
    case Role::q_whole:
      return "self_attention.linear_q_proj.weight";
    case Role::q_down:
      return "self_attention.linear_q_down_proj." + kind;
    case Role::q_down_norm:
      return "self_attention.linear_q_up_proj.layer_norm_weight";
    case Role::q_up:
      return "self_attention.linear_q_up_proj.weight";
    case Role::kv_down:
      return "self_attention.linear_kv_down_proj." + kind;
    case Role::kv_down_norm:
      return "self_attention.linear_kv_up_proj.layer_norm_weight";
    case Role::kv_up:
      return "self_attention.linear_kv_up_proj.weight";
    case Role::router:
      return weight.bias ? "mlp.router.expert_bias" : "mlp.router.weight";
    default:
      break;
  }
  const int projection = weight.role == Role::down ? 2 : 1;
  if (weight.routed()) {
    return fmt::format("mlp.experts.linear_fc{}.weight{}", projection,
                       weight.expert % (model.experts / degrees.ep));
  }
  return fmt::format("mlp.{}linear_fc{}.{}", weight.shared ? "shared_experts." : "", projection,
                     kind);
}

std::string megatron_buffer(const Dimensions& model, const Degrees& degrees, const Weight& weight,
                            Index first_layer) {
  if (weight.role == Role::embedding) return "embedding.word_embeddings.weight";
  if (weight.role == Role::head) return "output_layer.weight";
  if (weight.role == Role::final_norm) return "decoder.final_layernorm.weight";
  // Each stage numbers its layers from 0.
  return fmt::format("decoder.layers.{}.{}", weight.layer - first_layer,
                     megatron_layer_buffer(model, degrees, weight));
}

}  // namespace

const Framework& megatron() {
  static const Framework framework{.name = "megatron",
                                   .grid = {&Degrees::tp, &Degrees::cp, &Degrees::pp},
                                   .expert_grid = {&Degrees::etp, &Degrees::ep, &Degrees::pp},
                                   .other_keys = {"dp", "layers_per_stage"},
                                   .check = check_megatron,
                                   .split_layers = even_layers,
                                   .stage_mesh = megatron_mesh,
                                   .layout = megatron_layout,
                                   .buffer = megatron_buffer};
  return framework;
}

}  // namespace restitch::model
