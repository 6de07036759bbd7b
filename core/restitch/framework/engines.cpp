// vLLM 0.10.2 and SGLang of April 2026, as their weight loaders fill the parameters, before any
// kernel repacks them. Ranks go, slowest first, by engine, dp, pp, tp.

#include <fmt/format.h>

#include "restitch/framework/framework.hpp"

namespace restitch::framework {
namespace {

constexpr Index engine_vocabulary_multiple = 64;

Mesh engine_mesh(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) {
  Mesh mesh{.shape = {degrees.stage_gpus() / degrees.tp, degrees.tp}};
  for (Index first = stage * degrees.tp; first < degrees.gpus; first += degrees.pp * degrees.tp) {
    mesh.ranks.insert(mesh.ranks.end(), ranks.begin() + first, ranks.begin() + first + degrees.tp);
  }
  return mesh;
}

void check_engine(const Model& model, const Degrees& degrees, std::vector<Fault>& faults) {
  if (degrees.layers_per_stage.empty() && degrees.pp > std::max<Index>(model.layers, 1)) {
    faults.push_back({&Degrees::pp, fmt::format("pp {} must not exceed the {} layers", degrees.pp,
                                                model.layers)});
  }
}

/// Routed experts spread over an engine's dp x tp: each whole on one rank, or cut over all.
Cut vllm_cut(const Degrees& degrees, const Form& form) {
  Cut cut = cut_by(&Degrees::tp, degrees, form);
  cut.vocabulary_multiple = engine_vocabulary_multiple;
  if (form.experts == 0 || !form.cut) return cut;
  if (degrees.expert_parallel) return {};
  const Index parts = degrees.dp * degrees.tp;
  return {parts, fmt::format("dp {} x tp {} = {}", degrees.dp, degrees.tp, parts), &Degrees::tp,
          &Degrees::dp};
}

void check_vllm(const Model& model, const Degrees& degrees, std::vector<Fault>& faults) {
  check_engine(model, degrees, faults);
  if (degrees.round_robin && !degrees.expert_parallel) {
    faults.push_back({nullptr, "round_robin places whole experts",
                      model.experts > 0 ? "expert_parallel: true" : "expert_placement: linear"});
  }
}

/// The rest go one each from the second-to-last stage backwards.
std::vector<Index> vllm_layers(Index layers, Index stages) {
  std::vector<Index> split(stages, layers / stages);
  for (Index extra = 0; extra < layers % stages; ++extra) ++split[stages - 2 - extra];
  return split;
}

Share vllm_share(const Degrees& degrees, const Form& form, Index position) {
  if (form.experts == 0) return {position % degrees.tp};
  const Index ranks = degrees.dp * degrees.tp;
  const Index rank = position % ranks;
  if (!degrees.expert_parallel) return {rank, {0, form.experts}};
  const Index count = form.experts / ranks + (rank < form.experts % ranks ? 1 : 0);
  if (degrees.round_robin) return {0, {rank, count, ranks}};
  return {0, {rank * (form.experts / ranks) + std::min(rank, form.experts % ranks), count}};
}

Index sglang_ep(const Degrees& degrees) {
  return degrees.expert_parallel ? degrees.tp : degrees.ep;
}

/// Under DP attention each group of tp / dp_attention ranks has its own attention, embedding and
/// vision tower. Each of the `ep` groups has a block of experts.
Cut sglang_cut(const Degrees& degrees, const Form& form) {
  Cut cut = cut_by(&Degrees::tp, degrees, form);
  cut.vocabulary_multiple = engine_vocabulary_multiple;
  const bool by_attention = form.role == Role::attention || form.role == Role::embedding ||
                            form.role == Role::vision ||
                            (form.role == Role::head && degrees.dp_lm_head);
  const Index groups =
      form.experts > 0 ? sglang_ep(degrees) : (by_attention ? degrees.dp_attention : 1);
  if (cut.parts == 1 || groups == 1) return cut;
  cut.parts = degrees.tp % groups == 0 ? degrees.tp / groups : 1;
  cut.words = fmt::format("tp {} / {} {} = {}", degrees.tp,
                          form.experts > 0 ? "ep" : "dp_attention", groups, cut.parts);
  return cut;
}

void check_sglang(const Model& model, const Degrees& degrees, std::vector<Fault>& faults) {
  check_engine(model, degrees, faults);
  require_divisor(faults, degrees, &Degrees::dp_attention, degrees.tp, "tp {}");
  require_divisor(faults, degrees, &Degrees::ep, degrees.tp, "tp {}");
  require_divisor(faults, degrees, degrees.expert_parallel ? &Degrees::tp : &Degrees::ep,
                  model.experts, "the {} experts");
  if (degrees.expert_parallel && degrees.ep != 1 && degrees.ep != degrees.tp) {
    faults.push_back(
        {nullptr, fmt::format("expert_parallel makes ep tp's {}, not {}", degrees.tp, degrees.ep),
         "expert_parallel: false"});
  }
}

/// The last stages take the rest.
std::vector<Index> sglang_layers(Index layers, Index stages) {
  const std::vector<Index> split = even_layers(layers, stages);
  return {split.rbegin(), split.rend()};
}

Share sglang_share(const Degrees& degrees, const Form& form, Index position) {
  const Index rank = position % degrees.tp;
  if (form.experts == 0) return {rank};
  const Index group = degrees.tp / sglang_ep(degrees);
  const Index count = form.experts / sglang_ep(degrees);
  return {rank % group, {rank / group * count, count}};
}

}  // namespace

const Framework& vllm() {
  static const Framework framework{
      .name = "vllm",
      .entry = "vllm",
      .views = {"vllm"},
      .grid = {&Degrees::tp, &Degrees::pp, &Degrees::dp},
      .other_keys = {"expert_parallel", "expert_placement", "layers_per_stage",
                     "first_stage_layers", "last_stage_layers", "uncut", "args"},
      .cut = vllm_cut,
      .check = check_vllm,
      .split_layers = vllm_layers,
      .stage_mesh = engine_mesh,
      .share = vllm_share};
  return framework;
}

const Framework& sglang() {
  static const Framework framework{
      .name = "sglang",
      .entry = "sglang",
      .views = {"sglang", "vllm"},
      .grid = {&Degrees::tp, &Degrees::pp, &Degrees::dp},
      .other_keys = {"expert_parallel", "ep", "dp_attention", "dp_lm_head", "layers_per_stage",
                     "first_stage_layers", "last_stage_layers", "uncut", "args"},
      .cut = sglang_cut,
      .check = check_sglang,
      .split_layers = sglang_layers,
      .stage_mesh = engine_mesh,
      .share = sglang_share};
  return framework;
}

}  // namespace restitch::framework
