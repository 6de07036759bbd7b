// Reads the `source` or `target` of a weight sync.

#include "restitch/model/deployment.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::model {
namespace {

bool is_float8(DType dtype) { return is_floating(dtype) && size_of(dtype) == 1; }

const Framework& read_framework(const Node& node) {
  const std::array all{&megatron(), &torchtitan(), &fsdp2(), &vllm()};
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Framework* framework : all) names.push_back(framework->name);
  return *all[node.choice(names)];
}

/// A key of another framework is taken where its value asks for nothing.
void refuse_foreign_keys(const Node& node, const Framework& framework) {
  std::vector<std::string> own;
  for (const auto* grid : {&framework.grid, &framework.expert_grid}) {
    for (const Degree degree : *grid) {
      if (std::ranges::count(own, key_of(degree)) == 0) own.push_back(key_of(degree));
    }
  }
  own.insert(own.end(), framework.other_keys.begin(), framework.other_keys.end());
  for (const char* key : {"tp", "cp", "pp", "ep", "etp", "dp_replicate", "dp_shard",
                          "expert_parallel", "layers_per_stage"}) {
    const Node* value = node.find(key);
    if (value == nullptr || std::ranges::count(own, key) != 0) continue;
    if (value->kind == Node::Kind::null || value->scalar == "1" ||
        to_lower(value->scalar) == "false")
      continue;
    value->fail(
        fmt::format("{} has no `{}`; it takes {}", framework.name, key, fmt::join(own, ", ")));
  }
}

Degrees read_degrees(const Node& node, const Framework& framework) {
  refuse_foreign_keys(node, framework);
  Degrees degrees;
  for (const auto* grid : {&framework.grid, &framework.expert_grid}) {
    for (const Degree degree : *grid) {
      if (const Node* value = node.find(key_of(degree))) {
        degrees.*degree = value->integer(1, limits::ranks);
      }
    }
  }
  if (const Node* flag = node.find("expert_parallel")) degrees.expert_parallel = flag->boolean();
  const Node* stages = node.find("layers_per_stage");
  if (stages != nullptr && stages->kind != Node::Kind::null) {
    for (const Node& layers : stages->items()) {
      degrees.layers_per_stage.push_back(layers.integer(0, limits::tensors));
    }
    if (degrees.layers_per_stage.empty()) stages->fail("give the layers of each pipeline stage");
  }
  return degrees;
}

std::vector<Rank> read_side_ranks(const Node& node, Rank first_rank, int gpus) {
  const Node* count = node.find("gpus");
  const Node* listed = node.find("ranks");
  if (count == nullptr && listed == nullptr) node.fail("give `gpus`, or `ranks`");
  const Index size = count != nullptr ? count->integer(1, limits::ranks) : 0;
  if (listed == nullptr) {
    Node implied = *count;
    implied.scalar = fmt::format("{}-{}", first_rank, first_rank + size - 1);
    return read_ranks(implied, gpus);
  }
  std::vector<Rank> ranks = read_ranks(*listed, gpus);
  if (count != nullptr && size != std::ssize(ranks)) {
    count->fail(fmt::format("{} differs from the {} ranks that are listed; give one of the two",
                            size, ranks.size()));
  }
  return ranks;
}

PatternRule read_pattern_rule(const Node& node, Side side, const std::vector<Rank>& side_ranks) {
  node.allow_keys({"match", "placements", "mesh", "ranks", "dtype"});
  PatternRule rule{.node = &node};
  if (const Node* dtype = node.find("dtype")) rule.dtype = read_dtype(*dtype);
  const Node* mesh = node.find("mesh");
  const Node* ranks = node.find("ranks");
  if (rule.dtype && node.find("placements") == nullptr && mesh == nullptr && ranks == nullptr) {
    return rule;
  }
  rule.placements = read_placements(node.at("placements"));
  for (const Placement& placement : *rule.placements) {
    if (side == Side::target && placement.kind == Placement::Kind::partial) {
      node.at("placements").fail("a target cannot be Partial; use Replicate() or Shard(dim)");
    }
  }
  if (mesh != nullptr) rule.mesh = read_shape(*mesh, 1);
  if (ranks == nullptr) return rule;
  rule.ranks = read_ranks(*ranks, limits::ranks);
  std::vector<bool> on_side(limits::ranks);
  for (const Rank rank : side_ranks) on_side[rank] = true;
  for (const Rank rank : rule.ranks) {
    if (on_side[rank]) continue;
    ranks->fail(fmt::format("rank {} is not on this side, which has ranks {}", rank,
                            format_ranks(side_ranks)));
  }
  return rule;
}

