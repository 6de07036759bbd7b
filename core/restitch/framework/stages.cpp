#include "restitch/framework/stages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "restitch/base/limits.hpp"

namespace restitch::framework {
namespace {

/// The layers of each pipeline stage, where those of an end are given. The other stages share the
/// rest as evenly as it goes.
std::vector<Index> layers_between_ends(Index layers, const Degrees& degrees) {
  const auto& first = degrees.first_stage_layers;
  const auto& last = degrees.last_stage_layers;
  const Index between = degrees.pp - (first ? 1 : 0) - (last ? 1 : 0);
  const Index rest = std::max<Index>(layers - first.value_or(0) - last.value_or(0), 0);
  std::vector<Index> split = between > 0 ? even_layers(rest, between) : std::vector<Index>{};
  if (first) split.insert(split.begin(), *first);
  if (last) split.push_back(*last);
  return split;
}

/// For each pipeline stage or each virtual stage. Empty where the framework is left to split.
std::vector<Index> given_split(Index layers, const Degrees& degrees) {
  return degrees.first_stage_layers || degrees.last_stage_layers
             ? layers_between_ends(layers, degrees)
             : degrees.layers_per_stage;
}

}  // namespace

std::vector<Index> split_layers(const Model& model, const Framework& framework,
                                const Degrees& degrees) {
  const Index stages = degrees.pp * degrees.vpp;
  std::vector<Index> given = given_split(model.layers, degrees);
  if (model.listed || given.empty()) {
    return (model.listed ? even_layers : framework.split_layers)(model.layers, stages);
  }
  if (std::ssize(given) == stages) return given;
  std::vector<Index> split(stages);
  for (Index stage = 0; stage < stages; ++stage) {
    split[stage] = given[stage % degrees.pp] / degrees.vpp;
  }
  return split;
}

void check_stages(const Model& model, const Framework& framework, const Degrees& degrees,
                  std::vector<Fault>& faults) {
  const Index stages = degrees.pp * degrees.vpp;
  if (degrees.vpp > 1 && (degrees.pp == 1 || stages > limits::ranks)) {
    faults.push_back({nullptr,
                      fmt::format("vpp {} needs pp above 1, and at most {} virtual stages",
                                  degrees.vpp, limits::ranks),
                      "vpp: 1"});
    return;
  }
  const std::vector<Index> given = given_split(model.layers, degrees);
  if (given.empty()) return;
  if (model.listed) {
    faults.push_back({nullptr, "a list of tensors has no layers to split",
                      "no layers_per_stage, and `ranks` in each rule"});
    return;
  }
  const bool by_ends = degrees.layers_per_stage.empty();
  const Index sum = std::accumulate(given.begin(), given.end(), Index{0});
  const std::string own = fmt::format(
      "layers_per_stage: [{}]",
      fmt::join(
          (model.layers >= stages ? framework.split_layers : even_layers)(model.layers, stages),
          ", "));
  if (sum != model.layers ||
      (std::ssize(given) != degrees.pp && (by_ends || std::ssize(given) != stages))) {
    faults.push_back(
        {nullptr,
         fmt::format("{} must give {} layers to pp {} stages, but {} {} to {}",
                     by_ends ? "the first and last stages' layers" : "layers_per_stage",
                     model.layers, degrees.pp, by_ends ? "give" : "gives", sum, given.size()),
         own});
    return;
  }
  const std::span between(given.begin() + (degrees.first_stage_layers ? 1 : 0),
                          given.end() - (degrees.last_stage_layers ? 1 : 0));
  if (by_ends && !between.empty() && between.front() != between.back()) {
    faults.push_back(
        {nullptr,
         fmt::format("the other {} stages must share the other {} layers evenly", between.size(),
                     std::accumulate(between.begin(), between.end(), Index{0})),
         fmt::format("layers_per_stage: [{}]", fmt::join(given, ", "))});
  }
  if (std::ssize(given) == stages) return;
  for (const Index layers : given) {
    require_divisor(faults, degrees, &Degrees::vpp, layers, "the {} layers of a pipeline stage",
                    own);
  }
}

}  // namespace restitch::framework
