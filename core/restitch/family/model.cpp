// Walks a family's blocks from `model` down, and lists the tensors and parameters that it meets.

#include "restitch/family/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "restitch/base/limits.hpp"
#include "restitch/document/values.hpp"
#include "restitch/family/entry.hpp"

namespace restitch::family {
namespace {

std::string dotted(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : outer + "." + inner;
}

/// The name of a module's weight or bias: `word` replaces a *, or else follows a dot. A name that
/// starts with = is complete.
std::string with_word(const std::string& module, const std::string& word) {
  if (module.starts_with('=')) return module.substr(1) + (word == "bias" ? "_bias" : "");
  return module.find('*') != std::string::npos ? replaced(module, "*", word) : dotted(module, word);
}

/// What tensors must have in common to share a parameter.
auto fusion_key(Form form) {
  if (!form.shape.empty()) form.shape[form.axis()] = 0;
  return std::tuple(form.shape, form.cut, form.role, form.experts, form.stacked, form.transposed,
                    form.trained, form.interleave, form.first_rank_only);
}

Shape checkpoint_shape(const Form& form) {
  Shape shape = form.shape;
  if (form.transposed) std::swap(shape[0], shape[1]);
  if (form.stacked) shape.insert(shape.begin(), form.experts);
  return shape;
}

class Lister {
 public:
  Lister(const Family& family, const Node& config, const ListOptions& options, Model& model)
      : family_(family), config_(config), options_(options), model_(model) {
    if (const Node* framework = family.entry("frameworks", options.framework)) {
      rules_ = framework->find("rules");
      renames_ = framework->find("rename");
    }
  }

  void list() {
    const Scope scope = Scope(family_, config_).with("mtp", Index{options_.mtp});
    const auto value = [&](const char* name) {
      const Node* node = family_.entry("values", name);
      return node != nullptr ? scope.number(*node) : 0;
    };
    for (const Node& check : family_.all("checks")) add_item(check, scope, {}, 0);
    model_.layers = value("layers");
    model_.mtp_layers = value("mtp_layers");
    tied_ = value("tied") != 0;
    Node root = scalar_node("model");
    root.file = family_.document.file;
    add_block(root, scope, {}, 0);
    require_every_module_adapted();

    std::map<std::vector<Form>, int> kinds;
    for (std::size_t p = 0; p < contents_.size(); ++p) {
      const auto [entry, fresh] = kinds.try_emplace(contents_[p].members, kinds.size());
      if (fresh) model_.kinds.push_back(std::move(contents_[p]));
      model_.parameters[p].kind = entry->second;
    }
  }

 private:
  void count(Index steps) {
    steps_ += steps;
    if (steps_ > limits::tensors) {
      config_.fail(fmt::format("the model has more than {} tensors", limits::tensors));
    }
  }

  void add_block(const Node& name, const Scope& scope, const Place& place, int depth) {
    const Node* block = family_.entry("blocks", name.text());
    if (block == nullptr) name.fail(fmt::format("the family has no block '{}'", name.text()));
    if (depth > limits::nesting) name.fail("this block contains itself");
    count(1);
    for (const Node& item : block->items()) add_item(item, scope, place, depth + 1);
  }

  void add_item(const Node& item, const Scope& scope, const Place& place, int depth) {
    if (const Node* condition = item.find("if"); condition != nullptr && !scope.holds(*condition)) {
      return;
    }
    const Entry entry(item, options_.views);
    if (entry.sort() == "that") {
      if (scope.holds(item.at("that"))) return;
      const Node* key = item.find("key");
      const Node* blamed = key != nullptr ? scope.given(key->text()) : nullptr;
      (blamed != nullptr ? *blamed : config_).fail(scope.fill(item.at("else")));
    }
    if (entry.sort() != "block") return add_module(entry, scope, place);
    const Node* variable = item.find("each");
    if (variable == nullptr) return enter(entry, scope, place, depth);
    const Index times = scope.number(item.at("count"));
    for (Index index = 0; index < times; ++index) {
      Place inner = place;
      if (variable->text() == "layer") {
        if (index >= model_.layers) item.at("count").fail("this is more than the value `layers`");
        inner.layer = static_cast<int>(index);
      }
      enter(entry, scope.with(variable->text(), index), inner, depth);
    }
  }

