// Refuses illegal degrees. The choices that a message offers are found by trying them against the
// same rules.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "restitch/base/limits.hpp"
#include "restitch/framework/deployment.hpp"
#include "restitch/framework/faults.hpp"

namespace restitch::framework {
namespace {

/// Collects changes that make a side legal.
class Choices {
 public:
  explicit Choices(const Deployment& side)
      : side_(side), framework_(*side.framework), given_(side.degrees), faults_(faults(given_)) {}

  std::vector<std::string> for_fault(const Fault& fault) && {
    if (!fault.cure.empty()) found_.push_back(fault.cure);
    if (fault.blames == &Degrees::gpus) {
      add_gpu_counts();
    } else if (fault.blames != nullptr) {
      add_neighbours(fault.blames);
      add_whole_experts();
      add_whole_parts();
      // Where other faults stand in the way of every value, they get their own message next.
      ignores_other_faults_ = found_.empty();
      if (ignores_other_faults_) add_neighbours(fault.blames);
    }
    return std::move(found_);
  }

  std::vector<std::string> for_split_block() && {
    add_whole_experts();
    add_whole_parts();
    const std::size_t others = found_.size();
    for (const Degree degree : {&Degrees::etp, &Degrees::tp, &Degrees::dp}) {
      if (given_.*degree > 1 && found_.size() == others) add_neighbours(degree);
    }
    // What is left is FSDP, which shards over fewer GPUs once some of them are replicas.
    for (Index replicas = given_.dp_replicate + 1;
         framework_.takes("dp_replicate") && found_.size() == others && replicas <= given_.gpus;
         ++replicas) {
      if (given_.gpus % replicas == 0) add_if_legal(&Degrees::dp_replicate, replicas);
    }
    if (found_.empty()) found_.emplace_back("dtype: bfloat16");
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::vector<Fault> faults(const Degrees& degrees) const {
    return faults_of(side_.model, framework_, degrees);
  }

  /// Whether the change leaves no fault in `changed` and brings no new one.
  [[nodiscard]] bool mends(const Degrees& degrees, Degree changed) const {
    const std::vector<Fault> left = faults(degrees);
    if (ignores_other_faults_) return std::ranges::count(left, changed, &Fault::blames) == 0;
    if (!left.empty() || side_.formats.empty()) {
      return std::ranges::all_of(left, [&](const Fault& fault) {
        return changed != nullptr && fault.blames != changed &&
               std::ranges::count(faults_, fault.rule, &Fault::rule) != 0;
      });
    }
    // Only blocks can still be split, and they take the whole model to check.
    std::vector<Rank> ranks(degrees.gpus);
    std::iota(ranks.begin(), ranks.end(), 0);
    try {
      place(side_, degrees, ranks);
    } catch (const InputError&) {
      return false;
    }
    return true;
  }

  /// Moves the GPU count to the nearest that fits, where the value needs that.
  bool add_if_legal(Degree degree, Index value) {
    Degrees degrees = given_;
    degrees.*degree = value;
    const Index unit = gpu_unit(side_.model, framework_, degrees);
    const Index gpus = std::max(unit, (given_.gpus + unit / 2) / unit * unit);
    if (gpus <= limits::ranks) degrees.gpus = gpus;
    if (!mends(degrees, degree)) return false;
    found_.push_back(fmt::format(
        "{}: {}{}", key_of(degree), value,
        degrees.gpus == given_.gpus ? "" : fmt::format(" with gpus: {}", degrees.gpus)));
    return true;
  }

  /// The nearest legal value below, and the nearest up to about twice as much.
  void add_neighbours(Degree degree) {
    const Index value = value_of(given_, degree);
    for (Index lower = value - 1; lower >= 1; --lower) {
      if (add_if_legal(degree, lower)) break;
    }
    for (Index higher = value + 1; higher <= 2 * value + 2; ++higher) {
      if (add_if_legal(degree, higher)) break;
    }
  }

  void add_whole_experts() {
    if (given_.expert_parallel || side_.model.experts == 0 ||
        !framework_.takes("expert_parallel")) {
      return;
    }
    Degrees degrees = given_;
    degrees.expert_parallel = true;
    if (mends(degrees, nullptr)) found_.emplace_back("expert_parallel: true");
  }

  void add_whole_parts() {
    if (!framework_.takes("uncut") || !given_.uncut.empty()) return;
    Degrees degrees = given_;
    degrees.uncut.insert(Role::vision);
    const bool has_tower = std::ranges::any_of(
        side_.model.kinds, [](const Kind& kind) { return kind.members[0].role == Role::vision; });
    if (has_tower && mends(degrees, nullptr)) found_.emplace_back("uncut: [vision]");
  }

  /// The nearest counts that fit the degrees, then the least cut in each degree that fits the
  /// count.
  void add_gpu_counts() {
    const Index unit = gpu_unit(side_.model, framework_, given_);
    for (const Index gpus : {given_.gpus / unit * unit, (given_.gpus / unit + 1) * unit}) {
      if (gpus > 0 && gpus <= limits::ranks) found_.push_back(fmt::format("gpus: {}", gpus));
    }
    for (const Degree degree : {&Degrees::etp, &Degrees::ep, &Degrees::tp, &Degrees::cp,
                                &Degrees::pp, &Degrees::dp, &Degrees::dp_replicate}) {
      if (!framework_.takes(key_of(degree))) continue;
      Degrees degrees = given_;
      for (Index value = value_of(given_, degree) - 1; value >= 1; --value) {
        degrees.*degree = value;
        if (given_.gpus % value != 0 || !mends(degrees, &Degrees::gpus)) continue;
        found_.push_back(fmt::format("{}: {}", key_of(degree), value));
        break;
      }
    }
    if (found_.empty()) found_.push_back(fmt::format("degrees whose product is {}", given_.gpus));
  }

  const Deployment& side_;
  const Framework& framework_;
  const Degrees& given_;
  std::vector<Fault> faults_;
  std::vector<std::string> found_;
  bool ignores_other_faults_ = false;
};

std::string with_choices(const Deployment& side, const std::string& rule,
                         const std::vector<std::string>& choices) {
  return fmt::format("in {}, {}. Nearest legal: {}", side.framework->name, rule,
                     fmt::join(choices, ", or "));
}

/// A trainer's `dp` and `dp_shard` follow from its GPU count. Where they are given, they must
/// agree.
void require_stated_data_parallelism(const Deployment& side) {
  const Degrees& d = side.degrees;
  const Index dp = d.gpus / (d.tp * d.cp * d.pp);
  for (const auto& [key, implied] :
       {std::pair("dp", dp), std::pair("dp_shard", dp / d.dp_replicate)}) {
    const Node* node = side.node.find(key);
    if (node == nullptr || side.framework->is_engine()) continue;
    const Index stated = node->integer(-1, limits::ranks);
    if (stated == -1 || stated == implied) continue;
    std::vector<std::string> choices{fmt::format("{}: {}", key, implied)};
    if (stated > 0) choices.push_back(fmt::format("gpus: {}", d.gpus / implied * stated));
    node->fail(with_choices(side,
                            fmt::format("the other degrees leave {} {} of the {} GPUs, not {}", key,
                                        implied, d.gpus, stated),
                            choices));
  }
}

}  // namespace

void require_legal_degrees(const Deployment& deployment) {
  const std::vector<Fault> faults =
      faults_of(deployment.model, *deployment.framework, deployment.degrees);
  if (faults.empty()) return require_stated_data_parallelism(deployment);
  const Fault& fault = faults.front();
  const Node* key = fault.blames != nullptr ? deployment.node.find(key_of(fault.blames)) : nullptr;
  (key != nullptr ? *key : deployment.node)
      .fail(with_choices(deployment, fault.rule, Choices(deployment).for_fault(fault)));
}

std::string explain_split(const Deployment& deployment, const std::string& split) {
  return with_choices(deployment, split, Choices(deployment).for_split_block());
}

}  // namespace restitch::framework
