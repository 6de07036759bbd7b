// What a report says of a side: what was assumed, and what was never checked against a run.

#include <fmt/format.h>

#include <algorithm>

#include "restitch/framework/deployment.hpp"
#include "restitch/framework/stages.hpp"

namespace restitch::framework {
namespace {

/// What this side uses that no run of its framework was traced with.
std::vector<std::string> untraced_features(const Deployment& side, const Node& section) {
  const Degrees& degrees = side.degrees;
  const Framework* framework = side.framework;
  const auto asks_for = [&](const char* key) {
    const Node* node = section.find(key);
    return node != nullptr &&
           (node->kind == Node::Kind::map || (node->kind == Node::Kind::scalar && node->boolean()));
  };
  std::vector<std::string> features;
  if (degrees.round_robin) features.emplace_back("round-robin experts");
  if (!degrees.uncut.empty()) features.emplace_back("uncut parts");
  if (framework == &fsdp2() && degrees.ep > 1) features.emplace_back("expert parallelism");
  if (framework == &torchtitan() && degrees.vpp > 1) features.emplace_back("virtual stages");
  if (asks_for("mtp")) features.emplace_back("multi-token prediction layers");
  if (asks_for("lora")) features.emplace_back("LoRA adapters");
  for (const family::Format& format : side.formats) {
    if (framework != &vllm() || !format.name.starts_with("FP8 in blocks")) {
      features.push_back(format.name);
    }
  }
  return features;
}

std::optional<std::string> provenance(const Deployment& side, const family::Family& family,
                                      const Node& section) {
  const Framework& framework = *side.framework;
  const std::string layout = fmt::format("The layout of {} in {}", family.name, framework.name);
  if (&framework != &zero3() && family.lists("checked", framework.entry)) {
    const std::vector<std::string> features = untraced_features(side, section);
    if (features.empty()) return std::nullopt;
    return fmt::format("{} with {} was read from source and never checked against a run.", layout,
                       fmt::join(features, " and "));
  }
  if (section.find("family") != nullptr) {
    return layout + " is as the family's file gives it, and was never checked against a run.";
  }
  if (family.lists("read", framework.entry) || &framework == &sglang() ||
      framework.wraps_transformers()) {
    return layout + " was read from source and never checked against a run.";
  }
  return layout +
         " follows the rules that were read from source for other models, and was never checked "
         "against a run. The framework may not have this model.";
}

std::string expert_layout_note(const Deployment& side) {
  const bool stacked = std::ranges::any_of(
      side.model.kinds, [](const Kind& kind) { return kind.members[0].stacked; });
  const std::string& name = side.framework->name;
  if (stacked) {
    return name + " is taken to hold the experts stacked, as transformers 5 and the checkpoint do.";
  }
  return name + (side.degrees.packed_experts
                     ? " is taken to hold the experts stacked, as transformers 5 does. For "
                       "transformers 4, give `packed_experts: false`."
                     : " is taken to hold a module for each expert, as transformers 4 does. For "
                       "transformers 5, which stacks them, give `packed_experts: true`.");
}

/// The first pipeline stage with no routed experts, or -1.
Index stage_without_experts(const Deployment& side) {
  const Model& model = side.model;
  std::vector<bool> sparse(model.layers);
  for (const family::Parameter& parameter : model.parameters) {
    if (parameter.layer >= 0 && model.kinds[parameter.kind].members[0].experts > 0) {
      sparse[parameter.layer] = true;
    }
  }
  const std::vector<Index> split = split_layers(model, *side.framework, side.degrees);
  auto first = sparse.begin();
  for (Index stage = 0; stage < std::ssize(split); first += split[stage++]) {
    if (std::count(first, first + split[stage], true) == 0) return stage;
  }
  return -1;
}

}  // namespace

std::vector<std::string> notes_on(const Deployment& deployment,
                                  const family::Checkpoint& checkpoint, const Node& section) {
  const Framework& framework = *deployment.framework;
  const Model& model = deployment.model;
  std::vector<std::string> notes = deployment.notes;
  if (!checkpoint.family) {
    if (&framework == &zero3() || &framework == &sglang()) {
      notes.push_back(
          fmt::format("The layout of {} was read from source and never checked against a run.",
                      framework.name));
    }
    return notes;
  }
  const family::Family& family = *checkpoint.family;
  if (auto note = provenance(deployment, family, section)) notes.push_back(*std::move(note));
  if (framework.wraps_transformers() && model.experts > 0) {
    notes.push_back(expert_layout_note(deployment));
  }
  if (&framework == &vllm() && model.experts > 0 && deployment.degrees.tp > model.experts) {
    notes.push_back(fmt::format("vLLM 0.10.2 may refuse tp {}, which is above the {} experts.",
                                deployment.degrees.tp, model.experts));
  }
  const Node* own = family.entry("frameworks", framework.entry);
  if (own == nullptr) return notes;
  if (const Node* note = own->find("note")) {
    notes.push_back(fmt::format("{} in {}: {}.", family.name, framework.name, note->text()));
  }
  const Node* demanding = own->find("experts_on_every_stage");
  if (const Index stage = stage_without_experts(deployment);
      demanding != nullptr && demanding->boolean() && stage >= 0) {
    notes.push_back(fmt::format(
        "vLLM 0.10.2 refuses a pipeline stage of this model with no MoE layer, as stage {} is.",
        stage));
  }
  return notes;
}

}  // namespace restitch::framework
