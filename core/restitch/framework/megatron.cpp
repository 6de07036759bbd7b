// Megatron-Core (Megatron-LM d98e8a64). Ranks go, slowest first, by pp, dp, cp, tp; for routed
// experts by pp, edp, ep, etp.

#include <fmt/format.h>

#include "restitch/framework/framework.hpp"

namespace restitch::framework {
namespace {

Cut megatron_cut(const Degrees& degrees, const Form& form) {
  Cut cut = cut_by(form.experts > 0 ? &Degrees::etp : &Degrees::tp, degrees, form);
  cut.vocabulary_multiple = degrees.vocabulary_multiple * degrees.tp;
  return cut;
}

void check_megatron(const Model& model, const Degrees& degrees, std::vector<Fault>& faults) {
  require_divisor(faults, degrees, &Degrees::ep, model.experts, "the {} experts");
  if (!degrees.layers_per_stage.empty() || degrees.first_stage_layers ||
      degrees.last_stage_layers) {
    return;
  }
  const std::string split =
      model.layers < degrees.pp
          ? ""
          : fmt::format("layers_per_stage: [{}]",
                        fmt::join(even_layers(model.layers, degrees.pp * degrees.vpp), ", "));
  require_divisor(faults, degrees, &Degrees::pp, model.layers,
                  "the {} layers, unless their split is given", split);
  if (model.layers % degrees.pp == 0) {
    require_divisor(faults, degrees, &Degrees::vpp, model.layers / degrees.pp,
                    "the {} layers of a pipeline stage", split);
  }
}

Mesh megatron_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  return consecutive_mesh({degrees.stage_gpus() / degrees.tp, degrees.tp}, ranks, stage);
}

Share megatron_share(const Degrees& degrees, const Form& form, Index position) {
  if (form.experts == 0) return {position % degrees.tp};
  const Index etp = value_of(degrees, &Degrees::etp);
  const Index count = form.experts / degrees.ep;
  return {position % etp, {position / etp % degrees.ep * count, count}};
}

}  // namespace

const Framework& megatron() {
  static const Framework framework{
      .name = "megatron",
      .entry = "megatron",
      .views = {"megatron"},
      .grid = {&Degrees::tp, &Degrees::cp, &Degrees::pp},
      .expert_grid = {&Degrees::etp, &Degrees::ep, &Degrees::pp},
      .other_keys = {"dp", "vpp", "layers_per_stage", "first_stage_layers", "last_stage_layers",
                     "vocabulary_multiple", "args"},
      .cut = megatron_cut,
      .check = check_megatron,
      .split_layers = even_layers,
      .stage_mesh = megatron_mesh,
      .share = megatron_share};
  return framework;
}

}  // namespace restitch::framework
