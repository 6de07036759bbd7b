// Refuses illegal degrees. The choices that a message offers are found by trying them against the
// same rules.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "restitch/base/limits.hpp"
#include "restitch/model/deployment.hpp"

namespace restitch::model {
namespace {

/// Stops growing once it is more than any cluster has.
Index grid_size(const Degrees& degrees, const std::vector<Degree>& grid) {
  Index size = 1;
  for (const Degree degree : grid) {
    if (size <= limits::ranks) size *= value_of(degrees, degree);
  }
  return size;
}

std::vector<Degree> expert_grid_of(const Model& model, const Framework& framework) {
  return model.dimensions.experts > 0 ? framework.expert_grid : std::vector<Degree>{};
}

/// Every legal GPU count is a multiple of this.
Index gpu_unit(const Model& model, const Framework& framework, const Degrees& degrees) {
  const Index dense = grid_size(degrees, framework.grid);
  if (dense > limits::ranks) return dense;
  return std::lcm(dense, grid_size(degrees, expert_grid_of(model, framework)));
}

void check_grid_fits(Rulebook& rules, const std::vector<Degree>& grid) {
  const Degrees& degrees = rules.degrees;
  if (degrees.gpus % grid_size(degrees, grid) == 0) return;
  std::vector<std::string> factors;
  double product = 1;
  for (const Degree degree : grid) {
    factors.push_back(fmt::format("{} {}", key_of(degree), value_of(degrees, degree)));
    product *= static_cast<double>(value_of(degrees, degree));
  }
  const bool implied_etp = std::ranges::count(grid, &Degrees::etp) != 0 && degrees.etp == 0;
  rules.faults.push_back(
      {&Degrees::gpus,
       fmt::format("{} = {:.0f} must divide the {} GPUs{}", fmt::join(factors, " x "), product,
                   degrees.gpus, implied_etp ? " (etp is tp unless given)" : "")});
}

void check_given_stages(Rulebook& rules, const Framework& framework) {
  const std::vector<Index>& stages = rules.degrees.layers_per_stage;
  const Index layers = rules.model.layers;
  const Index sum = std::accumulate(stages.begin(), stages.end(), Index{0});
  if (stages.empty() || (std::ssize(stages) == rules.degrees.pp && sum == layers)) return;
  if (!rules.model.known()) {
    rules.faults.push_back({nullptr, "a list of tensors has no layers to split",
                            "no layers_per_stage, and `ranks` in each rule"});
    return;
  }
  rules.faults.push_back(
      {nullptr,
       fmt::format("layers_per_stage must give {} layers to pp {} stages, but gives {} to {}",
                   layers, rules.degrees.pp, sum, stages.size()),
       fmt::format(
           "layers_per_stage: [{}]",
           fmt::join(layers >= rules.degrees.pp ? framework.split_layers(layers, rules.degrees.pp)
                                                : even_layers(layers, rules.degrees.pp),
                     ", "))});
}

std::vector<Fault> degree_faults(const Model& model, const Framework& framework,
                                 const Degrees& degrees) {
  Rulebook rules{model.dimensions, degrees};
  if (model.dimensions.experts == 0 && (degrees.ep > 1 || degrees.expert_parallel)) {
    rules.faults.push_back(
        {nullptr,
         fmt::format("expert parallelism needs routed experts, and {} has 0{}", model.name,
                     model.dimensions.known() ? "" : " in a list of tensors"),
         degrees.ep > 1 ? "ep: 1" : "expert_parallel: false"});
  }
  if (model.dimensions.known()) framework.check(rules);
  check_given_stages(rules, framework);
  check_grid_fits(rules, framework.grid);
  check_grid_fits(rules, expert_grid_of(model, framework));
  return std::move(rules.faults);
}

/// Tries changes to the degrees of a side that is not legal.
class ChoiceFinder {
 public:
  ChoiceFinder(const Model& model, const Deployment& side)
      : model_(model), given_(side.degrees), trial_(side), faults_(faults_of(given_)) {}

