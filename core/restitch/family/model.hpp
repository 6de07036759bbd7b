#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "restitch/family/config.hpp"
#include "restitch/tensor/dtype.hpp"
#include "restitch/tensor/geometry.hpp"

// A model is its checkpoint's tensors, and the parameters that one framework makes of them. Which
// rank holds what of a parameter is the matter of framework/.
namespace restitch::family {

/// The part of a model that a tensor belongs to. A framework may cut each over other ranks.
enum class Role : std::uint8_t { other, embedding, head, attention, mlp, shared_experts, vision };

/// How a parameter orders the rows of each head. With `pairs`, its rows 2i and 2i + 1 are row i of
/// each half of the checkpoint's head. `halves` is the inverse.
enum class Rotary : std::uint8_t { none, pairs, halves };

/// A stretch of a tensor's cut dim that is cut by itself.
struct Segment {
  Index size = 0;
  Index heads = 0;  // that a cut must keep whole; 0 where there are none
  bool kv = false;  // ranks may share a head

  auto operator<=>(const Segment&) const = default;
};

/// How a tensor is cut and stored, whatever its name and layer.
struct Form {
  Shape shape;  // [out, in] for a matrix; without the dim of a stack of experts
  std::optional<int> cut;
  /// Where they add up to less than the dim, the pattern repeats, and the parameter gathers each
  /// segment's repeats. A tensor that is not cut has one, along dim 0.
  std::vector<Segment> segments;
  Role role = Role::other;

  Index experts = 0;        // of routed experts
  bool stacked = false;     // the checkpoint has all experts in one tensor
  bool transposed = false;  // the checkpoint has [in, out]

  std::optional<DType> dtype;  // its own, whatever the scenario's
  bool matrix = false;         // of a linear layer
  bool quantized = false;      // by any format that does not except it
  bool trained = true;         // false for a buffer, which FSDP leaves whole

  Index interleave = 0;  // the parameter has this many groups, each with a part of every segment
  Rotary rotary = Rotary::none;
  Index copies = 1;              // in the parameter
  bool padded = false;           // as the framework pads a vocabulary
  bool held = true;              // false where the framework does not load it
  bool first_rank_only = false;  // of those that cut its layer; the others hold zeros
  bool apart = false;            // cut as in its parameter, but stored in a buffer of its own

  [[nodiscard]] int axis() const { return cut.value_or(0); }
  auto operator<=>(const Form&) const = default;
};

/// What equal parameters have in common: the forms of their members, in the order stored.
struct Kind {
  std::vector<Form> members;
  std::string example;  // a tensor's name, for messages
};

/// Parameter::layer outside the layers.
inline constexpr int first_stage = -1;
inline constexpr int last_stage = -2;

struct Parameter {
  /// May hold {local_layer}, and {expert} or {local_expert} where each expert has a buffer.
  std::string name;
  int kind = 0;
  int layer = first_stage;
  bool on_every_stage = false;
};

/// A tensor of the checkpoint.
struct Weight {
  std::string name;
  Shape shape;
  int parameter = 0;
  int member = 0;
  int expert = -1;  // where each expert has tensors of its own
};

struct Model {
  std::string name;
  bool listed = false;  // a list of tensors, which has no family to say how they are cut
  Index layers = 0;
  Index experts = 0;
  Index mtp_layers = 0;  // that the config has, whether or not they are listed
  DType dtype = DType::bfloat16;

  std::vector<Weight> weights;
  std::vector<Parameter> parameters;
  std::vector<Kind> kinds;
  /// The parameter that a head tied to the embedding would be. No weight belongs to it.
  std::optional<int> tied_head;

  [[nodiscard]] const Form& form_of(const Weight& weight) const {
    return kinds[parameters[weight.parameter].kind].members[weight.member];
  }
  [[nodiscard]] Index elements() const;
};

/// LoRA adapters, which take the place of the weights.
struct Adapters {
  Index rank = 0;
  const Node* modules = nullptr;  // a name or a list of them, or "all-linear"
};

struct ListOptions {
  /// The keys of a family file that give the parameters, the one to prefer first, and the entry of
  /// its `frameworks` that applies. With none, each tensor is its own parameter.
  std::vector<std::string> views;
  std::string framework;
  bool mtp = false;
  std::optional<Adapters> adapters;
};

/// The weights come in the same order for every framework. Throws InputError.
Model list_model(const Checkpoint& checkpoint, const ListOptions& options = {});

/// `text` with the first `from` in it, if any, replaced.
std::string replaced(std::string text, std::string_view from, std::string_view to);

}  // namespace restitch::family
