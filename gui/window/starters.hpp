#pragma once

#include <array>
#include <string>

namespace restitch::gui {

/// The least scenario of one kind of workload.
struct Starter {
  const char* key;
  const char* title;
  const char* section;  // what follows the key

  /// All of a new file.
  [[nodiscard]] std::string text() const {
    return std::string("cluster: {preset: h100}\n") + key + ':' + section + '\n';
  }
};

inline constexpr std::array starters{
    Starter{"redistribute", "Redistribute tensors", R"(
  source: {mesh: [8], placements: [Shard(0)]}
  target: {mesh: [2, 4], placements: [Replicate(), Shard(1)]}
  tensors:
    - {name: w, shape: [8192, 8192], dtype: bfloat16})"},
    Starter{"collective", "Collective", " {op: all_reduce, ranks: 0-15, size: 256 MiB}"},
    Starter{"weight_sync", "Weight sync of a model", R"(
  model: Llama-3.1-8B
  source: {framework: megatron, gpus: 8, tp: 2}
  target: {framework: vllm, gpus: 8, tp: 4})"}};

}  // namespace restitch::gui