  std::vector<std::string> for_fault(const Fault& fault) {
    std::vector<std::string> choices;
    if (!fault.cure.empty()) choices.push_back(fault.cure);
    if (fault.blames == nullptr) return choices;
    if (fault.blames == &Degrees::gpus) return for_gpu_count();
    add_neighbours(choices, fault.blames);
    add_whole_experts(choices);
    if (choices.empty()) {
      // Other faults stand in the way of every value; they get their own message next.
      ignores_other_faults_ = true;
      add_neighbours(choices, fault.blames);
    }
    return choices;
  }

  std::vector<std::string> for_split_block(const SplitBlock& split) {
    std::vector<std::string> choices;
    if (split.staged) choices.emplace_back("quantize: target");
    add_whole_experts(choices);
    const std::size_t others = choices.size();
    for (const Degree degree : {&Degrees::etp, &Degrees::tp, &Degrees::dp}) {
      if (given_.*degree > 1 && choices.size() == others) add_neighbours(choices, degree);
    }
    // What is left is FSDP, which shards over fewer GPUs once some of them are replicas.
    if (choices.size() == others && has_degree(&Degrees::dp_replicate)) {
      for (Index replicas = given_.dp_replicate + 1; replicas <= given_.gpus; ++replicas) {
        if (given_.gpus % replicas == 0 &&
            add_if_legal(choices, &Degrees::dp_replicate, replicas)) {
          break;
        }
      }
    }
    if (choices.empty()) choices.emplace_back("dtype: bfloat16");
    return choices;
  }

 private:
  [[nodiscard]] const Framework& framework() const { return *trial_.framework; }

  [[nodiscard]] bool has_degree(Degree degree) const {
    return std::ranges::count(framework().grid, degree) != 0 ||
           std::ranges::count(framework().expert_grid, degree) != 0;
  }

  [[nodiscard]] std::vector<Fault> faults_of(const Degrees& degrees) const {
    return degree_faults(model_, framework(), degrees);
  }

  /// Whether the change leaves no fault in `changed` and brings no new one.
  bool mends(const Degrees& degrees, Degree changed) {
    const std::vector<Fault> faults = faults_of(degrees);
    if (ignores_other_faults_) return std::ranges::count(faults, changed, &Fault::blames) == 0;
    if (!faults.empty()) {
      return std::ranges::all_of(faults, [&](const Fault& fault) {
        return fault.blames != changed &&
               std::ranges::count(faults_, fault.rule, &Fault::rule) != 0;
      });
    }
    trial_.degrees = degrees;
    trial_.ranks.resize(degrees.gpus);
    std::iota(trial_.ranks.begin(), trial_.ranks.end(), 0);
    // Only FP8 blocks can still be wrong, and they take the whole model to check.
    const bool has_blocks = std::ranges::any_of(trial_.precisions, [](const Precision& precision) {
      return precision.scales != Precision::Scales::none;
    });
    try {
      if (has_blocks) place_weights(model_, trial_);
    } catch (const InputError&) {
      return false;
    }
    return true;
  }

  /// Moves the GPU count to the nearest that fits, where the value needs that.
  bool add_if_legal(std::vector<std::string>& choices, Degree degree, Index value) {
    Degrees degrees = given_;
    degrees.*degree = value;
    const Index unit = gpu_unit(model_, framework(), degrees);
    const Index gpus = std::max(unit, (given_.gpus + unit / 2) / unit * unit);
    if (gpus <= limits::ranks) degrees.gpus = gpus;
    if (!mends(degrees, degree)) return false;
    choices.push_back(fmt::format(
        "{}: {}{}", key_of(degree), value,
        degrees.gpus == given_.gpus ? "" : fmt::format(" with gpus: {}", degrees.gpus)));
    return true;
  }

  /// The nearest legal value below, and the nearest up to about twice as much.
  void add_neighbours(std::vector<std::string>& choices, Degree degree) {
    const Index value = value_of(given_, degree);
    for (Index lower = value - 1; lower >= 1; --lower) {
      if (add_if_legal(choices, degree, lower)) break;
    }
    for (Index higher = value + 1; higher <= 2 * value + 2; ++higher) {
      if (add_if_legal(choices, degree, higher)) break;
    }
  }

