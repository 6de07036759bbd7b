#pragma once

#include <fmt/format.h>

#include <map>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "restitch/family/model.hpp"
#include "restitch/framework/sides.hpp"
#include "restitch/problem/scenario.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {

inline const std::string one_gpu = "framework: fsdp2, gpus: 1";

/// A scenario's text. `model` is a name, a path or a map; the sides are the insides of maps.
inline std::string weight_sync_text(const std::string& model, const std::string& source,
                                    const std::string& target, const std::string& more = "") {
  return fmt::format(
      "cluster: {{preset: ideal, gpus_per_node: 4}}\n"
      "weight_sync: {{model: {}, source: {{{}}}, target: {{{}}}, {}}}\n",
      model, source, target, more);
}

inline Workload weight_sync_of(const std::string& model, const std::string& source = one_gpu,
                               const std::string& target = one_gpu, const std::string& more = "") {
  const std::string text = weight_sync_text(model, source, target, more);
  return read_scenario(parse_document(text, "test.yaml"), "test.yaml").workload;
}

/// `reference` is the value of a `model` key.
inline family::Model model_named(const std::string& reference, bool mtp = false) {
  Node section;
  section.set("model", parse_document(reference, "test.yaml"));
  return family::list_model(family::read_checkpoint(section, ""), {.mtp = mtp});
}

/// What a target stores, on ranks from 0. `keys` has its `gpus`.
inline SideLayout target_of(const std::string& model, const std::string& keys,
                            const std::string& more = "") {
  Node section =
      parse_document(weight_sync_text(model, one_gpu, keys, more), "test.yaml").at("weight_sync");
  SideLayout source{{0}};
  SideLayout target{std::vector<Rank>(section.at("target").at("gpus").integer(1))};
  std::iota(target.ranks.begin(), target.ranks.end(), 0);
  framework::place_frameworks(section, family::read_checkpoint(section, ""), source, target);
  return target;
}

/// A one-layer model of this type, with `changes` ("key: value, ...") made to its config.
inline std::string tiny_model(const std::string& type, const std::string& changes = "") {
  Node model = parse_document(
      "{num_hidden_layers: 1, hidden_size: 8, num_attention_heads: 4, intermediate_size: 8, "
      "vocab_size: 16}",
      "tiny");
  model.set("model_type", scalar_node(type));
  for (const Node& change : parse_document("{" + changes + "}", "tiny").children) {
    model.set(change.key, change);
  }
  return to_json_text(model);
}

inline const Tensor& tensor_named(const Workload& workload, const std::string& name) {
  return workload.tensors[workload.find_tensor(name)];
}

/// Calls `visit(coordinates, offset in the buffer)` for each element of a tile.
template <class Visit>
void for_each_stored(const Tile& tile, Visit&& visit) {
  const Shape shape = extents(tile.box);
  for (Index position = 0; position < volume(shape); ++position) {
    std::vector<Index> at = unravel(position, shape);
    Index offset = tile.offset;
    for (std::size_t d = 0; d < at.size(); ++d) {
      offset += at[d] * tile.strides[d];
      at[d] += tile.box[d].begin;
    }
    visit(at, offset);
  }
}

inline const HeldTensor& held_named(const SideLayout& side, const std::string& name) {
  const auto found = std::ranges::find(side.tensors, name, &HeldTensor::name);
  if (found == side.tensors.end()) throw std::out_of_range("the side has no " + name);
  return *found;
}

/// "buffer[shape]: box@offset ...", or nothing where the rank has no part of the tensor.
inline std::string place_on(const SideLayout& side, const std::string& name, Rank rank) {
  const Holding& holding = held_named(side, name).holding;
  const Shard* shard = holding.layout->shard_of(rank);
  if (shard == nullptr || shard->tiles.empty()) return "";
  std::string text = fmt::format("{}{}[{}]:", holding.buffer_prefix, shard->buffer_suffix,
                                 fmt::join(shard->buffer_shape, ", "));
  for (const Tile& tile : shard->tiles)
    text += fmt::format(" {}@{}", to_string(tile.box), tile.offset);
  return text;
}

/// The rows of a matrix that the rank has, in the order stored.
inline std::vector<Index> rows_on(const SideLayout& side, const std::string& name, Rank rank) {
  std::map<Index, Index> by_offset;
  for (const Tile& tile : held_named(side, name).holding.layout->shard_of(rank)->tiles) {
    for_each_stored(tile, [&](const std::vector<Index>& at, Index offset) {
      if (at[1] == 0) by_offset[offset] = at[0];
    });
  }
  std::vector<Index> rows;
  rows.reserve(by_offset.size());
  for (const auto& entry : by_offset) rows.push_back(entry.second);
  return rows;
}

}  // namespace restitch::test
