#include "restitch/family/config.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>

#include "restitch/base/text.hpp"

namespace restitch::family {
namespace {

/// Read whatever the family.
constexpr std::array general_keys{
    "name",         "model_type",        "architectures",       "torch_dtype",       "dtype",
    "expert_dtype", "weight_block_size", "quantization_config", "compression_config"};

/// Keys of published configs that change no weight. Written inline, any other unknown key is taken
/// for a mistake. In a file, or in a whole config that was pasted, it is passed over.
constexpr std::array idle_keys{
    "*rope*",     "*_token_id", "*_eps",     "*dropout", "*window*",
    "*_act",      "*_group",    "*_per_tok", "*topk*",   "max_position_embeddings",
    "model_type", "dtype"};

/// The stem of a file, or the folder's name where the stem says nothing.
std::string name_of_path(const std::filesystem::path& given) {
  std::filesystem::path path = std::filesystem::absolute(given).lexically_normal();
  if (std::filesystem::is_directory(path)) path /= "config.json";
  const std::string stem = path.stem().string();
  const bool generic = stem == "config" || stem == "model" || stem == "model.safetensors.index";
  return generic ? path.parent_path().filename().string() : stem;
}

void put(Node& map, const Node& entry) {
  map.erase(entry.key);
  map.children.push_back(entry);
}

/// A multimodal config keeps the language model's keys in `text_config`.
Node flattened(Node config) {
  const Node* nested = config.find("text_config");
  if (nested == nullptr) return config;
  const Node text = *nested;
  config.erase("text_config");
  for (const Node& entry : text.children) {
    const Node* outer = config.find(entry.key);
    const bool general = std::ranges::count(general_keys, entry.key) != 0;
    if (outer == nullptr || outer->kind == Node::Kind::null ||
        (!general && entry.key != "tie_word_embeddings")) {
      put(config, entry);
    }
  }
  return config;
}

Node load_config(const Node& reference, const std::filesystem::path& folder) {
  const std::string& name = reference.text();
  std::filesystem::path path = folder / name;
  std::error_code failure;
  const auto config_of = [&] {
    return std::filesystem::is_directory(path, failure) ? path / "config.json" : path;
  };
  std::optional<std::filesystem::path> cached;
  if (!std::filesystem::exists(config_of(), failure)) {
    cached = cached_folder(name);
    if (cached) {
      path = *cached;
    } else if (std::optional<Node> builtin = builtin_config(name)) {
      return flattened(*std::move(builtin));
    } else if (!std::filesystem::is_directory(path, failure)) {
      reference.fail(fmt::format(
          "'{}' is neither a built-in model nor a file ({}), nor in the Hugging Face cache; {}",
          name, path.string(), suggest(name.substr(name.rfind('/') + 1), builtin_names())));
    }
  }
  return reference.blame([&] {
    Node config{.kind = Node::Kind::map, .file = reference.file, .line = reference.line};
    if (!std::filesystem::exists(config_of(), failure) || path.extension() == ".safetensors" ||
        path.string().ends_with(".index.json")) {
      config.set("tensors", read_safetensors(path));
    } else {
      config = flattened(read_config_file(config_of()));
      config.erase("tensors");
    }
    config.set("name", scalar_node(cached ? name : name_of_path(path)));
    return config;
  });
}

/// Whether the family reads the dotted key, or a key inside it.
bool reads_key(const Family& family, const std::string& key) {
  return std::ranges::count(general_keys, key) != 0 ||
         std::ranges::any_of(family.all("keys"), [&](const Node& known) {
           return known.key == key || known.key.starts_with(key + ".");
         });
}

bool has_inner_keys(const Family& family, const Node& entry) {
  return entry.kind == Node::Kind::map &&
         std::ranges::any_of(family.all("keys"), [&](const Node& known) {
           return known.key.starts_with(entry.key + ".");
         });
}

void refuse_unknown_keys(const Node& map, const std::string& prefix, const Family& family) {
  for (const Node& entry : map.children) {
    const std::string key = prefix + entry.key;
    if (prefix.empty() && has_inner_keys(family, entry))
      refuse_unknown_keys(entry, key + ".", family);
    const auto idle = [&](const char* pattern) {
      return fnmatch(pattern, entry.key.c_str(), 0) == 0;
    };
    if (key == "from" || reads_key(family, key) || std::ranges::any_of(idle_keys, idle) ||
        std::ranges::any_of(builtin_families(),
                            [&](const Family* other) { return reads_key(*other, key); })) {
      continue;
    }
    std::vector<std::string> known;
    if (prefix.empty()) known.assign(general_keys.begin(), general_keys.end());
    for (const Node& own : family.all("keys")) {
      if (own.key.starts_with(prefix)) known.push_back(own.key.substr(prefix.size()));
    }
    Node{.kind = Node::Kind::map, .children = {entry}}.allow_keys(known);
  }
}

void keep_read_keys(Node& config, const Family& family) {
  std::erase_if(config.children, [&](const Node& entry) { return !reads_key(family, entry.key); });
  for (Node& entry : config.children) {
    if (!has_inner_keys(family, entry)) continue;
    std::erase_if(entry.children, [&](const Node& inner) {
      return !reads_key(family, entry.key + "." + inner.key);
    });
  }
}

Family read_own_family(Node& section, const Node& config, const std::filesystem::path& folder) {
  const Node& given = section.at("family");
  Node file = given.kind == Node::Kind::map
                  ? given
                  : given.blame([&] { return load_document(folder / given.text()); });
  Family family = read_family(file);
  const Node* type = config.find("model_type");
  if (type != nullptr && !family.all("model_types").empty() &&
      !family.lists("model_types", type->text())) {
    given.fail(fmt::format("this family is for {}, but the model is {}; add that to `model_types`",
                           family.name, type->text()));
  }
  section.set("family", std::move(file));
  return family;
}

}  // namespace

Checkpoint read_checkpoint(Node& section, const std::filesystem::path& folder) {
  const Node& model = section.at("model");
  const Node written = model.kind == Node::Kind::map ? flattened(model) : Node{};
  const Node* base = model.kind == Node::Kind::map ? written.find("from") : &model;
  Checkpoint checkpoint{.config = base != nullptr ? load_config(*base, folder) : written};
  Node& config = checkpoint.config;
  for (Node change : written.children) {
    if (base == nullptr || change.key == "from") continue;
    if (const Node* old = config.find(change.key);
        old != nullptr && change.key == "vision_config" && change.kind == Node::Kind::map) {
      for (const Node& kept : old->children) {
        if (change.find(kept.key) == nullptr) change.children.push_back(kept);
      }
    }
    put(config, change);
  }

  if (config.find("tensors") != nullptr) {
    config.allow_keys({"name", "tensors"});
    if (const Node* family = section.find("family")) {
      family->fail("a family reads a config, but the model is a list of tensors");
    }
  } else {
    checkpoint.family = section.find("family") != nullptr ? read_own_family(section, config, folder)
                                                          : builtin_family(config);
    const bool pasted = base == nullptr && written.find("model_type") != nullptr &&
                        written.find("architectures") != nullptr;
    if (!pasted) refuse_unknown_keys(written, "", *checkpoint.family);
    keep_read_keys(config, *checkpoint.family);
  }
  section.set("model", config);
  // Messages about an inline model name its place in the scenario.
  if (base == nullptr) config = section.at("model");
  return checkpoint;
}

std::vector<std::string> config_keys() {
  std::set<std::string> keys(general_keys.begin(), general_keys.end());
  for (const Family* family : builtin_families()) {
    for (const Node& key : family->all("keys")) keys.insert(key.key.substr(0, key.key.find('.')));
  }
  return {keys.begin(), keys.end()};
}

}  // namespace restitch::family
