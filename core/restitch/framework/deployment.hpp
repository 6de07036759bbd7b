#pragma once

#include <optional>
#include <string>
#include <vector>

#include "restitch/family/format.hpp"
#include "restitch/framework/framework.hpp"
#include "restitch/layout/side.hpp"

// One side of a weight sync: from its keys, over its legality, to what each rank holds.
namespace restitch::framework {

/// An entry of `rules`.
struct Rule {
  Node node;
  std::optional<DType> dtype;
  std::optional<std::vector<Placement>> placements;
  Shape mesh;                 // empty: the framework's
  std::vector<Rank> ranks;    // empty: those of the weight's pipeline stage
  std::vector<bool> matched;  // by weight
};

/// How a side keeps the numbers of one weight.
struct Precision {
  DType dtype = DType::bfloat16;  // unless it has a format
  int format = -1;

  bool operator==(const Precision&) const = default;
};

struct Deployment {
  Node node;  // the side's keys, with those that its `args` stand for
  const Framework* framework = nullptr;
  Model model;
  Degrees degrees;
  std::vector<Rank> ranks;
  std::vector<Rule> rules;
  std::optional<DType> launch_dtype;
  std::string launch_quantization;
  std::vector<std::string> notes;

  std::vector<family::Format> formats;
  std::vector<Precision> precisions;  // by weight

  /// The first rule that gives the weight placements. Null where the framework places it.
  [[nodiscard]] const Rule* placing_rule(std::size_t weight) const;
  /// Its index in `formats`, to which it is added if it is new.
  int format_index(const family::Format& format);
};

/// The keys of a side that say how it is launched.
std::vector<std::string> launch_keys();

/// All but the precisions. `section` is the whole `weight_sync`. Throws InputError; whether the
/// degrees are legal is left to `place_legally`.
Deployment read_deployment(const Node& section, Side side, const family::Checkpoint& checkpoint,
                           std::vector<Rank> ranks);

/// Sets the precisions, from the scenario's dtypes and rules. With `as_config`, a weight has the
/// format that `scheme` gives it; otherwise `scheme` only says what an FP8 dtype means.
void choose_precisions(Deployment& deployment, const Node& section, const Node& config,
                       const family::Scheme& scheme, bool as_config);

/// The degrees must have no faults. Throws SplitBlock, or InputError for a rule.
SideLayout place(const Deployment& deployment, const Degrees& degrees,
                 const std::vector<Rank>& ranks);

/// For illegal degrees, throws an InputError that names the rule, the numbers and the nearest
/// legal choice.
void require_legal_degrees(const Deployment& deployment);
/// The same sort of message, without its place, for what `place` has thrown.
std::string explain_split(const Deployment& deployment, const std::string& split);

/// What a report should say of this side: what was assumed, and what was never checked.
std::vector<std::string> notes_on(const Deployment& deployment,
                                  const family::Checkpoint& checkpoint, const Node& section);

/// Which names a shell pattern, or any of a list of them, matches. Throws InputError for a pattern
/// that matches none.
std::vector<bool> matched_names(const Node& patterns, const std::vector<const std::string*>& names);

}  // namespace restitch::framework
