// Gives each weight its stage, layout and buffer on one side.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "restitch/framework/deployment.hpp"
#include "restitch/framework/shards.hpp"
#include "restitch/framework/stages.hpp"

namespace restitch::framework {
namespace {

using family::Parameter;
using family::replaced;
using family::StoredPart;
using family::Weight;

constexpr std::string_view local_expert = "{local_expert}";

/// The positions of a stage's mesh that have the same share of a kind of parameter.
struct Holders {
  Share share;
  std::vector<Index> positions;
  std::shared_ptr<const Slice> slice;
  bool zeros = false;  // in place of the values
};

/// A buffer that has a weight, on each rank of a pipeline stage.
struct Home {
  int kind = 0;
  int stage = 0;
  std::string name;

  auto operator<=>(const Home&) const = default;
};

/// All that a layout depends on. The homes' names are the shards' suffixes.
struct LayoutKey {
  std::vector<Home> homes;
  const StoredPart* part = nullptr;
  int member = 0;
  int expert = -1;
  bool apart = false;
  bool stacked = false;  // the buffer
  const Rule* rule = nullptr;

  auto operator<=>(const LayoutKey&) const = default;
};

class Placer {
 public:
  Placer(const Deployment& side, const Degrees& degrees, const std::vector<Rank>& ranks)
      : side_(side),
        model_(side.model),
        framework_(*side.framework),
        degrees_(degrees),
        layout_{ranks},
        holders_(model_.kinds.size()) {
    for (Index stage = 0; stage < degrees.pp; ++stage) {
      meshes_.push_back(framework_.stage_mesh(degrees, ranks, stage));
    }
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
        if (format.fp8() && holders_of(homes[0].kind)[0].share.flat.parts > 1 && rule == nullptr) {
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
    const auto found = std::ranges::find_if(meshes_, [&](const Mesh& mesh) {
      return std::ranges::count(mesh.ranks, rule->ranks.front()) != 0;
    });
    return found != meshes_.end() ? static_cast<int>(found - meshes_.begin()) : 0;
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
        const Index count = holders_of(parameter.kind)[0].share.experts.count;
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
        (!stacked && holders_of(homes[0].kind)[0].share.experts.count == form.experts);
    const auto [entry, fresh] =
        layouts_.try_emplace(LayoutKey{std::move(homes), &part, weight.member,
                                       same_for_all ? -1 : weight.expert, apart, stacked, rule});
    if (fresh) {
      const StoredTensor tensor{form, part};
      entry->second = rule != nullptr ? rule_layout(entry->first, tensor, weight)
                                      : framework_layout(entry->first, tensor);
    }
    return {entry->second, dtype, std::move(prefix)};
  }

  const std::vector<Holders>& holders_of(int kind) {
    std::vector<Holders>& holders = holders_[kind];
    if (!holders.empty()) return holders;
    const Form& form = model_.kinds[kind].members[0];
    const Cut cut = framework_.cut(degrees_, form);
    const Slicer slicer(model_.kinds[kind], cut);
    std::map<std::pair<Share, bool>, std::size_t> places;
    std::map<std::pair<Index, Part>, std::shared_ptr<const Slice>> slices;
    for (Index position = 0; position < std::ssize(meshes_[0].ranks); ++position) {
      Share share = framework_.share(degrees_, form, position);
      const bool zeros = form.first_rank_only && share.index != 0;
      share.index %= cut.parts;
      const auto [place, fresh] = places.try_emplace({share, zeros}, holders.size());
      if (fresh) {
        auto& slice = slices[{share.index, share.rows}];
        if (!slice) {
          slice = std::make_shared<const Slice>(
              slicer.slice(share.index, share.rows, keeps_transposed(form) ? 1 : 0));
        }
        holders.push_back({share, {}, slice, zeros});
      }
      holders[place->second].positions.push_back(position);
    }
    return holders;
  }

  [[nodiscard]] bool keeps_transposed(const Form& form) const {
    return form.transposed && framework_.wraps_transformers();
  }

  /// Empty unless the parameter is a DTensor that is just this tensor.
  [[nodiscard]] std::vector<Placement> placements_of(const LayoutKey& key,
                                                     const StoredTensor& tensor) const {
    const Form& form = tensor.form;
    const StoredPart& part = tensor.part;
    const bool plain = key.homes.size() == 1 && !key.stacked && !form.stacked && !form.transposed &&
                       model_.kinds[key.homes[0].kind].members.size() == 1 && form.copies == 1 &&
                       form.segments.size() == 1 && form.interleave == 0 &&
                       form.rotary == family::Rotary::none && part.rows == 1 && part.columns == 1;
    if (!plain || framework_.placements == nullptr || (form.shape.empty() && framework_.chunks)) {
      return {};
    }
    return framework_.placements(degrees_, form);
  }

  LayoutPtr framework_layout(const LayoutKey& key, const StoredTensor& tensor) {
    if (std::vector<Placement> placements = placements_of(key, tensor); !placements.empty()) {
      Mesh mesh = meshes_[key.homes[0].stage];
      mesh.placements = std::move(placements);
      return pool_.on_mesh(tensor.shape(), mesh);
    }
    std::vector<Shard> shards;
    for (const Home& home : key.homes) {
      for (const Holders& holders : holders_of(home.kind)) {
        const Experts& experts = holders.share.experts;
        if (key.expert >= 0 ? !experts.place_of(key.expert)
                            : tensor.form.stacked && experts.count == 0) {
          continue;
        }
        std::vector<Rank> ranks;
        for (const Index position : holders.positions) {
          ranks.push_back(meshes_[home.stage].ranks[position]);
        }
        try {
          add_shards(shards, key, tensor, home, holders, ranks);
        } catch (const SplitBlock& split) {
          throw SplitBlock(fmt::format("rank {} {}", ranks.front(), split.what()));
        }
      }
    }
    return pool_.of_shards(tensor.shape(), std::move(shards));
  }

  void add_shards(std::vector<Shard>& shards, const LayoutKey& key, const StoredTensor& tensor,
                  const Home& home, const Holders& holders, const std::vector<Rank>& ranks) {
    const Kind& kind = model_.kinds[home.kind];
    const Form& form = tensor.form;
    const Experts& experts = holders.share.experts;
    auto& slice = stored_[{holders.slice.get(), key.part, key.apart ? key.member : -1}];
    if (!slice) {
      slice = stored_slice(
          key.apart && !form.padded ? alone(*holders.slice, key.member) : *holders.slice, kind,
          tensor.part);
    }
    const bool transposed = tensor.part.transposed.value_or(keeps_transposed(form));
    const Index buffers = form.stacked && !key.stacked ? experts.count : 1;
    for (Index buffer = 0; buffer < buffers; ++buffer) {
      const Index expert = experts.first + buffer * experts.step;
      Stacking stacking{.experts = {expert, 1}};
      if (key.stacked) {
        stacking = {true, experts.count, form.stacked ? 0 : *experts.place_of(key.expert), experts};
      }
      Shard shard = shard_of_slice(tensor, *slice, key.member, stacking, transposed);
      if (holders.zeros) {
        shard.tiles.clear();
        shard.padding = {{0, shard.buffer_elements}};
      }
      if (holders.share.flat.parts > 1) {
        const bool ends_buffer = key.apart || (key.member + 1 == std::ssize(kind.members) &&
                                               (key.expert < 0 || key.expert + 1 == form.experts));
        shard = flat_part(shard, holders.share.flat, ends_buffer);
        if (key.expert >= 0 && shard.tiles.empty() && shard.padding.empty()) continue;
      }
      shard.ranks = ranks;
      shard.buffer_suffix = replaced(home.name, local_expert, std::to_string(buffer));
      shards.push_back(std::move(shard));
    }
  }

  /// Placements that are fewer than the mesh's dims are those of its last dims.
  LayoutPtr rule_mesh_layout(const Rule& rule, const Weight& weight, Mesh mesh) {
    if (!rule.ranks.empty()) mesh = {.shape = {std::ssize(rule.ranks)}, .ranks = rule.ranks};
    if (!rule.mesh.empty()) mesh.shape = rule.mesh;
    if (volume(mesh.shape) != std::ssize(mesh.ranks)) {
      rule.node.at("mesh").fail(fmt::format("the mesh [{}] needs {} ranks, but {} has {}",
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
      rule.node.fail(fmt::format("for the tensor {} on the mesh [{}]: {}", weight.name,
                                 fmt::join(mesh.shape, ", "), error.what()));
    }
  }

  LayoutPtr rule_layout(const LayoutKey& key, const StoredTensor& tensor, const Weight& weight) {
    LayoutPtr layout = rule_mesh_layout(*key.rule, weight, meshes_[key.homes[0].stage]);
    if (key.homes.size() > 1) {
      std::vector<Shard> shards = layout->shards();
      const LayoutPtr copy = rule_mesh_layout(*key.rule, weight, meshes_[key.homes[1].stage]);
      shards.insert(shards.end(), copy->shards().begin(), copy->shards().end());
      layout = std::make_shared<const Layout>(weight.shape, std::move(shards), layout->reduction());
    }
    const bool itself = tensor.part.rows == 1 && tensor.part.columns == 1;
    return itself ? layout : packed_part_layout(tensor, *layout);
  }

  const Deployment& side_;
  const Model& model_;
  const Framework& framework_;
  const Degrees& degrees_;
  const StoredPart itself_{"weight"};
  SideLayout layout_;

  std::vector<Mesh> meshes_;         // by pipeline stage
  std::vector<Index> first_layers_;  // by virtual stage
  std::vector<int> stage_of_layer_;  // virtual

  std::vector<std::vector<Holders>> holders_;  // by kind
  std::map<std::tuple<const Slice*, const StoredPart*, int>, std::optional<Slice>> stored_;
  std::map<LayoutKey, LayoutPtr> layouts_;
  LayoutPool pool_;
};

}  // namespace

SideLayout place(const Deployment& deployment, const Degrees& degrees,
                 const std::vector<Rank>& ranks) {
  return Placer(deployment, degrees, ranks).place();
}

}  // namespace restitch::framework