  void enter(const Entry& entry, const Scope& outer, const Place& around, int depth) {
    Scope scope = outer;
    if (const Node* bindings = entry.item().find("with")) {
      if (bindings->kind != Node::Kind::map) bindings->fail("expected {name: expression, ...}");
      for (const Node& binding : bindings->children) {
        scope = scope.with(binding.key, outer.evaluate(binding));
      }
    }
    Place place = around.under(entry, scope);
    const Node* as = entry.item().find("as");
    const std::string name = as != nullptr ? scope.fill(*as) : "";
    place.name = dotted(around.name, name);
    place.parameter = dotted(around.parameter,
                             entry.parameter() != nullptr ? scope.fill(*entry.parameter()) : name);
    const auto first = std::ssize(model_.weights);
    add_block(entry.item().at("block"), scope, place, depth);
    if (entry.item().find("experts") == nullptr) return;

    if (around.experts > 0 || (model_.experts > 0 && model_.experts != place.experts)) {
      entry.item().fail("a model has one number of routed experts, and no experts within experts");
    }
    model_.experts = place.experts;
    if (place.name.find("{expert}") == std::string::npos) return;
    const std::vector<Weight> one(model_.weights.begin() + first, model_.weights.end());
    model_.weights.resize(first);
    count(place.experts * std::ssize(one));
    for (int expert = 0; expert < place.experts; ++expert) {
      for (Weight weight : one) {
        weight.name = replaced(std::move(weight.name), "{expert}", std::to_string(expert));
        weight.expert = expert;
        model_.weights.push_back(std::move(weight));
      }
    }
  }

  void add_module(const Entry& entry, const Scope& scope, const Place& around) {
    const std::string name = scope.fill(entry.item().at(entry.sort()));
    const std::string parameter =
        entry.parameter() != nullptr ? scope.fill(*entry.parameter()) : name;
    const Node* biased = entry.item().find("bias");
    for (const bool bias : {false, true}) {
      if (bias && (biased == nullptr || !scope.holds(*biased))) continue;
      const std::string word = entry.sort() == "tensor" ? "" : (bias ? "bias" : "weight");
      const std::string full_name = dotted(around.name, with_word(name, word));
      const Entry ruled = entry.ruled(rules_, full_name);
      Place place = around.under(ruled, scope);
      place.name = full_name;
      place.parameter = renamed(dotted(around.parameter, with_word(parameter, word)));
      if (!place.layer) {
        entry.item().fail(fmt::format("{} is in no layer, so it needs a `stage`", full_name));
      }
      if (!names_.insert(full_name).second) {
        entry.item().fail(fmt::format("two tensors are named {}", full_name));
      }
      const Form form = read_form(ruled, scope, place, bias);
      if (options_.adapters) {
        add_adapters(entry, place, form);
      } else if (tied_ && form.role == Role::head && !bias) {
        add_tied_head(entry, place, form);
      } else {
        add_tensor(entry, place, form, true);
      }
    }
  }

  [[nodiscard]] std::string renamed(std::string name) const {
    if (renames_ == nullptr) return name;
    for (const Node& pair : renames_->items()) {
      if (pair.items().size() != 2) pair.fail("give [old, new]");
      name = replaced(std::move(name), pair.items()[0].text(), pair.items()[1].text());
    }
    return name;
  }

  /// Returns its parameter. A tensor that is not `listed` only takes its room there.
  int add_tensor(const Entry& entry, const Place& place, const Form& form, bool listed) {
    count(1);
    const auto [found, fresh] =
        parameters_.try_emplace({place.parameter, *place.layer}, model_.parameters.size());
    if (fresh) {
      model_.parameters.push_back({place.parameter, 0, *place.layer, place.on_every_stage});
      contents_.push_back({.example = replaced(place.name, "{expert}", "0")});
    }
    Kind& kind = contents_[found->second];
    if (!fresh && (form.shape.empty() || form.padded || kind.members[0].padded ||
                   fusion_key(form) != fusion_key(kind.members[0]))) {
      entry.item().fail(fmt::format(
          "{} and {} cannot share the parameter {}: they must differ only in the dim that is cut",
          kind.example, place.name, place.parameter));
    }
    if (listed) {
      model_.weights.push_back({place.name, checkpoint_shape(form), found->second,
                                static_cast<int>(kind.members.size())});
    }
    kind.members.push_back(form);
    return found->second;
  }

  void add_tied_head(const Entry& entry, const Place& place, const Form& form) {
    if (std::ranges::none_of(contents_, [&](const Kind& kind) {
          return kind.members[0].role == Role::embedding && kind.members[0].shape == form.shape;
        })) {
      entry.item().fail("a tied head needs an embedding of its shape before it");
    }
    model_.tied_head = add_tensor(entry, place, form, false);
  }

  [[nodiscard]] std::span<const Node> adapted_modules() const {
    const Node* modules = options_.adapters->modules;
    return modules->kind == Node::Kind::list ? modules->items() : std::span(modules, 1);
  }

