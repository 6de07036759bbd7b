// Gives each weight its stage, layout and buffer on one side.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "restitch/model/deployment.hpp"

namespace restitch::model {
namespace {

class WeightPlacer {
 public:
  WeightPlacer(const Model& model, const Deployment& deployment)
      : model_(model), side_(deployment), framework_(*deployment.framework) {
    const Degrees& degrees = side_.degrees;
    const std::vector<Index> layers =
        degrees.layers_per_stage.empty()
            ? framework_.split_layers(model.dimensions.layers, degrees.pp)
            : degrees.layers_per_stage;
    for (int stage = 0; stage < degrees.pp; ++stage) {
      meshes_.push_back(framework_.stage_mesh(degrees, side_.ranks, stage));
      first_layers_.push_back(std::ssize(stage_of_layer_));
      stage_of_layer_.insert(stage_of_layer_.end(), std::max<Index>(layers[stage], 0), stage);
    }
  }

  std::vector<Placed> place() {
    const std::vector<bool> unfused = weights_to_unfuse();
    std::vector<Placed> all;
    all.reserve(model_.weights.size());
    for (std::size_t w = 0; w < model_.weights.size(); ++w) {
      const Weight& weight = model_.weights[w];
      Placed& placed = all.emplace_back(Placed{.stage = stage_of(w)});
      placed.weight = hold(w, weight, placed.stage, unfused[w]);
      if (needs_tied_copy(w)) {
        Weight head = weight;
        head.role = Role::head;
        if (side_.placing_rule[w] < 0) head.name = "lm_head.weight";
        placed.weight = on_both_stages(placed.weight, hold(w, head, last_stage(), false));
      }
      if (side_.precisions[w].scales != Precision::Scales::none) add_scales(w, placed);
    }
    return all;
  }

 private:
  [[nodiscard]] int last_stage() const { return static_cast<int>(meshes_.size()) - 1; }

  [[nodiscard]] const PatternRule* rule_of(std::size_t w) const {
    return side_.placing_rule[w] < 0 ? nullptr : &side_.rules[side_.placing_rule[w]];
  }

  [[nodiscard]] int stage_of(std::size_t w) const {
    const Weight& weight = model_.weights[w];
    if (weight.layer >= 0) return stage_of_layer_[weight.layer];
    if (weight.role != Role::unknown) return weight.role == Role::embedding ? 0 : last_stage();
    const PatternRule* rule = rule_of(w);
    if (rule == nullptr && !framework_.takes_any_model) {
      side_.node->fail(fmt::format(
          "{} has no rule of its own for the tensor {}; add to `rules` one such as {{match: "
          "\"{}\", placements: [Shard(0)]}}",
          framework_.name, weight.name, weight.name));
    }
    if (last_stage() == 0) return 0;
    if (rule->ranks.empty()) {
      rule->node->fail("a list of tensors does not say which stage has this one; give its `ranks`");
    }
    const auto has_first_rank = [&](const Mesh& mesh) {
      return std::ranges::count(mesh.ranks, rule->ranks.front()) != 0;
    };
    return static_cast<int>(std::ranges::find_if(meshes_, has_first_rank) - meshes_.begin());
  }

  [[nodiscard]] bool needs_tied_copy(std::size_t w) const {
    return model_.weights[w].role == Role::embedding && model_.dimensions.tied &&
           last_stage() > 0 && (rule_of(w) == nullptr || rule_of(w)->ranks.empty());
  }

  [[nodiscard]] std::string framework_buffer(const Weight& weight, int stage) const {
    return framework_.buffer(model_.dimensions, side_.degrees, weight, first_layers_[stage]);
  }

  /// A fused buffer falls apart where a rule places one of its weights or they differ in dtype.
  [[nodiscard]] std::vector<bool> weights_to_unfuse() const {
    std::vector<bool> unfused(model_.weights.size());
    if (!model_.dimensions.known()) return unfused;
    std::vector<std::size_t> first_of(unfused.size());
    std::unordered_map<std::string, std::size_t> buffers;  // of the current layer
    for (std::size_t w = 0; w < unfused.size(); ++w) {
      const Weight& weight = model_.weights[w];
      if (w > 0 && weight.layer != model_.weights[w - 1].layer) buffers.clear();
      const std::size_t first = first_of[w] =
          buffers.try_emplace(framework_buffer(weight, stage_of(w)), w).first->second;
      if (rule_of(w) != nullptr || side_.precisions[w] != side_.precisions[first]) {
        unfused[first] = true;
      }
    }
    for (std::size_t w = 0; w < unfused.size(); ++w) unfused[w] = unfused[first_of[w]];
    return unfused;
  }

