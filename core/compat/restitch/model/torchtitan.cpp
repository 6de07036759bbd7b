// torchtitan (b5bcd76c): tensor parallelism first, then FSDP over dp_shard x cp. Ranks go, slowest
// first, by pp, dp_replicate, dp_shard, cp, tp; for routed experts by pp, dp_replicate, efsdp, ep.

#include <fmt/format.h>

#include "restitch/model/framework.hpp"

namespace restitch::model {
namespace {

constexpr Index titan_extra_slots = 2;  // the embedding and the head each count as a layer

/// Llama keeps Meta's order of q and k rows, in which rotary pairs are neighbours.
bool has_rotary_pairs(const Dimensions& model) { return model.architecture == Architecture::llama; }

void check_torchtitan(Rulebook& rules) {
  const Dimensions& model = rules.model;
  const Degrees& degrees = rules.degrees;
  rules.divides(&Degrees::tp, model.heads, "the {} attention heads");
  rules.divides(&Degrees::tp, model.kv_heads, "the {} KV heads, which it never replicates");
  rules.divides(&Degrees::ep, model.experts, "the {} experts");
  if (model.tied && degrees.pp > 1) {
    rules.faults.push_back(
        {&Degrees::pp, fmt::format("a tied embedding cannot be split by pp {}", degrees.pp)});
  }
  if (degrees.layers_per_stage.empty() && degrees.pp > model.layers + titan_extra_slots) {
    rules.faults.push_back(
        {&Degrees::pp, fmt::format("pp {} must not exceed the {} layers plus embedding and head",
                                   degrees.pp, model.layers)});
  }
  if (has_rotary_pairs(model) && model.head_dim % 2 != 0 && model.head_dim > 1) {
    rules.faults.push_back(
        {nullptr, fmt::format("Llama's rotary pairs need an even head_dim, not {}", model.head_dim),
         fmt::format("head_dim: {}", model.head_dim + 1)});
  }
}

std::vector<Index> titan_layers(Index layers, Index pp) {
  std::vector<Index> stages = even_layers(layers + titan_extra_slots, pp);
  --stages.front();
  --stages.back();
  return stages;
}

Mesh titan_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  const Index fsdp = degrees.stage_gpus() / degrees.dp_replicate / degrees.tp;
  return consecutive_mesh({degrees.dp_replicate, fsdp, degrees.tp}, ranks, stage);
}

/// FSDP chunks the rows that tensor parallelism has left to a rank.
Slice fsdp_rows(Slice slice, Index fsdp, Index index) {
  Range& rows = slice.bands.front().rows;
  rows = torch_chunk(rows, fsdp, index);
  slice.buffer_rows = rows.size();
  return slice;
}

/// Experts are stacked as [experts, out, in] and cut over ep, or else each is cut over tp. FSDP
/// then cuts the stack, or each expert's rows where it has more ranks than there are experts to
/// deal.
std::optional<Slice> titan_expert_slice(const Dimensions& model, const Degrees& degrees,
                                        const Weight& weight, Index position) {
  const bool whole_experts = degrees.ep > 1;
  const Index inner = whole_experts ? degrees.ep : degrees.tp;
  const Index fsdp = degrees.stage_gpus() / degrees.dp_replicate / inner;
  const bool cuts_rows = fsdp * degrees.ep > model.experts;

  Range experts = even_part({0, model.experts}, degrees.ep, position % degrees.ep);
  if (!cuts_rows) experts = torch_chunk(experts, fsdp, position / inner);
  if (!experts.contains({weight.expert, weight.expert + 1})) return std::nullopt;

  Slice slice = whole_experts ? parallel_slice(weight, 1, 0)
                              : parallel_slice(weight, inner, position % inner);
  if (cuts_rows) slice = fsdp_rows(slice, fsdp, position / inner);
  return slice.stacked(weight.expert - experts.begin, experts.size());
}

LayoutPtr titan_layout(const Dimensions& model, const Degrees& degrees, const Mesh& stage,
                       const Weight& weight, LayoutPool& pool) {
  const Index fsdp = stage.shape[1];
  const Index tp = degrees.tp;
  if (weight.routed()) {
    return pool.sliced(weight, stage.ranks, fsdp * tp, [&](Index position) {
      return titan_expert_slice(model, degrees, weight, position);
    });
  }
  if (weight.role == Role::q || weight.role == Role::k || weight.role == Role::v) {
    return pool.sliced(weight, stage.ranks, fsdp * tp, [&](Index position) {
      const Range rows = even_part({0, interleaved_rows(model)}, tp, position % tp);
      return interleaved_slice(model, weight, torch_chunk(rows, fsdp, position / tp),
                               has_rotary_pairs(model));
    });
  }
  const std::optional<int> cut = weight.cut_dim();
  if (cut == 0 && weight.shape[0] % tp != 0) {
    // Where TP is uneven, `_StridedShard` can put a row on another rank than FSDP does.
    return pool.sliced(weight, stage.ranks, fsdp * tp, [&](Index position) {
      return fsdp_rows(parallel_slice(weight, tp, position % tp), fsdp, position / tp);
    });
  }
  Mesh mesh = stage;
  mesh.placements = {Placement{}, Placement::shard(0, cut == 0 ? tp : 1),
                     cut ? Placement::shard(*cut) : Placement{}};
  return pool.on_mesh(weight.shape, mesh);
}

std::string titan_module(const Weight& weight) {
  switch (weight.role) {
    case Role::attention_norm:
      return "attention_norm";
    case Role::mlp_norm:
      return "ffn_norm";
    case Role::q:
    case Role::k:
    case Role::v:
      return "attention.qkv_linear.wqkv";
    case Role::o:
      return "attention.wo";
    case Role::q_norm:
    case Role::q_down_norm:
      return "attention.q_norm";
    case Role::k_norm:
      return "attention.k_norm";
    case Role::q_whole:
      return "attention.wq";
    case Role::q_down:
      return "attention.wq_a";
    case Role::q_up:
      return "attention.wq_b";
    case Role::kv_down:
      return "attention.wkv_a";
    case Role::kv_down_norm:
      return "attention.kv_norm";
    case Role::kv_up:
      return "attention.wkv_b";
    case Role::router:
      return "moe.router.gate";
    default:
      break;
  }
  const char* block = weight.shared ? "moe.shared_experts" : "feed_forward";
  const int number = weight.role == Role::gate ? 1 : (weight.role == Role::down ? 2 : 3);
  return fmt::format("{}.w{}", weight.routed() ? "moe.experts" : block, number);
}

std::string titan_buffer(const Dimensions& /*model*/, const Degrees& /*degrees*/,
                         const Weight& weight, Index /*first_layer*/) {
  if (weight.role == Role::embedding) return "tok_embeddings.weight";
  if (weight.role == Role::head) return "lm_head.weight";
  if (weight.role == Role::final_norm) return "norm.weight";
  if (weight.role == Role::router && weight.bias) {
    return fmt::format("layers.{}.moe.expert_bias", weight.layer);
  }
  const char* kind = weight.bias ? ".bias" : ".weight";
  return fmt::format("layers.{}.{}{}", weight.layer, titan_module(weight),
                     weight.routed() ? "" : kind);
}

}  // namespace

const Framework& torchtitan() {
  static const Framework framework{
      .name = "torchtitan",
      .grid = {&Degrees::tp, &Degrees::cp, &Degrees::dp_replicate, &Degrees::pp},
      .expert_grid = {&Degrees::ep, &Degrees::dp_replicate, &Degrees::pp},
      .other_keys = {"dp", "dp_shard", "layers_per_stage"},
      .check = check_torchtitan,
      .split_layers = titan_layers,
      .stage_mesh = titan_mesh,
      .layout = titan_layout,
      .buffer = titan_buffer};
  return framework;
}

}  // namespace restitch::model
