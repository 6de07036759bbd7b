// Shrinks a model one dimension at a time, in turn, so that it keeps its proportions. A step stands
// only if the section still reads, so no rule of a framework is repeated here.

#include "restitch/model/shrink.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "restitch/base/limits.hpp"
#include "restitch/model/framework.hpp"
#include "restitch/model/weight_sync.hpp"

namespace restitch {
namespace {

/// Smaller versions of a section, the one to prefer first.
using ShrinkStep = std::function<std::vector<Node>(const Node&)>;

Index model_size_key(const Node& section, const std::string& key) {
  const Node* node = section.at("model").find(key);
  return node != nullptr && node->kind == Node::Kind::scalar ? node->integer(0) : 0;
}

Node with_model_key(Node section, const std::string& key, Index value) {
  section.set("model." + key, scalar_node(std::to_string(value)));
  return section;
}

/// Divides by a prime factor, since what a degree must divide keeps its other factors that way.
ShrinkStep dividing_step(const std::string& key) {
  return [key](const Node& section) {
    std::vector<Node> smaller;
    const Index size = model_size_key(section, key);
    Index rest = size;
    for (Index prime = 2; rest > 1; ++prime) {
      if (rest % prime == 0) smaller.push_back(with_model_key(section, key, size / prime));
      while (rest % prime == 0) rest /= prime;
    }
    return smaller;
  };
}

/// About half the layers, with one dense first layer where there were any.
std::vector<Node> fewer_layers(const Node& section) {
  const Index layers = model_size_key(section, "num_hidden_layers");
  const Index dense = std::min<Index>(model_size_key(section, "first_k_dense_replace"), 1);
  const auto pp_of = [&](const char* side) {
    const Node* pp = section.at(side).find("pp");
    return pp != nullptr ? pp->integer(1) : 1;
  };
  const Index widest = std::max(pp_of("source"), pp_of("target"));
  const Index least = std::max({ceil_div(layers, 2), dense + 1, widest});
  std::vector<Node> smaller;
  for (const Index multiple :
       {Index{1}, pp_of("source"), pp_of("target"), pp_of("source") * pp_of("target")}) {
    const Index count = ceil_div(least, multiple) * multiple;
    if (count >= layers) continue;
    Node& next = smaller.emplace_back(with_model_key(section, "num_hidden_layers", count));
    if (dense > 0) next = with_model_key(next, "first_k_dense_replace", dense);
    for (const std::string side : {"source", "target"}) {
      if (section.at(side).find("layers_per_stage") == nullptr) continue;
      Node stages{.kind = Node::Kind::list};
      for (const Index share : model::even_layers(count, pp_of(side.c_str()))) {
        stages.children.push_back(scalar_node(std::to_string(share)));
      }
      next.set(side + ".layers_per_stage", std::move(stages));
    }
  }
  return smaller;
}

/// Halves one dim of every tensor in a list.
ShrinkStep listed_tensors_step(std::size_t dim) {
  return [dim](const Node& section) {
    Node tensors = section.at("model").at("tensors");
    for (Node& tensor : tensors.children) {
      Node shape = tensor.at("shape");
      if (dim >= shape.children.size()) continue;
      shape.children[dim].scalar = std::to_string(ceil_div(shape.children[dim].integer(0), 2));
      tensor.set("shape", std::move(shape));
    }
    std::vector<Node> smaller{section};
    smaller.front().set("model.tensors", std::move(tensors));
    return smaller;
  };
}

std::vector<ShrinkStep> shrink_steps(const Node& section) {
  std::vector<ShrinkStep> steps;
  if (section.at("model").find("tensors") != nullptr) {
    for (std::size_t dim = 0; dim < limits::tensor_dims; ++dim) {
      steps.push_back(listed_tensors_step(dim));
    }
    return steps;
  }
  steps.emplace_back(fewer_layers);
  for (const char* key :
       {"vocab_size", "n_routed_experts", "num_experts", "num_local_experts", "intermediate_size",
        "moe_intermediate_size", "head_dim", "q_lora_rank", "kv_lora_rank", "qk_nope_head_dim",
        "qk_rope_head_dim", "v_head_dim", "hidden_size"}) {
    steps.push_back(dividing_step(key));
  }
  return steps;
}

/// None where the section is not legal.
std::optional<double> parameters_if_legal(Node& section) {
  try {
    return static_cast<double>(read_weight_sync(section, {}, limits::ranks).model->parameters);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

void shrink_model(Node& weight_sync, double factor) {
  auto parameters =
      static_cast<double>(read_weight_sync(weight_sync, {}, limits::ranks).model->parameters);
  const double goal = factor * parameters;
  if (factor >= 1) return;
  const bool listed = weight_sync.at("model").find("tensors") != nullptr;
  if (!listed) {
    // A head's size would otherwise follow `hidden_size`.
    const model::Dimensions given = model::read_dimensions(weight_sync.at("model"));
    if (!given.latent()) weight_sync = with_model_key(weight_sync, "head_dim", given.head_dim);
  }

  // Takes the first version that is legal and nearer to the goal, as a ratio.
  const auto take_nearer = [&](std::vector<Node> versions) {
    for (Node& version : versions) {
      const std::optional<double> size = parameters_if_legal(version);
      if (!size || std::abs(std::log(*size / goal)) >= std::abs(std::log(parameters / goal)))
        continue;
      weight_sync = std::move(version);
      parameters = *size;
      return true;
    }
    return false;
  };
  std::vector<ShrinkStep> steps = shrink_steps(weight_sync);
  while (!steps.empty() && parameters > goal) {
    std::vector<ShrinkStep> useful;
    for (ShrinkStep& step : steps) {
      if (parameters > goal && take_nearer(step(weight_sync))) useful.push_back(std::move(step));
    }
    steps = std::move(useful);
  }
  if (listed) return;

  // Nearly every weight grows with `hidden_size`, and few rules bind it.
  const double hidden =
      static_cast<double>(model_size_key(weight_sync, "hidden_size")) * goal / parameters;
  std::vector<Node> tuned;
  for (const Index multiple : {8, 128}) {
    const Index size = std::llround(hidden / static_cast<double>(multiple)) * multiple;
    tuned.push_back(with_model_key(weight_sync, "hidden_size", std::max(size, multiple)));
  }
  take_nearer(std::move(tuned));
}

}  // namespace restitch
