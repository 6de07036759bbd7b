// Reads a `source` or `target` that names a framework.

#include "restitch/framework/deployment.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"
#include "restitch/document/values.hpp"
#include "restitch/framework/args.hpp"

namespace restitch::framework {
namespace {

const Node* set_key(const Node& map, std::string_view key) {
  const Node* node = map.find(key);
  return node != nullptr && node->kind != Node::Kind::null ? node : nullptr;
}

bool switched_on(const Node& map, std::string_view key) {
  const Node* node = set_key(map, key);
  return node != nullptr && node->boolean();
}

/// A key of another framework is taken where its value asks for nothing.
void drop_foreign_keys(Node& side, const Framework& framework) {
  std::vector<std::string> own = launch_keys();
  std::erase_if(own, [&](const std::string& key) { return !framework.takes(key); });
  for (const std::string& key : launch_keys()) {
    const Node* value = side.find(key);
    if (value == nullptr || framework.takes(key)) continue;
    const std::string word = to_lower(value->scalar);
    const bool counts_layers = key.ends_with("_layers");
    if (value->kind != Node::Kind::null && (word != "1" || counts_layers) && word != "false" &&
        word != "linear") {
      value->fail(
          fmt::format("{} has no `{}`; it takes {}", framework.name, key, fmt::join(own, ", ")));
    }
    side.erase(key);
  }
}

void read_stages(const Node& side, Degrees& degrees) {
  const Node* first = set_key(side, "first_stage_layers");
  const Node* last = set_key(side, "last_stage_layers");
  if (first != nullptr) degrees.first_stage_layers = first->integer(0, limits::tensors);
  if (last != nullptr) degrees.last_stage_layers = last->integer(0, limits::tensors);
  const Node* stages = set_key(side, "layers_per_stage");
  if (stages == nullptr) return;
  if (first != nullptr || last != nullptr) {
    stages->fail("the layers of the first or last stage are given too; keep one of the two");
  }
  for (const Node& layers : stages->items()) {
    degrees.layers_per_stage.push_back(layers.integer(0, limits::tensors));
  }
  if (degrees.layers_per_stage.empty()) stages->fail("give the layers of each pipeline stage");
}

Degrees read_degrees(const Node& side, const Framework& framework) {
  Degrees degrees;
  for (const Degree degree : {&Degrees::tp, &Degrees::cp, &Degrees::pp, &Degrees::vpp, &Degrees::ep,
                              &Degrees::etp, &Degrees::dp, &Degrees::dp_replicate,
                              &Degrees::dp_attention, &Degrees::vocabulary_multiple}) {
    const Node* value = side.find(key_of(degree));
    if (value == nullptr || (degree == &Degrees::dp && !framework.is_engine())) continue;
    degrees.*degree = value->integer(
        1, degree == &Degrees::vocabulary_multiple ? limits::tensors : limits::ranks);
  }
  degrees.expert_parallel = switched_on(side, "expert_parallel");
  degrees.dp_lm_head = switched_on(side, "dp_lm_head");
  if (const Node* placement = set_key(side, "expert_placement")) {
    degrees.round_robin = placement->choice({"linear", "round_robin"}) == 1;
  }
  if (const Node* uncut = set_key(side, "uncut")) {
    for (const Node& role :
         uncut->kind == Node::Kind::list ? uncut->items() : std::span(uncut, 1)) {
      const int choice = role.choice({"mlp", "shared_experts", "vision"});
      degrees.uncut.insert(static_cast<Role>(static_cast<int>(Role::mlp) + choice));
    }
  }
  read_stages(side, degrees);
  return degrees;
}

family::ListOptions read_list_options(const Node& section, const Framework& framework,
                                      bool packed) {
  family::ListOptions options{framework.views, framework.entry, switched_on(section, "mtp")};
  if (packed) options.views.insert(options.views.begin(), "transformers5");
  if (const Node* lora = set_key(section, "lora")) {
    lora->allow_keys({"rank", "modules"});
    const Node& modules = lora->at("modules");
    if (modules.kind == Node::Kind::list && modules.items().empty()) modules.fail("name a module");
    options.adapters = {lora->at("rank").integer(1, limits::ranks), &modules};
  }
  return options;
}

Rule read_rule(const Node& node, Side side, const Deployment& deployment) {
  node.allow_keys({"match", "placements", "mesh", "ranks", "dtype"});
  Rule rule{.node = node};
  std::vector<const std::string*> names;
  names.reserve(deployment.model.weights.size());
  for (const family::Weight& weight : deployment.model.weights) names.push_back(&weight.name);
  rule.matched = matched_names(node.at("match"), names);
  if (const Node* dtype = node.find("dtype")) rule.dtype = read_dtype(*dtype);
  const Node* mesh = node.find("mesh");
  const Node* ranks = node.find("ranks");
  if (rule.dtype && node.find("placements") == nullptr && mesh == nullptr && ranks == nullptr) {
    return rule;
  }
  rule.placements = read_placements(node.at("placements"));
  if (side == Side::target &&
      std::ranges::count(*rule.placements, Placement::Kind::partial, &Placement::kind) != 0) {
    node.at("placements").fail("a target cannot be Partial; use Replicate() or Shard(dim)");
  }
  if (mesh != nullptr) rule.mesh = read_shape(*mesh, 1);
  if (ranks == nullptr) return rule;
  rule.ranks = read_ranks(*ranks, limits::ranks);
  const std::set<Rank> on_side(deployment.ranks.begin(), deployment.ranks.end());
  for (const Rank rank : rule.ranks) {
    if (on_side.contains(rank)) continue;
    ranks->fail(fmt::format("rank {} is not on this side, which has ranks {}", rank,
                            format_ranks(deployment.ranks)));
  }
  return rule;
}

}  // namespace

const Rule* Deployment::placing_rule(std::size_t weight) const {
  const auto found = std::ranges::find_if(
      rules, [&](const Rule& rule) { return rule.placements && rule.matched[weight]; });
  return found != rules.end() ? &*found : nullptr;
}

std::vector<std::string> launch_keys() {
  return {"tp",
          "cp",
          "pp",
          "vpp",
          "ep",
          "etp",
          "dp",
          "dp_replicate",
          "dp_shard",
          "dp_attention",
          "dp_lm_head",
          "expert_parallel",
          "expert_placement",
          "packed_experts",
          "uncut",
          "vocabulary_multiple",
          "layers_per_stage",
          "first_stage_layers",
          "last_stage_layers",
          "args"};
}

std::vector<bool> matched_names(const Node& patterns,
                                const std::vector<const std::string*>& names) {
  std::vector<bool> matched(names.size());
  for (const Node& pattern :
       patterns.kind == Node::Kind::list ? patterns.items() : std::span(&patterns, 1)) {
    bool used = false;
    for (std::size_t n = 0; n < names.size(); ++n) {
      if (fnmatch(pattern.text().c_str(), names[n]->c_str(), 0) != 0) continue;
      matched[n] = true;
      used = true;
    }
    if (used) continue;
    pattern.fail(fmt::format(
        "'{}' matches no tensor. A pattern must match a whole name, such as {}; * stands for any "
        "text",
        pattern.text(), names.empty() ? "w" : *names[names.size() / 2]));
  }
  return matched;
}

Deployment read_deployment(const Node& section, Side side, const family::Checkpoint& checkpoint,
                           std::vector<Rank> ranks) {
  Deployment deployment{.node = section.at(side == Side::source ? "source" : "target"),
                        .ranks = std::move(ranks)};
  Node& node = deployment.node;
  const Framework& framework = *(deployment.framework = &read_framework(node.at("framework")));
  drop_foreign_keys(node, framework);

  // Expert parallelism under FSDP is done on stacked experts, unless the side says otherwise.
  const bool packed = set_key(node, "packed_experts") != nullptr
                          ? switched_on(node, "packed_experts")
                          : framework.wraps_transformers() && read_degrees(node, framework).ep > 1;
  const family::ListOptions options = read_list_options(section, framework, packed);
  const Model& model = deployment.model = family::list_model(checkpoint, options);
  if (options.mtp && model.mtp_layers == 0) {
    section.at("mtp").fail(fmt::format("{} has no multi-token prediction layers", model.name));
  }
  if (set_key(node, "args") != nullptr) {
    Launch launch = expand_args(node, framework, model.layers, options.mtp);
    deployment.launch_dtype = launch.dtype;
    deployment.launch_quantization = std::move(launch.quantization);
    deployment.notes = std::move(launch.notes);
  }
  deployment.degrees = read_degrees(node, framework);
  deployment.degrees.gpus = std::ssize(deployment.ranks);
  deployment.degrees.packed_experts = packed;
  if (const Node* rules = node.find("rules")) {
    for (const Node& rule : rules->items()) {
      deployment.rules.push_back(read_rule(rule, side, deployment));
    }
  }
  return deployment;
}

}  // namespace restitch::framework
