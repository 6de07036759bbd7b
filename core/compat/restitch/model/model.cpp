#include "restitch/model/model.hpp"

#include <fmt/format.h>

#include <set>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::model {
namespace {

/// The stem of a file, or the folder's name where the stem says nothing.
std::string model_name_of(const std::filesystem::path& given) {
  std::filesystem::path path = std::filesystem::absolute(given).lexically_normal();
  if (std::filesystem::is_directory(path)) path /= "config.json";
  const std::string stem = path.stem().string();
  const bool generic = stem == "config" || stem == "model" || stem == "model.safetensors.index";
  return generic ? path.parent_path().filename().string() : stem;
}

Node load_model(const Node& reference, const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / reference.text();
  std::error_code failure;
  const bool is_folder = std::filesystem::is_directory(path, failure);
  const std::filesystem::path config = is_folder ? path / "config.json" : path;
  if (!std::filesystem::exists(config, failure)) {
    if (std::optional<Node> builtin = builtin_model(reference.text())) return *std::move(builtin);
    if (!is_folder) {
      reference.fail(fmt::format("'{}' is neither a built-in model nor a file ({}); {}",
                                 reference.text(), path.string(),
                                 suggest(reference.text(), builtin_names())));
    }
  }
  return reference.blame([&] {
    Node model{.kind = Node::Kind::map, .file = reference.file, .line = reference.line};
    if (!std::filesystem::exists(config, failure) || path.extension() == ".safetensors" ||
        path.string().ends_with(".index.json")) {
      model.set("tensors", read_safetensors(path));
    } else {
      model = read_config(config);
    }
    model.set("name", scalar_node(model_name_of(path)));
    return model;
  });
}

std::vector<Weight> read_listed_weights(const Node& list) {
  if (list.items().empty() || std::ssize(list.items()) > limits::tensors) {
    list.fail(fmt::format("a model needs from 1 to {} tensors", limits::tensors));
  }
  std::vector<Weight> weights;
  std::set<std::string_view> names;
  for (const Node& item : list.items()) {
    item.allow_keys({"name", "shape", "dtype"});
    const std::string& name = item.at("name").text();
    if (!names.insert(name).second) list.fail(fmt::format("two tensors are named {}", name));
    weights.push_back({.name = name,
                       .shape = read_shape(item.at("shape"), 0),
                       .dtype = read_dtype(item.at("dtype"))});
  }
  return weights;
}

void require_bounded_model(const Model& model, const Node& node) {
  // Sizes are counted at the widest dtype, since a side may choose any.
  const Index limit = limits::total_bytes / size_of(DType::float64);
  double parameters = 0;
  for (const Weight& weight : model.weights) {
    double elements = 1;
    for (const Index size : weight.shape) elements *= static_cast<double>(std::max<Index>(size, 1));
    parameters += elements;
  }
  if (parameters > static_cast<double>(limit)) {
    node.fail(fmt::format("the model has {:.3g} parameters; the limit is {}", parameters, limit));
  }
}

}  // namespace

Index Model::parameters() const {
  Index sum = 0;
  for (const Weight& weight : weights) sum += volume(weight.shape);
  return sum;
}

Node inline_model(const Node& model, const std::filesystem::path& folder) {
  if (model.kind != Node::Kind::map) return load_model(model, folder);
  const Node* base = model.find("from");
  if (base == nullptr) return model;
  Node merged = load_model(*base, folder);
  for (const Node& change : model.children) {
    if (change.key == "from") continue;
    merged.erase(change.key);
    merged.children.push_back(change);
  }
  return merged;
}

Model read_model(const Node& node) {
  Model model;
  if (const Node* tensors = node.find("tensors")) {
    node.allow_keys({"name", "tensors"});
    model.weights = read_listed_weights(*tensors);
  } else {
    std::vector<std::string> keys = config_keys();
    keys.insert(keys.end(), {"name", "from", "tensors"});
    node.allow_keys(keys);
    model.dimensions = read_dimensions(node);
    model.weights = node.blame([&] { return list_weights(model.dimensions); });
  }
  const Node* name = node.find("name");
  model.name = name != nullptr ? name->text() : "model";
  require_bounded_model(model, node);
  return model;
}

}  // namespace restitch::model
