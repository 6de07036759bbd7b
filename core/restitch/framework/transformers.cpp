// A transformers model under PyTorch 2.13's `fully_shard`, which makes every parameter Shard(0),
// or under DeepSpeed's ZeRO-3, which flattens each and cuts it into equal, padded parts. Ranks go,
// slowest first, by dp_replicate, shard; for routed experts by dp_replicate, efsdp, ep.

#include "restitch/framework/framework.hpp"

namespace restitch::framework {
namespace {

Cut no_cut(const Degrees& /*degrees*/, const Form& /*form*/) { return {}; }

void check_experts(const Model& model, const Degrees& degrees, std::vector<Fault>& faults) {
  require_divisor(faults, degrees, &Degrees::ep, model.experts, "the {} experts");
}

Mesh shard_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  Shape shape{degrees.gpus / degrees.dp_replicate};
  if (degrees.dp_replicate > 1) shape.insert(shape.begin(), degrees.dp_replicate);
  return consecutive_mesh(std::move(shape), ranks, stage);
}

Part shard_of_position(const Degrees& degrees, const Form& form, Index position) {
  const Index shards = form.trained ? degrees.gpus / degrees.dp_replicate : 1;
  return {shards, position % shards};
}

Share fsdp2_share(const Degrees& degrees, const Form& form, Index position) {
  const Part shard = shard_of_position(degrees, form, position);
  if (form.experts == 0 || !form.trained) return {.experts = {0, form.experts}, .rows = shard};
  const bool packed = degrees.packed_experts || form.stacked;
  const Part ep{degrees.ep, position % degrees.ep};
  const Part fsdp{shard.parts / degrees.ep, shard.index / degrees.ep};
  if (packed && degrees.ep > 1) return fsdp_over_experts(form.experts, ep, fsdp);
  const Part dealt = packed ? shard : ep;
  const Range own = torch_chunk({0, form.experts}, dealt.parts, dealt.index);
  return {.experts = {own.begin, own.size()}, .rows = packed ? Part{} : fsdp};
}

std::vector<Placement> fsdp2_placements(const Degrees& degrees, const Form& form) {
  if (form.experts > 0 && degrees.ep > 1) return {};
  std::vector<Placement> placements(degrees.dp_replicate > 1 ? 2 : 1);
  if (form.trained && !form.shape.empty()) placements.back() = Placement::shard(0);
  return placements;
}

Share zero3_share(const Degrees& degrees, const Form& form, Index position) {
  return {.experts = {0, form.experts}, .flat = shard_of_position(degrees, form, position)};
}

}  // namespace

const Framework& fsdp2() {
  static const Framework framework{.name = "fsdp2",
                                   .entry = "transformers",
                                   .views = {"transformers"},
                                   .grid = {&Degrees::dp_replicate, &Degrees::cp},
                                   .expert_grid = {&Degrees::ep, &Degrees::dp_replicate},
                                   .other_keys = {"dp", "dp_shard", "packed_experts"},
                                   .cut = no_cut,
                                   .check = check_experts,
                                   .split_layers = even_layers,
                                   .stage_mesh = shard_mesh,
                                   .share = fsdp2_share,
                                   .placements = fsdp2_placements};
  return framework;
}

const Framework& zero3() {
  static const Framework framework{.name = "zero3",
                                   .entry = "transformers",
                                   .views = {"transformers"},
                                   .grid = {&Degrees::dp_replicate, &Degrees::cp},
                                   .other_keys = {"dp", "dp_shard", "packed_experts"},
                                   .cut = no_cut,
                                   .check = check_experts,
                                   .split_layers = even_layers,
                                   .stage_mesh = shard_mesh,
                                   .share = zero3_share};
  return framework;
}

}  // namespace restitch::framework