  Holding hold(std::size_t w, const Weight& weight, int stage, bool unfused) {
    const DType dtype = side_.precisions[w].held;
    const int rule = side_.placing_rule[w];
    LayoutPtr& layout = layouts_[{rule, stage, weight.role, weight.bias,
                                  rule < 0 ? weight.expert : -1, weight.shape}];
    if (rule >= 0) {
      if (!layout) layout = rule_layout(side_.rules[rule], weight, meshes_[stage]);
      return {layout, dtype, weight.name};
    }
    if (!layout) {
      layout = framework_.layout(model_.dimensions, side_.degrees, meshes_[stage], weight, pool_);
    }
    if (!unfused) return {layout, dtype, framework_buffer(weight, stage)};
    LayoutPtr& own = unfused_[layout.get()];
    if (!own) own = unfused_layout(*layout);
    return {own, dtype, weight.name};
  }

  /// Placements that are fewer than the mesh's dims are those of its last dims.
  LayoutPtr rule_layout(const PatternRule& rule, const Weight& weight, Mesh mesh) {
    if (!rule.ranks.empty()) mesh = {.shape = {std::ssize(rule.ranks)}, .ranks = rule.ranks};
    if (!rule.mesh.empty()) mesh.shape = rule.mesh;
    if (volume(mesh.shape) != std::ssize(mesh.ranks)) {
      rule.node->at("mesh").fail(fmt::format("the mesh [{}] needs {} ranks, but {} has {}",
                                             fmt::join(mesh.shape, ", "), volume(mesh.shape),
                                             rule.ranks.empty() ? "a pipeline stage" : "the rule",
                                             mesh.ranks.size()));
    }
    mesh.placements = *rule.placements;
    while (mesh.placements.size() < mesh.shape.size()) {
      mesh.placements.insert(mesh.placements.begin(), Placement{});
    }
    try {
      return pool_.on_mesh(weight.shape, mesh);
    } catch (const InputError& error) {
      rule.node->fail(fmt::format("for the tensor {} on the mesh [{}]: {}", weight.name,
                                  fmt::join(mesh.shape, ", "), error.what()));
    }
  }

  static Holding on_both_stages(const Holding& first, const Holding& last) {
    std::vector<Shard> shards;
    for (const Holding* holding : {&first, &last}) {
      for (const Shard& shard : holding->layout->shards()) {
        shards.push_back(shard);
        shards.back().buffer_suffix = holding->buffer_prefix;
      }
    }
    return {.layout = std::make_shared<const Layout>(first.layout->shape(), std::move(shards),
                                                     first.layout->reduction()),
            .dtype = first.dtype};
  }

  void add_scales(std::size_t w, Placed& placed) {
    const Weight& weight = model_.weights[w];
    const bool staged = side_.precisions[w].scales == Precision::Scales::staged;
    LayoutPtr& layout = scales_[{placed.weight.layout.get(), staged}];
    if (!layout)
      layout = scale_layout(weight, *placed.weight.layout, model_.dimensions.block, staged);
    placed.scales = {layout, DType::float32, staged ? weight.name : placed.weight.buffer_prefix};
  }

  const Model& model_;
  const Deployment& side_;
  const Framework& framework_;
  std::vector<Mesh> meshes_;  // by stage
  std::vector<Index> first_layers_;
  std::vector<int> stage_of_layer_;

  LayoutPool pool_;
  /// By rule, stage, role, bias, expert and shape.
  std::map<std::tuple<int, int, Role, bool, int, Shape>, LayoutPtr> layouts_;
  std::map<const Layout*, LayoutPtr> unfused_;
  std::map<std::pair<const Layout*, bool>, LayoutPtr> scales_;
};

}  // namespace

std::vector<Placed> place_weights(const Model& model, const Deployment& deployment) {
  return WeightPlacer(model, deployment).place();
}

}  // namespace restitch::model
