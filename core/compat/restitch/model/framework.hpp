#pragma once

#include <optional>
#include <string>
#include <vector>

#include "restitch/model/model.hpp"
#include "restitch/model/slice.hpp"

namespace restitch::model {

/// The parallel degrees of one side.
struct Degrees {
  Index gpus = 0;
  Index tp = 1;
  Index cp = 1;
  Index pp = 1;
  Index ep = 1;
  Index etp = 0;  // 0: as tp
  Index dp = 1;   // of one vLLM engine; a trainer's follows from `gpus`
  Index dp_replicate = 1;
  bool expert_parallel = false;
  std::vector<Index> layers_per_stage;  // empty: the framework's own split

  [[nodiscard]] Index stage_gpus() const { return gpus / pp; }
};

using Degree = Index Degrees::*;

/// A rule that the degrees break.
struct Fault {
  Degree blames = nullptr;  // null where only `cure` can help
  std::string rule;         // with its numbers
  std::string cure = {};    // a legal choice, other than another value for the degree
};

/// Collects the faults of one side.
struct Rulebook {
  const Dimensions& model;
  const Degrees& degrees;
  std::vector<Fault> faults = {};

  /// Requires that the degree divides `size`. `what` has a {} for that.
  void divides(Degree degree, Index size, const std::string& what, const std::string& cure = {});
  /// Requires that tp divides the KV heads or is a multiple of them.
  void divides_or_repeats_kv_heads();
  /// Requires that tp divides the widths of the dense and the shared MLP.
  void divides_mlp_widths();
};

/// How one framework stores a model. Its functions other than `check` may assume no faults.
struct Framework {
  std::string name;
  /// The product of each list must divide the GPU count; `expert_grid` only where there are
  /// experts.
  std::vector<Degree> grid;
  std::vector<Degree> expert_grid;
  /// Keys that it takes beside the degrees of its grids.
  std::vector<std::string> other_keys;
  /// Whether `layout` and `buffer` need only a weight's name and shape.
  bool takes_any_model = false;

  void (*check)(Rulebook& rules) = nullptr;
  /// The layers of each pipeline stage.
  std::vector<Index> (*split_layers)(Index layers, Index pp) = nullptr;
  /// A stage's mesh for all but routed experts, without placements. `ranks` are the whole side's.
  Mesh (*stage_mesh)(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) = nullptr;
  /// May depend on the weight's layer through `stage` only.
  LayoutPtr (*layout)(const Dimensions& model, const Degrees& degrees, const Mesh& stage,
                      const Weight& weight, LayoutPool& pool) = nullptr;
  /// The parameter's name on a rank whose stage begins at `first_layer`.
  std::string (*buffer)(const Dimensions& model, const Degrees& degrees, const Weight& weight,
                        Index first_layer) = nullptr;
};

const Framework& megatron();
const Framework& torchtitan();
const Framework& fsdp2();
const Framework& vllm();

/// "tp", "gpus"
std::string key_of(Degree degree);
/// The value in force, with `etp` following `tp` where it is not given.
Index value_of(const Degrees& degrees, Degree degree);

/// Layers as evenly as they go, the earlier stages taking the rest.
std::vector<Index> even_layers(Index layers, Index pp);
/// The `stage`-th run of `ranks`, as a mesh of this shape.
Mesh consecutive_mesh(Shape shape, const std::vector<Rank>& ranks, Index stage);

}  // namespace restitch::model
