#include "restitch/model/weight_sync.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "restitch/model/deployment.hpp"

namespace restitch {
namespace {

using model::Precision;

/// `quantize` may stand in the section or in its target.
Side read_quantizing_side(const Node& section, const model::Deployment& target) {
  const Node* outer = section.find("quantize");
  const Node* inner = target.node->find("quantize");
  const std::vector<std::string> sides{"source", "target"};
  if (outer != nullptr && inner != nullptr && outer->choice(sides) != inner->choice(sides)) {
    inner->fail("this contradicts weight_sync.quantize; keep one of the two");
  }
  const Node* node = inner != nullptr ? inner : outer;
  if (node == nullptr || node->choice(sides) == 1) return Side::target;
  if (std::ranges::count(target.precisions, Precision::Scales::stored, &Precision::scales) == 0) {
    node->fail("there is nothing to quantise; give the target `dtype: float8_e4m3fn`");
  }
  return Side::source;
}

/// Turns the side that quantises a weight into a staging copy, in the dtype that then travels.
void stage_quantization(const model::Model& model, model::Deployment& source,
                        model::Deployment& target, Side quantizing) {
  for (std::size_t w = 0; w < model.weights.size(); ++w) {
    Precision& from = source.precisions[w];
    Precision& to = target.precisions[w];
    if (from.scales == Precision::Scales::stored) {
      if (from == to) continue;
      target.node->fail(fmt::format(
          "the source has {} as {} with block scales, which are not converted; give the target "
          "the same dtype",
          model.weights[w].name, name_of(from.stored)));
    }
    if (to.scales == Precision::Scales::none) continue;
    if (quantizing == Side::target) {
      to.held = from.stored;
    } else {
      from.held = to.stored;
      from.scales = Precision::Scales::staged;
    }
  }
}

Workload weight_sync_workload(const model::Model& model, const model::Deployment& source,
                              const model::Deployment& target) {
  std::vector<model::Placed> from = model::place_legally(model, source);
  std::vector<model::Placed> to = model::place_legally(model, target);
  Workload workload;

  for (std::size_t w = 0; w < model.weights.size(); ++w) {
    const model::Weight& weight = model.weights[w];
    const auto index = static_cast<int>(workload.tensors.size());
    workload.tensors.push_back({.name = weight.name,
                                .source = std::move(from[w].weight),
                                .target = std::move(to[w].weight),
                                .stage = from[w].stage});
    if (!to[w].scales.layout) continue;
    const Index block = model.dimensions.block;
    if (!from[w].scales.layout) {
      workload.quantizations.push_back(
          {index, Side::target, target.precisions[w].stored, block, std::move(to[w].scales)});
      continue;
    }
    if (source.precisions[w].scales == Precision::Scales::staged) {
      workload.quantizations.push_back(
          {index, Side::source, source.precisions[w].stored, block, from[w].scales});
    }
    workload.tensors.push_back({.name = weight.name + "_scale_inv",
                                .source = std::move(from[w].scales),
                                .target = std::move(to[w].scales),
                                .stage = from[w].stage});
  }
  std::set<Rank> ranks(source.ranks.begin(), source.ranks.end());
  ranks.insert(target.ranks.begin(), target.ranks.end());
  workload.ranks.assign(ranks.begin(), ranks.end());
  workload.model = {model.name, model.parameters(), std::ssize(model.weights)};
  return workload;
}

}  // namespace

Workload read_weight_sync(Node& section, const std::filesystem::path& folder, int gpus) {
  section.allow_keys({"model", "dtype", "colocated", "quantize", "source", "target"});
  Node written_out = model::inline_model(section.at("model"), folder);
  const model::Model model = model::read_model(written_out);
  section.set("model", std::move(written_out));

  const Node* colocated = section.find("colocated");
  model::Deployment source = model::read_deployment(section, Side::source, model, 0, gpus);
  const auto [lowest, highest] = std::ranges::minmax(source.ranks);
  model::Deployment target = model::read_deployment(
      section, Side::target, model,
      colocated != nullptr && colocated->boolean() ? lowest : highest + 1, gpus);
  stage_quantization(model, source, target, read_quantizing_side(section, target));
  return weight_sync_workload(model, source, target);
}

}  // namespace restitch
