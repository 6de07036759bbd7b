// Gives each weight its stage, layout and buffer on one side.

#include <fmt/format.h>

#include <algorithm>

#include "restitch/framework/deployment.hpp"
#include "restitch/framework/layouts.hpp"
#include "restitch/framework/stages.hpp"

namespace restitch::framework {
namespace {

using family::Parameter;
using family::replaced;
using family::StoredPart;
using family::Weight;

class Placer {
 public:
  Placer(const Deployment& side, const Degrees& degrees, const std::vector<Rank>& ranks)
      : side_(side),
        model_(side.model),
        framework_(*side.framework),
        degrees_(degrees),
        layout_{ranks},
        layouts_(model_, framework_, degrees, ranks) {
    for (const Index layers : split_layers(model_, framework_, degrees)) {
      first_layers_.push_back(std::ssize(stage_of_layer_));
      stage_of_layer_.insert(stage_of_layer_.end(), layers,
                             static_cast<int>(first_layers_.size()) - 1);
    }
  }

  SideLayout place() && {
    // A parameter falls apart where a rule places one of its weights, or they differ in precision.
    std::vector<const Precision*> first(model_.parameters.size());
    std::vector<bool> apart(first.size());
    for (std::size_t w = 0; w < model_.weights.size(); ++w) {
      const int p = model_.weights[w].parameter;
      if (first[p] == nullptr) first[p] = &side_.precisions[w];
      if (side_.placing_rule(w) != nullptr || *first[p] != side_.precisions[w]) apart[p] = true;
    }
    for (std::size_t w = 0; w < model_.weights.size(); ++w) {
      add_weight(w, apart[model_.weights[w].parameter] || model_.form_of(model_.weights[w]).apart);
    }
    return std::move(layout_);
  }

 private:
  void add_weight(std::size_t w, bool apart) {
    const Weight& weight = model_.weights[w];
    const Form& form = model_.form_of(weight);
    const Rule* rule = side_.placing_rule(w);
    if (!form.held && rule == nullptr) return;
    const std::vector<Home> homes = homes_of(weight, rule, apart);
    const int stage = homes.front().stage;
    const Precision& precision = side_.precisions[w];
    if (precision.format < 0) {
      layout_.tensors.push_back(
          {weight.name, hold(weight, homes, rule, apart, itself_, precision.dtype), stage});
      return;
    }
    const family::Format& format = side_.formats[precision.format];
    const std::size_t codes = layout_.tensors.size();
    for (const StoredPart& part : format.parts) {
      try {
        if (format.fp8() && layouts_.first_share(homes[0].kind).flat.parts > 1 && rule == nullptr) {
          throw SplitBlock("each rank would hold a run of the flattened elements");
        }
        layout_.tensors.push_back({family::part_name(weight.name, part.word),
                                   hold(weight, homes, rule, apart, part, part.dtype), stage});
      } catch (const SplitBlock& split) {
        throw SplitBlock(fmt::format("{} block of {}x{} must not be split, but of {} [{}] {}",
                                     format.fp8() ? "an FP8" : "the " + format.name,
                                     part.rows > 0 ? part.rows : form.shape[0],
                                     part.columns > 0 ? part.columns : form.shape[1], weight.name,
                                     fmt::join(weight.shape, ", "), split.what()));
      }
    }
    if (!format.fp8()) return;
    const StoredPart& scales = format.parts[1];
    Scaling scaling{layout_.tensors.back().name, scales.rows > 0 ? scales.rows : form.shape[0],
                    scales.columns > 0 ? scales.columns : form.shape[1]};
    if (form.transposed) std::swap(scaling.rows, scaling.columns);
    layout_.tensors[codes].scaling = std::move(scaling);
  }

  [[nodiscard]] Home home_of(const Parameter& parameter) const {
    const int last = static_cast<int>(first_layers_.size()) - 1;
    const int layer = parameter.layer;
    const int stage =
        layer >= 0 ? stage_of_layer_[layer] : (layer == family::first_stage ? 0 : last);
    std::string name = layer < 0 ? parameter.name
                                 : replaced(parameter.name, "{local_layer}",
                                            std::to_string(layer - first_layers_[stage]));
    // Megatron has a model for each virtual stage, each of which numbers its layers from 0.
    if (degrees_.vpp > 1 && &framework_ == &megatron()) {
      name = fmt::format("{}:{}", stage / degrees_.pp, name);
    }
    return {parameter.kind, static_cast<int>(stage % degrees_.pp), std::move(name)};
  }

