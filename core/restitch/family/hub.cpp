// Models by name: the built-in table of sizes, and the Hugging Face cache.

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/family/config.hpp"
#include "restitch/family/model.hpp"

namespace restitch::family {
namespace {

const Node& size_table() {
  static const Node table = parse_document(size_files().front().text, "sizes.yaml");
  return table;
}

const Node* size_named(std::string_view name) {
  const std::span<const Node> sizes = size_table().at("models").items();
  const auto found = std::ranges::find(
      sizes, to_lower(name), [](const Node& size) { return to_lower(size.at("name").text()); });
  return found != sizes.end() ? &*found : nullptr;
}

/// The hub's name without the endings that tell only how a model was trained.
const Node* size_on_hub(std::string name) {
  if (name.starts_with("meta-") || name.starts_with("nvidia-")) name.erase(0, name.find('-') + 1);
  const std::span<const Node> endings = size_table().at("endings").items();
  while (size_named(name) == nullptr) {
    const auto ending = std::ranges::find_if(
        endings, [&](const Node& word) { return name.ends_with("-" + to_lower(word.text())); });
    if (ending == endings.end()) return nullptr;
    name.resize(name.size() - ending->text().size() - 1);
  }
  return size_named(name);
}

std::filesystem::path hub_cache() {
  for (const auto& [variable, below] :
       {std::pair("HF_HUB_CACHE", ""), std::pair("HUGGINGFACE_HUB_CACHE", ""),
        std::pair("HF_HOME", "hub"), std::pair("XDG_CACHE_HOME", "huggingface/hub"),
        std::pair("HOME", ".cache/huggingface/hub")}) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') return std::filesystem::path(value) / below;
  }
  return {};
}

}  // namespace

std::vector<std::string> builtin_names() {
  std::vector<std::string> names;
  for (const Node& size : size_table().at("models").items()) {
    names.push_back(size.at("name").text());
  }
  return names;
}

std::optional<Node> builtin_config(const std::string& name) {
  const std::size_t slash = name.find('/');
  const bool on_hub = slash != std::string::npos;
  std::string stem = to_lower(name.substr(slash + 1));
  const bool fp8 = stem.ends_with("-fp8");
  if (fp8) stem.resize(stem.size() - 4);
  const Node* size = size_on_hub(stem);
  if (size == nullptr) return std::nullopt;
  if (on_hub && to_lower(size->at("by").text()) != to_lower(name.substr(0, slash))) {
    return std::nullopt;
  }
  const Node* published = size->find(fp8 ? "fp8" : "published");
  if (fp8 && published == nullptr) return std::nullopt;

  Node config = *size;
  if (published != nullptr && (on_hub || fp8)) {
    for (const Node& entry : published->children) config.set(entry.key, entry);
  }
  for (const char* key : {"by", "published", "fp8"}) config.erase(key);
  if (size_named(name) == nullptr) config.set("name", scalar_node(name));
  return config;
}

std::optional<std::filesystem::path> cached_folder(const std::string& name) {
  if (std::ranges::count(name, '/') != 1 || hub_cache().empty()) return std::nullopt;
  const std::filesystem::path model = hub_cache() / ("models--" + replaced(name, "/", "--"));
  std::error_code failure;
  std::vector<std::filesystem::path> snapshots;
  if (std::filesystem::is_regular_file(model / "refs/main", failure)) {
    snapshots.push_back(model / "snapshots" / trim(read_text(model / "refs/main")));
  } else {
    for (const auto& entry : std::filesystem::directory_iterator(model / "snapshots", failure)) {
      snapshots.push_back(entry.path());
    }
  }
  std::erase_if(snapshots, [&](const std::filesystem::path& snapshot) {
    return !std::filesystem::exists(snapshot / "config.json", failure);
  });
  if (snapshots.size() > 1) {
    throw InputError(fmt::format("{} has {} snapshots and no main one; give the path of one",
                                 model.string(), snapshots.size()));
  }
  return snapshots.empty() ? std::nullopt : std::optional(snapshots.front());
}

}  // namespace restitch::family