/// The weights that the rule's pattern, or any of its list of patterns, matches.
std::vector<bool> matched_weights(const Node& match, const Model& model) {
  std::vector<bool> matched(model.weights.size());
  for (const Node& pattern :
       match.kind == Node::Kind::list ? match.items() : std::span(&match, 1)) {
    bool used = false;
    for (std::size_t w = 0; w < matched.size(); ++w) {
      if (fnmatch(pattern.text().c_str(), model.weights[w].name.c_str(), 0) != 0) continue;
      matched[w] = true;
      used = true;
    }
    if (!used) {
      pattern.fail(fmt::format(
          "'{}' matches no tensor. A pattern must match a whole name, such as {}; * stands for "
          "any text",
          pattern.text(), model.weights[model.weights.size() / 2].name));
    }
  }
  return matched;
}

/// FP8 from a scenario is for projections alone; any other weight passes on to the next choice.
std::optional<Precision> chosen_precision(const Weight& weight, DType dtype) {
  if (!is_float8(dtype)) return Precision{dtype, dtype};
  if (!weight.is_projection()) return std::nullopt;
  return Precision{dtype, dtype, Precision::Scales::stored};
}

/// The dtypes of the side and of the section, as far as they are given.
std::vector<DType> read_side_dtypes(const Node& section, const Node& side, const Model& model) {
  std::vector<DType> dtypes;
  for (const Node* node : {side.find("dtype"), section.find("dtype")}) {
    if (node == nullptr) continue;
    dtypes.push_back(read_dtype(*node));
    if (!is_floating(dtypes.back())) {
      node->fail(fmt::format("weights need a floating-point dtype, not {}", node->text()));
    }
    if (is_float8(dtypes.back()) && !model.dimensions.known()) {
      node->fail("a list of tensors does not say which are FP8; give them that dtype in `rules`");
    }
  }
  return dtypes;
}

Precision default_precision(const Model& model, const Weight& weight, std::vector<DType> dtypes) {
  const bool known = model.dimensions.known();
  if (weight.dtype && (known || dtypes.empty() || !is_floating(*weight.dtype))) {
    return {*weight.dtype, *weight.dtype};
  }
  dtypes.push_back(model.dimensions.dtype);
  for (const DType dtype : dtypes) {
    if (const auto precision = chosen_precision(weight, dtype)) return *precision;
  }
  return {DType::bfloat16, DType::bfloat16};
}

/// A weight takes its placements from the first matching rule that has any, and its dtype likewise.
void apply_pattern_rules(Deployment& deployment, const Model& model) {
  for (int r = static_cast<int>(deployment.rules.size()) - 1; r >= 0; --r) {
    const PatternRule& rule = deployment.rules[r];
    const std::vector<bool> matched = matched_weights(rule.node->at("match"), model);
    for (std::size_t w = 0; w < matched.size(); ++w) {
      if (!matched[w]) continue;
      if (rule.placements) deployment.placing_rule[w] = r;
      if (!rule.dtype) continue;
      deployment.precisions[w] =
          chosen_precision(model.weights[w], *rule.dtype).value_or(deployment.precisions[w]);
    }
  }
}

}  // namespace

Deployment read_deployment(const Node& section, Side side, const Model& model, Rank first_rank,
                           int gpus) {
  const Node& node = section.at(side == Side::source ? "source" : "target");
  std::vector<std::string> keys{"framework",
                                "gpus",
                                "ranks",
                                "dtype",
                                "rules",
                                "tp",
                                "cp",
                                "pp",
                                "ep",
                                "etp",
                                "dp",
                                "dp_replicate",
                                "dp_shard",
                                "expert_parallel",
                                "layers_per_stage"};
  if (side == Side::target) keys.emplace_back("quantize");
  node.allow_keys(keys);

  Deployment deployment{.node = &node, .framework = &read_framework(node.at("framework"))};
  deployment.degrees = read_degrees(node, *deployment.framework);
  deployment.ranks = read_side_ranks(node, first_rank, gpus);
  deployment.degrees.gpus = std::ssize(deployment.ranks);

  const std::vector<DType> dtypes = read_side_dtypes(section, node, model);
  deployment.placing_rule.assign(model.weights.size(), -1);
  for (const Weight& weight : model.weights) {
    deployment.precisions.push_back(default_precision(model, weight, dtypes));
  }
  if (const Node* rules = node.find("rules")) {
    for (const Node& rule : rules->items()) {
      deployment.rules.push_back(read_pattern_rule(rule, side, deployment.ranks));
    }
    apply_pattern_rules(deployment, model);
  }
  return deployment;
}

}  // namespace restitch::model
