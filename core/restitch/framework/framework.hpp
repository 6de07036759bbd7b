#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "restitch/family/model.hpp"
#include "restitch/tensor/placement.hpp"

// A family says what a model's parameters are and along which dim each is cut. A framework says
// which share of a parameter each rank gets.
namespace restitch::framework {

using family::Form;
using family::Kind;
using family::Model;
using family::Role;

/// How one side is launched.
struct Degrees {
  Index gpus = 0;
  Index tp = 1;
  Index cp = 1;
  Index pp = 1;
  Index vpp = 1;
  Index ep = 1;
  Index etp = 0;  // 0: as tp
  Index dp = 1;   // of one engine; a trainer's follows from `gpus`
  Index dp_replicate = 1;
  Index dp_attention = 1;
  Index vocabulary_multiple = 128;  // for each of Megatron's TP ranks

  bool expert_parallel = false;
  bool round_robin = false;
  bool packed_experts = false;
  bool dp_lm_head = false;
  std::set<Role> uncut;

  std::vector<Index> layers_per_stage;  // empty: the framework's own split
  std::optional<Index> first_stage_layers;
  std::optional<Index> last_stage_layers;

  [[nodiscard]] Index stage_gpus() const { return gpus / pp; }
};

using Degree = Index Degrees::*;

/// "tp", "gpus"
std::string key_of(Degree degree);
/// The value in force, with `etp` following `tp` where it is not given.
Index value_of(const Degrees& degrees, Degree degree);

/// A rule that the degrees break.
struct Fault {
  Degree blames = nullptr;  // null where only `cure` can help
  std::string rule;         // with its numbers
  std::string cure = {};    // a legal choice, other than another value for the degree
};

/// The ranks over which tensor parallelism cuts a parameter.
struct Cut {
  Index parts = 1;
  std::string words = {};  // "tp 4"
  Degree degree = &Degrees::tp;
  Degree second = nullptr;        // to blame where `degree` alone would do
  Index vocabulary_multiple = 1;  // that a padded dim is rounded up to
};

struct Part {
  Index parts = 1;
  Index index = 0;

  auto operator<=>(const Part&) const = default;
};

/// The experts first, first + step, ...
struct Experts {
  Index first = 0;
  Index count = 0;
  Index step = 1;

  /// Where among these the expert is, if it is.
  [[nodiscard]] std::optional<Index> place_of(Index expert) const;
  auto operator<=>(const Experts&) const = default;
};

/// What one rank has of a parameter.
struct Share {
  Index index = 0;  // among the parts of the Cut
  Experts experts = {};
  Part rows = {};  // FSDP, which cuts the first dim of what is left of each matrix
  Part flat = {};  // ZeRO, which cuts the flattened parameter

  auto operator<=>(const Share&) const = default;
};

struct Framework {
  std::string name;
  std::string entry;               // of a family's `frameworks`, `checked` and `read`
  std::vector<std::string> views;  // the keys of a family's items that it goes by
  /// The product of each list must divide the GPU count; `expert_grid` only where there are
  /// experts.
  std::vector<Degree> grid;
  std::vector<Degree> expert_grid = {};
  std::vector<std::string> other_keys = {};  // that it takes beside the degrees of its grids
  /// Tensor parallelism cuts as torch.chunk does: unevenly if it must, and with no head twice.
  bool chunks = false;

  Cut (*cut)(const Degrees& degrees, const Form& form) = nullptr;
  /// Adds the faults that are the framework's own. The functions below may assume that there are
  /// none.
  void (*check)(const Model& model, const Degrees& degrees, std::vector<Fault>& faults) = nullptr;
  std::vector<Index> (*split_layers)(Index layers, Index stages) = nullptr;
  /// A stage's mesh, without placements. `ranks` are the whole side's.
  Mesh (*stage_mesh)(const Degrees& degrees, const std::vector<Rank>& ranks, Index stage) = nullptr;
  /// Of the rank at this position of a stage's mesh.
  Share (*share)(const Degrees& degrees, const Form& form, Index position) = nullptr;
  /// Of a parameter that is one plain tensor, where it is a DTensor on the stage's mesh.
  std::vector<Placement> (*placements)(const Degrees& degrees, const Form& form) = nullptr;

  [[nodiscard]] bool is_engine() const { return entry == "vllm" || entry == "sglang"; }
  /// It shards transformers' own model, and so needs only a tensor's name and shape.
  [[nodiscard]] bool wraps_transformers() const { return entry == "transformers"; }
  [[nodiscard]] bool takes(const std::string& key) const;
};

const Framework& megatron();
const Framework& torchtitan();
const Framework& fsdp2();
const Framework& zero3();
const Framework& vllm();
const Framework& sglang();
std::vector<std::string> framework_names();
const Framework& read_framework(const Node& name);

// What frameworks have in common.

/// One degree's cut, or none for a parameter that is not cut.
Cut cut_by(Degree degree, const Degrees& degrees, const Form& form);
/// Requires that the degree divides `size`. `what` has a {} for that.
void require_divisor(std::vector<Fault>& faults, const Degrees& degrees, Degree degree, Index size,
                     const std::string& what, const std::string& cure = {});
/// Layers as evenly as they go, the earlier stages taking the rest.
std::vector<Index> even_layers(Index layers, Index stages);
/// The `stage`-th run of `ranks`, as a mesh of this shape.
Mesh consecutive_mesh(Shape shape, const std::vector<Rank>& ranks, Index stage);
/// Experts in blocks over `ep`. FSDP then deals out a block, or cuts each expert's rows where it
/// has more ranks than there are experts to deal.
Share fsdp_over_experts(Index experts, Part ep, Part fsdp);

}  // namespace restitch::framework
