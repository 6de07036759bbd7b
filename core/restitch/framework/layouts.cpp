#include "restitch/framework/layouts.hpp"

#include <fmt/format.h>

namespace restitch::framework {

using family::replaced;
using family::StoredPart;
using family::Weight;

Layouts::Layouts(const Model& model, const Framework& framework, const Degrees& degrees,
                 const std::vector<Rank>& ranks)
    : model_(model), framework_(framework), degrees_(degrees), holders_(model.kinds.size()) {
  for (Index stage = 0; stage < degrees.pp; ++stage) {
    meshes_.push_back(framework.stage_mesh(degrees, ranks, stage));
  }
}

LayoutPtr Layouts::of(const LayoutKey& key, const Weight& weight) {
  LayoutPtr& layout = layouts_[key];
  if (!layout) {
    const StoredTensor tensor{model_.form_of(weight), *key.part};
    layout = key.rule != nullptr ? rule_layout(key, tensor, weight) : framework_layout(key, tensor);
  }
  return layout;
}

const std::vector<Layouts::Holders>& Layouts::holders_of(int kind) {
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

bool Layouts::keeps_transposed(const Form& form) const {
  return form.transposed && framework_.wraps_transformers();
}

/// Empty unless the parameter is a DTensor that is just this tensor.
std::vector<Placement> Layouts::placements_of(const LayoutKey& key,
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

LayoutPtr Layouts::framework_layout(const LayoutKey& key, const StoredTensor& tensor) {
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
      ranks.reserve(holders.positions.size());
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

void Layouts::add_shards(std::vector<Shard>& shards, const LayoutKey& key,
                         const StoredTensor& tensor, const Home& home, const Holders& holders,
                         const std::vector<Rank>& ranks) {
  const Kind& kind = model_.kinds[home.kind];
  const Form& form = tensor.form;
  const Experts& experts = holders.share.experts;
  auto& slice = stored_[{holders.slice.get(), key.part, key.apart ? key.member : -1}];
  if (!slice) {
    slice =
        stored_slice(key.apart && !form.padded ? alone(*holders.slice, key.member) : *holders.slice,
                     kind, tensor.part);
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
LayoutPtr Layouts::rule_mesh_layout(const Rule& rule, const Weight& weight, Mesh mesh) {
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

LayoutPtr Layouts::rule_layout(const LayoutKey& key, const StoredTensor& tensor,
                               const Weight& weight) {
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

}  // namespace restitch::framework