  void add_whole_experts(std::vector<std::string>& choices) {
    if (given_.expert_parallel || model_.dimensions.experts == 0 ||
        std::ranges::count(framework().other_keys, "expert_parallel") == 0) {
      return;
    }
    Degrees degrees = given_;
    degrees.expert_parallel = true;
    if (faults_of(degrees).empty() && mends(degrees, nullptr)) {
      choices.emplace_back("expert_parallel: true");
    }
  }

  /// The nearest counts that fit the degrees, then the least cut in each degree that fits the
  /// count.
  std::vector<std::string> for_gpu_count() {
    std::vector<std::string> choices;
    const Index unit = gpu_unit(model_, framework(), given_);
    for (const Index gpus : {given_.gpus / unit * unit, (given_.gpus / unit + 1) * unit}) {
      if (gpus > 0 && gpus <= limits::ranks) choices.push_back(fmt::format("gpus: {}", gpus));
    }
    for (const Degree degree : {&Degrees::etp, &Degrees::ep, &Degrees::tp, &Degrees::cp,
                                &Degrees::pp, &Degrees::dp, &Degrees::dp_replicate}) {
      if (!has_degree(degree)) continue;
      Degrees degrees = given_;
      for (degrees.*degree = value_of(given_, degree) - 1; degrees.*degree >= 1;
           --(degrees.*degree)) {
        if (given_.gpus % (degrees.*degree) != 0 || !mends(degrees, &Degrees::gpus)) continue;
        choices.push_back(fmt::format("{}: {}", key_of(degree), degrees.*degree));
        break;
      }
    }
    if (choices.empty()) choices.push_back(fmt::format("degrees whose product is {}", given_.gpus));
    return choices;
  }

  const Model& model_;
  const Degrees& given_;
  Deployment trial_;
  std::vector<Fault> faults_;
  bool ignores_other_faults_ = false;
};

/// A trainer's `dp` and `dp_shard` follow from its GPU count. Where they are given, they must
/// agree.
void require_stated_data_parallelism(const Deployment& side) {
  const Degrees& d = side.degrees;
  const Index dp = d.gpus / (d.tp * d.cp * d.pp);
  for (const auto& [key, implied] :
       {std::pair("dp", dp), std::pair("dp_shard", dp / d.dp_replicate)}) {
    const Node* node = side.node->find(key);
    if (node == nullptr || std::ranges::count(side.framework->other_keys, key) == 0) continue;
    const Index stated = node->integer(-1, limits::ranks);
    if (stated == -1 || stated == implied) continue;
    node->fail(fmt::format(
        "in {}, the other degrees leave {} {} of the {} GPUs, not {}. Nearest legal: {}: {}{}",
        side.framework->name, key, implied, d.gpus, stated, key, implied,
        stated > 0 ? fmt::format(", or gpus: {}", d.gpus / implied * stated) : ""));
  }
}

[[noreturn]] void refuse_layout(const Deployment& side, Degree blamed, const std::string& rule,
                                const std::vector<std::string>& choices) {
  const Node* key = blamed != nullptr ? side.node->find(key_of(blamed)) : nullptr;
  (key != nullptr ? key : side.node)
      ->fail(fmt::format("in {}, {}. Nearest legal: {}", side.framework->name, rule,
                         fmt::join(choices, ", or ")));
}

}  // namespace

std::vector<Placed> place_legally(const Model& model, const Deployment& deployment) {
  const std::vector<Fault> faults = degree_faults(model, *deployment.framework, deployment.degrees);
  if (!faults.empty()) {
    const Fault& fault = faults.front();
    refuse_layout(deployment, fault.blames, fault.rule,
                  ChoiceFinder(model, deployment).for_fault(fault));
  }
  require_stated_data_parallelism(deployment);
  try {
    return place_weights(model, deployment);
  } catch (const SplitBlock& split) {
    refuse_layout(deployment, nullptr, split.what(),
                  ChoiceFinder(model, deployment).for_split_block(split));
  }
}

}  // namespace restitch::model
