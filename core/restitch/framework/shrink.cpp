// Shrinks a model one dimension at a time, in turn, so that it keeps its proportions. A step stands
// only if the section still reads and keeps every sort of tensor, so no rule of a framework or a
// format is repeated here.

#include "restitch/framework/shrink.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "restitch/base/limits.hpp"
#include "restitch/family/scope.hpp"
#include "restitch/framework/args.hpp"

namespace restitch::framework {
namespace {

/// Smaller versions of a section, the one to prefer first.
using ShrinkStep = std::function<std::vector<Node>(const Node&)>;

Index number_at(const Node& map, std::string_view dotted_key, Index absent) {
  const std::size_t dot = dotted_key.find('.');
  const Node* node = map.find(dotted_key.substr(0, dot));
  if (node == nullptr || node->kind == Node::Kind::null) return absent;
  return dot == std::string_view::npos ? node->integer(0)
                                       : number_at(*node, dotted_key.substr(dot + 1), absent);
}

Node with_model_key(Node section, const std::string& key, Index value) {
  section.set("model." + key, scalar_node(std::to_string(value)));
  return section;
}

/// Divides by a prime factor, since what a degree must divide keeps its other factors that way.
ShrinkStep dividing_step(const std::string& key) {
  return [key](const Node& section) {
    std::vector<Node> smaller;
    const Index size = number_at(section, "model." + key, 0);
    for (Index prime = 2, rest = size; rest > 1; ++prime) {
      if (rest % prime == 0) smaller.push_back(with_model_key(section, key, size / prime));
      while (rest % prime == 0) rest /= prime;
    }
    return smaller;
  };
}

/// About half the layers, with one dense first layer where there were any.
std::vector<Node> fewer_layers(const Node& section) {
  const Index layers = number_at(section, "model.num_hidden_layers", 0);
  const Index dense = std::min<Index>(number_at(section, "model.first_k_dense_replace", 0), 1);
  const auto stages_of = [&](const std::string& side) {
    return number_at(section, side + ".pp", 1) * number_at(section, side + ".vpp", 1);
  };
  const Index from = stages_of("source");
  const Index to = stages_of("target");
  const Index least = std::max({ceil_div(layers, 2), dense + 1, from, to});
  std::vector<Node> smaller;
  for (const Index multiple : {Index{1}, from, to, from * to}) {
    const Index count = ceil_div(least, multiple) * multiple;
    if (count >= layers) continue;
    Node& next = smaller.emplace_back(with_model_key(section, "num_hidden_layers", count));
    if (dense > 0) next = with_model_key(next, "first_k_dense_replace", dense);
    for (Node& side : next.children) {
      if (side.key != "source" && side.key != "target") continue;
      if (std::erase_if(side.children, [](const Node& entry) {
            return entry.key == "layers_per_stage" || entry.key.ends_with("_stage_layers");
          }) == 0) {
        continue;
      }
      Node stages{.kind = Node::Kind::list};
      for (const Index share : even_layers(count, side.key == "source" ? from : to)) {
        stages.children.push_back(scalar_node(std::to_string(share)));
      }
      side.set("layers_per_stage", std::move(stages));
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

/// Puts keys in the place of launch flags, so that the steps can change them.
void write_out_args(Node& section, const family::Checkpoint& checkpoint) {
  const Index layers = family::list_model(checkpoint).layers;
  for (Node& side : section.children) {
    if (side.key != "source" && side.key != "target") continue;
    const Node* args = side.find("args");
    if (args == nullptr || args->kind == Node::Kind::null) continue;
    const Launch launch = expand_args(side, read_framework(side.at("framework")), layers, false);
    side.set("args", scalar_node(launch.flags));
  }
}

/// Also writes out each size that would otherwise follow a default, or another size.
std::vector<ShrinkStep> shrink_steps(Node& section, const family::Checkpoint& checkpoint) {
  std::vector<ShrinkStep> steps;
  if (!checkpoint.family) {
    for (std::size_t dim = 0; dim < limits::tensor_dims; ++dim) {
      steps.push_back(listed_tensors_step(dim));
    }
    return steps;
  }
  std::vector<std::string> keys{"num_hidden_layers"};
  for (const Node& key : checkpoint.family->all("shrink")) keys.push_back(key.text());
  keys.emplace_back("hidden_size");
  const family::Scope scope(*checkpoint.family, checkpoint.config);
  for (const std::string& key : keys) {
    const Node* fallback = checkpoint.family->entry("keys", key);
    if (fallback == nullptr ||
        (fallback->kind == Node::Kind::null && scope.given(key) == nullptr)) {
      continue;
    }
    section = with_model_key(section, key, scope.number(scalar_node(key)));
    steps.push_back(key == keys.front() ? fewer_layers : dividing_step(key));
  }
  return steps;
}

/// The tensors' names without their numbers, and whether any is quantised.
std::set<std::string> sorts_of(const Workload& workload) {
  std::set<std::string> sorts{workload.quantizations.empty() ? "" : "quantised"};
  for (const Tensor& tensor : workload.tensors) {
    std::string name = tensor.name;
    std::erase_if(name, [](unsigned char c) { return std::isdigit(c) != 0; });
    sorts.insert(std::move(name));
  }
  return sorts;
}

}  // namespace

void shrink_model(Node& section, double factor, const std::function<Workload(Node&)>& read) {
  const Workload whole = read(section);
  if (factor >= 1) return;
  const std::set<std::string> sorts = sorts_of(whole);
  auto parameters = static_cast<double>(whole.model->parameters);
  const double goal = factor * parameters;
  const family::Checkpoint checkpoint = family::read_checkpoint(section, {});
  write_out_args(section, checkpoint);

  // Takes the first version that is legal and nearer to the goal, as a ratio.
  const auto take_nearer = [&](std::vector<Node> versions) {
    for (Node& version : versions) {
      try {
        const Workload workload = read(version);
        const auto size = static_cast<double>(workload.model->parameters);
        if (std::abs(std::log(size / goal)) >= std::abs(std::log(parameters / goal)) ||
            sorts_of(workload) != sorts) {
          continue;
        }
        parameters = size;
      } catch (const InputError&) {
        continue;
      }
      section = std::move(version);
      return true;
    }
    return false;
  };
  std::vector<ShrinkStep> steps = shrink_steps(section, checkpoint);
  while (!steps.empty() && parameters > goal) {
    std::erase_if(steps, [&](const ShrinkStep& step) {
      return parameters <= goal || !take_nearer(step(section));
    });
  }

  // Nearly every weight grows with `hidden_size`, and few rules bind it.
  const auto hidden = static_cast<double>(number_at(section, "model.hidden_size", 0));
  std::vector<Node> tuned;
  for (const Index multiple : {8, 128}) {
    const Index size = std::llround(hidden * goal / parameters / static_cast<double>(multiple));
    tuned.push_back(with_model_key(section, "hidden_size", std::max<Index>(size, 1) * multiple));
  }
  if (hidden > 0) take_nearer(std::move(tuned));
}

}  // namespace restitch::framework
