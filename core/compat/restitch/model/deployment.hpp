#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "restitch/model/framework.hpp"
#include "restitch/tensor/workload.hpp"

// One side of a weight sync: from its keys, over its legality, to what each rank holds.
namespace restitch::model {

/// An entry of `rules`.
struct PatternRule {
  const Node* node = nullptr;
  std::optional<DType> dtype;
  std::optional<std::vector<Placement>> placements;
  Shape mesh;               // empty: the framework's
  std::vector<Rank> ranks;  // empty: those of the weight's pipeline stage
};

/// How a side keeps the numbers of one weight.
struct Precision {
  enum class Scales : std::uint8_t {
    none,
    stored,  // FP8 in blocks, with the scales in a buffer that mirrors the weight's
    staged,  // quantised on the way out, with the scales in a buffer of their own
  };

  DType stored = DType::bfloat16;
  DType held = DType::bfloat16;  // differs in a staging copy
  Scales scales = Scales::none;

  bool operator==(const Precision&) const = default;
};

struct Deployment {
  const Node* node = nullptr;
  const Framework* framework = nullptr;
  Degrees degrees;
  std::vector<Rank> ranks;
  std::vector<PatternRule> rules;
  // By weight.
  std::vector<int> placing_rule;  // -1: the framework places it
  std::vector<Precision> precisions;
};

/// `section` is the whole `weight_sync`. Ranks that are not given start at `first_rank`. Throws
/// InputError; whether the degrees are legal is left to `place_legally`.
Deployment read_deployment(const Node& section, Side side, const Model& model, Rank first_rank,
                           int gpus);

struct Placed {
  Holding weight;
  Holding scales;  // with no layout where there are none
  int stage = 0;
};

/// What `place_weights` throws for an FP8 block that ranks or fused weights would share.
struct SplitBlock : InputError {
  SplitBlock(const std::string& message, bool is_staged) : InputError(message), staged(is_staged) {}
  bool staged;
};

/// By weight. The degrees must have no faults.
std::vector<Placed> place_weights(const Model& model, const Deployment& deployment);

/// As `place_weights`, but for illegal degrees throws an InputError that names the rule, the
/// numbers and the nearest legal choice.
std::vector<Placed> place_legally(const Model& model, const Deployment& deployment);

/// The same boxes on the same ranks, packed into a buffer that no other tensor shares.
LayoutPtr unfused_layout(const Layout& layout);

/// The layout of the scales, one for each `block` x `block` elements, in buffers named as the
/// weight's plus "_scale_inv". Throws SplitBlock.
LayoutPtr scale_layout(const Weight& weight, const Layout& layout, Index block, bool staged);

}  // namespace restitch::model
