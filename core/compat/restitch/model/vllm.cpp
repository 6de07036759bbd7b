// vLLM's parameters as its weight loaders fill them, before any kernel repacks them. Ranks go,
// slowest first, by engine replica, dp, pp, tp. Routed experts spread over an engine's dp x tp.

#include <fmt/format.h>

#include "restitch/model/framework.hpp"

namespace restitch::model {
namespace {

constexpr Index vllm_vocabulary_multiple = 64;

void check_vllm(Rulebook& rules) {
  const Dimensions& model = rules.model;
  const Degrees& degrees = rules.degrees;
  rules.divides(&Degrees::tp, model.heads, "the {} attention heads");
  rules.divides_or_repeats_kv_heads();
  rules.divides_mlp_widths();
  rules.divides(&Degrees::tp,
                ceil_div(model.vocabulary, vllm_vocabulary_multiple) * vllm_vocabulary_multiple,
                "the vocabulary, {} when padded to a multiple of 64");
  const Index parts = degrees.dp * degrees.tp;
  if (!degrees.expert_parallel && model.expert_width % parts != 0) {
    rules.faults.push_back(
        {model.expert_width % degrees.tp != 0 ? &Degrees::tp : &Degrees::dp,
         fmt::format("dp {} x tp {} = {} must divide an expert's intermediate size, {}", degrees.dp,
                     degrees.tp, parts, model.expert_width)});
  }
  if (degrees.layers_per_stage.empty() && degrees.pp > model.layers) {
    rules.faults.push_back({&Degrees::pp, fmt::format("pp {} must not exceed the {} layers",
                                                      degrees.pp, model.layers)});
  }
}

std::vector<Index> vllm_layers(Index layers, Index pp) {
  std::vector<Index> stages(pp, layers / pp);
  for (Index extra = 0; extra < layers % pp; ++extra) ++stages[pp - 2 - extra];
  return stages;
}

Mesh vllm_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  Mesh mesh{.shape = {degrees.stage_gpus() / degrees.tp, degrees.tp}};
  for (Index first = stage * degrees.tp; first < degrees.gpus; first += degrees.pp * degrees.tp) {
    mesh.ranks.insert(mesh.ranks.end(), ranks.begin() + first, ranks.begin() + first + degrees.tp);
  }
  return mesh;
}

/// A rank holds [its q; its k; its v]. Ranks share a KV head where there are too few to go round.
Slice vllm_qkv_slice(const Dimensions& model, const Weight& weight, Index tp, Index index) {
  const Index kv_parts = std::min(tp, model.kv_heads);
  const Index q_rows = model.heads / tp * model.head_dim;
  const Index kv_rows = model.kv_heads / kv_parts * model.head_dim;
  const Index rows = q_rows + 2 * kv_rows;
  if (weight.role == Role::q) return parallel_slice(weight, tp, index).fused(0, rows);
  return parallel_slice(weight, kv_parts, index / (tp / kv_parts))
      .fused(q_rows + (weight.role == Role::v ? kv_rows : 0), rows);
}

Slice vllm_slice(const Dimensions& model, const Weight& weight, Index tp, Index index) {
  switch (weight.role) {
    case Role::embedding:
    case Role::head:
      return vocabulary_slice(weight, vllm_vocabulary_multiple, tp, index);
    case Role::q:
    case Role::k:
    case Role::v:
      return vllm_qkv_slice(model, weight, tp, index);
    case Role::q_down:
    case Role::kv_down:
      return parallel_slice(weight, tp, index)
          .fused(weight.role == Role::kv_down ? model.q_rank : 0,
                 model.q_rank + model.kv_rank + model.rope_dim);
    default:
      return gated_slice(weight, tp, index);
  }
}

std::optional<Slice> vllm_expert_slice(const Dimensions& model, const Degrees& degrees,
                                       const Weight& weight, Index index) {
  const Index parts = degrees.dp * degrees.tp;
  if (!degrees.expert_parallel) {
    return gated_slice(weight, parts, index).stacked(weight.expert, model.experts);
  }
  const Index first = index * (model.experts / parts) + std::min(index, model.experts % parts);
  const Index count = model.experts / parts + (index < model.experts % parts ? 1 : 0);
  if (weight.expert < first || weight.expert >= first + count) return std::nullopt;
  return gated_slice(weight, 1, 0).stacked(weight.expert - first, count);
}

LayoutPtr vllm_layout(const Dimensions& model, const Degrees& degrees, const Mesh& stage,
                      const Weight& weight, LayoutPool& pool) {
  if (weight.routed()) {
    return pool.sliced(weight, stage.ranks, degrees.dp * degrees.tp, [&](Index index) {
      return vllm_expert_slice(model, degrees, weight, index);
    });
  }
  return pool.sliced(weight, stage.ranks, degrees.tp,
                     [&](Index index) { return vllm_slice(model, weight, degrees.tp, index); });
}

/// The Hugging Face name, but for the modules that are fused.
std::string vllm_buffer(const Dimensions& model, const Degrees& /*degrees*/, const Weight& weight,
                        Index /*first_layer*/) {
  const std::string& name = weight.name;
  if (weight.routed()) {
    return name.substr(0, name.find("experts.")) +
           (weight.role == Role::down ? "experts.w2_weight" : "experts.w13_weight");
  }
  const auto in_module = [&](const char* module) {
    const std::size_t kind = name.rfind('.');
    return name.substr(0, name.rfind('.', kind - 1) + 1) + module + name.substr(kind);
  };
  switch (weight.role) {
    case Role::q:
    case Role::k:
    case Role::v:
      return in_module("qkv_proj");
    case Role::q_down:
    case Role::kv_down:
      return model.q_rank > 0 ? in_module("fused_qkv_a_proj") : name;
    case Role::gate:
    case Role::up:
      return in_module("gate_up_proj");
    default:
      return name;
  }
}

}  // namespace

const Framework& vllm() {
  static const Framework framework{.name = "vllm",
                                   .grid = {&Degrees::tp, &Degrees::pp, &Degrees::dp},
                                   .other_keys = {"expert_parallel", "layers_per_stage"},
                                   .check = check_vllm,
                                   .split_layers = vllm_layers,
                                   .stage_mesh = vllm_mesh,
                                   .layout = vllm_layout,
                                   .buffer = vllm_buffer};
  return framework;
}

}  // namespace restitch::model
