// torchtitan (b5bcd76c): tensor parallelism first, then FSDP over dp_shard x cp. Ranks go, slowest
// first, by pp, dp_replicate, dp_shard, cp, tp; for routed experts by pp, dp_replicate, efsdp, ep.

#include <fmt/format.h>

#include "restitch/framework/framework.hpp"

namespace restitch::framework {
namespace {

constexpr Index embedding_and_head = 2;  // each counts as a layer when stages are filled

Cut titan_cut(const Degrees& degrees, const Form& form) {
  return form.experts > 0 && degrees.ep > 1 ? Cut{} : cut_by(&Degrees::tp, degrees, form);
}

void check_titan(const Model& model, const Degrees& degrees, std::vector<Fault>& faults) {
  require_divisor(faults, degrees, &Degrees::ep, model.experts, "the {} experts");
  if (model.tied_head && degrees.pp > 1) {
    faults.push_back(
        {&Degrees::pp, fmt::format("a tied embedding cannot be split by pp {}", degrees.pp)});
  }
  if (degrees.layers_per_stage.empty() &&
      degrees.pp * degrees.vpp > model.layers + embedding_and_head) {
    faults.push_back({degrees.vpp > 1 ? &Degrees::vpp : &Degrees::pp,
                      fmt::format("{}pp {} must not exceed the {} layers plus embedding and head",
                                  degrees.vpp > 1 ? fmt::format("vpp {} x ", degrees.vpp) : "",
                                  degrees.pp, model.layers)});
  }
}

std::vector<Index> titan_layers(Index layers, Index stages) {
  std::vector<Index> split = even_layers(layers + embedding_and_head, stages);
  --split.front();
  --split.back();
  return split;
}

Mesh titan_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  const Index fsdp = degrees.stage_gpus() / degrees.dp_replicate / degrees.tp;
  return consecutive_mesh({degrees.dp_replicate, fsdp, degrees.tp}, ranks, stage);
}

Share titan_share(const Degrees& degrees, const Form& form, Index position) {
  const Index group = degrees.stage_gpus() / degrees.dp_replicate;
  const Index inner = form.experts > 0 && degrees.ep > 1 ? degrees.ep : degrees.tp;
  const Part fsdp = form.trained ? Part{group / inner, position % group / inner} : Part{};
  Share share = form.experts > 0
                    ? fsdp_over_experts(form.experts, {degrees.ep, position % degrees.ep}, fsdp)
                    : Share{.rows = fsdp};
  share.index = position % degrees.tp;
  return share;
}

std::vector<Placement> titan_placements(const Degrees& degrees, const Form& form) {
  // Where TP is uneven, `_StridedShard` can put a row on another rank than FSDP does.
  if (form.experts > 0 || (form.cut == 0 && form.shape[0] % degrees.tp != 0)) return {};
  return {Placement{},
          form.trained ? Placement::shard(0, form.cut == 0 ? degrees.tp : 1) : Placement{},
          form.cut ? Placement::shard(*form.cut) : Placement{}};
}

}  // namespace

const Framework& torchtitan() {
  static const Framework framework{
      .name = "torchtitan",
      .entry = "torchtitan",
      .views = {"torchtitan"},
      .grid = {&Degrees::tp, &Degrees::cp, &Degrees::dp_replicate, &Degrees::pp},
      .expert_grid = {&Degrees::ep, &Degrees::dp_replicate, &Degrees::pp},
      .other_keys = {"dp", "dp_shard", "vpp", "layers_per_stage", "first_stage_layers",
                     "last_stage_layers"},
      .chunks = true,
      .cut = titan_cut,
      .check = check_titan,
      .split_layers = titan_layers,
      .stage_mesh = titan_mesh,
      .share = titan_share,
      .placements = titan_placements};
  return framework;
}

}  // namespace restitch::framework