  /// A list of tensors has no stages of its own.
  [[nodiscard]] int stage_of_listed(const Weight& weight, const Rule* rule) const {
    if (rule == nullptr && !framework_.wraps_transformers()) {
      side_.node.fail(fmt::format(
          "{0} has no rule of its own for the tensor {1}; add to `rules` one such as {{match: "
          "\"{1}\", placements: [Shard(0)]}}",
          framework_.name, weight.name));
    }
    if (degrees_.pp == 1) return 0;
    if (rule->ranks.empty()) {
      rule->node.fail("a list of tensors does not say which stage has this one; give its `ranks`");
    }
    const auto found = std::ranges::find_if(layouts_.meshes(), [&](const Mesh& mesh) {
      return std::ranges::count(mesh.ranks, rule->ranks.front()) != 0;
    });
    return found != layouts_.meshes().end() ? static_cast<int>(found - layouts_.meshes().begin())
                                            : 0;
  }

  /// The first is that of the weight's own stage.
  std::vector<Home> homes_of(const Weight& weight, const Rule* rule, bool apart) {
    const Parameter& parameter = model_.parameters[weight.parameter];
    if (model_.listed) return {{parameter.kind, stage_of_listed(weight, rule), weight.name}};
    Home own = home_of(parameter);
    if (apart) own.name = weight.name;
    if (weight.expert >= 0) {
      own.name = replaced(std::move(own.name), "{expert}", std::to_string(weight.expert));
      if (own.name.find(local_expert) != std::string::npos) {
        const Index count = layouts_.first_share(parameter.kind).experts.count;
        own.name = replaced(own.name, local_expert, std::to_string(weight.expert % count));
      }
    }
    std::vector<Home> homes{own};
    for (int stage = 0; parameter.on_every_stage && rule == nullptr && stage < degrees_.pp;
         ++stage) {
      if (stage != own.stage) homes.push_back({own.kind, stage, own.name});
    }
    if (model_.tied_head && model_.form_of(weight).role == Role::embedding &&
        (rule == nullptr || rule->ranks.empty())) {
      Home head = home_of(model_.parameters[*model_.tied_head]);
      // vLLM's tied head is the embedding's own parameter.
      if (apart || &framework_ == &vllm()) head.name = own.name;
      if (model_.kinds[head.kind].members[0].held &&
          std::ranges::count(homes, head.stage, &Home::stage) == 0) {
        homes.push_back(std::move(head));
      }
    }
    return homes;
  }

  Holding hold(const Weight& weight, std::vector<Home> homes, const Rule* rule, bool apart,
               const StoredPart& part, DType dtype) {
    const Form& form = model_.form_of(weight);
    const std::string& pattern = model_.parameters[weight.parameter].name;
    if (&part != &itself_) {
      const bool as_checkpoint = apart || part.parameter_word.empty() || !framework_.is_engine();
      for (Home& home : homes) {
        home.name = family::part_name(home.name, as_checkpoint ? part.word : part.parameter_word);
      }
    }
    // What all of its buffers' names start with is no part of the layout, which others can share.
    const bool one_name =
        std::ranges::count(homes, homes[0].name, &Home::name) == std::ssize(homes);
    std::string prefix = one_name ? homes[0].name.substr(0, homes[0].name.find(local_expert)) : "";
    for (Home& home : homes) home.name.erase(0, prefix.size());

    const bool by_expert = pattern.find("expert}") != std::string::npos;
    const bool stacked = form.experts > 0 && (apart ? form.stacked : !by_expert);
    const bool same_for_all =
        rule != nullptr ||
        (!stacked && layouts_.first_share(homes[0].kind).experts.count == form.experts);
    const LayoutKey key{
        std::move(homes), &part, weight.member, same_for_all ? -1 : weight.expert, apart,
        stacked,          rule};
    return {layouts_.of(key, weight), dtype, std::move(prefix)};
  }

  const Deployment& side_;
  const Model& model_;
  const Framework& framework_;
  const Degrees& degrees_;
  const StoredPart itself_{"weight"};
  SideLayout layout_;
  Layouts layouts_;

  std::vector<Index> first_layers_;  // by virtual stage
  std::vector<int> stage_of_layer_;  // virtual
};

}  // namespace

SideLayout place(const Deployment& deployment, const Degrees& degrees,
                 const std::vector<Rank>& ranks) {
  return Placer(deployment, degrees, ranks).place();
}

}  // namespace restitch::framework