  /// lora_B is cut where the weight's rows are, and lora_A where its columns are.
  void add_adapters(const Entry& entry, Place place, const Form& form) {
    if (!form.matrix) return;
    const std::string module = replaced(place.name + "$", ".weight$", "$");
    bool adapted = false;
    for (const Node& name : adapted_modules()) {
      const bool matches = name.text() == "all-linear"
                               ? form.quantized
                               : ("." + module).ends_with("." + name.text() + "$");
      if (matches) adapted_.insert(&name);
      adapted = adapted || matches;
    }
    const std::string parameter = place.parameter;
    for (const int kept : {1, 0}) {
      Form adapter = form;
      adapter.shape[1 - kept] = options_.adapters->rank;
      adapter.apart = true;
      adapter.quantized = adapter.matrix = adapter.transposed = adapter.padded = false;
      adapter.rotary = Rotary::none;
      adapter.dtype.reset();
      if (form.cut != kept) {
        adapter.cut.reset();
        adapter.segments = {{.size = adapter.shape[0]}};
        adapter.interleave = 0;
        adapter.copies = 1;
      }
      place.name = replaced(module, "$", kept == 1 ? ".lora_A.weight" : ".lora_B.weight");
      place.parameter = adapter.interleave > 0 ? parameter : place.name;
      if (adapted || adapter.interleave > 0) add_tensor(entry, place, adapter, adapted);
    }
  }

  void require_every_module_adapted() const {
    if (!options_.adapters) return;
    for (const Node& name : adapted_modules()) {
      if (adapted_.contains(&name)) continue;
      name.fail(fmt::format("{} has no linear layer named '{}'", model_.name, name.text()));
    }
  }

  const Family& family_;
  const Node& config_;
  const ListOptions& options_;
  Model& model_;
  const Node* rules_ = nullptr;
  const Node* renames_ = nullptr;
  bool tied_ = false;

  Index steps_ = 0;
  std::set<std::string> names_;
  std::map<std::pair<std::string, int>, int> parameters_;  // by name and layer
  std::vector<Kind> contents_;                             // by parameter
  std::set<const Node*> adapted_;
};

void list_tensors(const Node& list, Model& model) {
  if (list.items().empty() || std::ssize(list.items()) > limits::tensors) {
    list.fail(fmt::format("a model needs from 1 to {} tensors", limits::tensors));
  }
  model.listed = true;
  std::set<std::string_view> names;
  std::map<Form, int> kinds;
  for (const Node& item : list.items()) {
    item.allow_keys({"name", "shape", "dtype"});
    const std::string& name = item.at("name").text();
    if (!names.insert(name).second) list.fail(fmt::format("two tensors are named {}", name));
    Form form{.shape = read_shape(item.at("shape"), 0), .dtype = read_dtype(item.at("dtype"))};
    form.segments = {{.size = form.shape.empty() ? 1 : form.shape[0]}};
    form.matrix = form.shape.size() == 2;
    const auto [kind, fresh] = kinds.try_emplace(form, kinds.size());
    if (fresh) model.kinds.push_back({{form}, name});
    model.weights.push_back({name, form.shape, static_cast<int>(model.parameters.size())});
    model.parameters.push_back({name, kind->second});
  }
}

void require_bounded_model(const Model& model, const Node& config) {
  // Sizes are counted at the widest dtype, since a side may choose any.
  const Index limit = limits::total_bytes / size_of(DType::float64);
  double sum = 0;
  for (const Weight& weight : model.weights) {
    double elements = 1;
    for (const Index size : weight.shape) elements *= static_cast<double>(std::max<Index>(size, 1));
    sum += elements;
  }
  if (sum > static_cast<double>(limit)) {
    config.fail(fmt::format("the model has {:.3g} parameters; the limit is {}", sum, limit));
  }
  if (model.weights.empty()) config.fail("the family gives this model no tensors");
}

}  // namespace

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  const std::size_t at = text.find(from);
  if (at != std::string::npos) text.replace(at, from.size(), to);
  return text;
}

Index Model::elements() const {
  Index sum = 0;
  for (const Weight& weight : weights) sum += volume(weight.shape);
  return sum;
}

Model list_model(const Checkpoint& checkpoint, const ListOptions& options) {
  const Node& config = checkpoint.config;
  const Node* name = config.find("name");
  Model model{.name = name != nullptr ? name->text() : "model"};
  if (checkpoint.family) {
    for (const char* key : {"torch_dtype", "dtype"}) {
      const Node* dtype = config.find(key);
      if (dtype != nullptr && dtype->kind != Node::Kind::null) model.dtype = read_dtype(*dtype);
    }
    Lister(*checkpoint.family, config, options, model).list();
  } else if (options.adapters) {
    options.adapters->modules->fail("a list of tensors does not say which are linear layers");
  } else {
    list_tensors(config.at("tensors"), model);
  }
  require_bounded_model(model, config);
  return model;
}

}  // namespace restitch::family
