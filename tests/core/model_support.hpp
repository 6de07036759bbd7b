#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <vector>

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

}  // namespace restitch::test
