#include "cli/batch/sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/input.hpp"
#include "restitch/base/text.hpp"
#include "restitch/saved/saved.hpp"

namespace restitch::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> candidates_in(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (fs::recursive_directory_iterator entry(folder); entry != end(entry); ++entry) {
      const std::string name = entry->path().filename().string();
      const std::string extension = to_lower(entry->path().extension().string());
      // A model's folder holds its vocabulary, which is too large to read for nothing.
      if (name.starts_with('.') || name == "tokenizer.json" || name == "vocab.json") {
        entry.disable_recursion_pending();
      } else if (!entry->is_directory() &&
                 (extension == ".yaml" || extension == ".yml" || extension == ".json")) {
        files.push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(
        fmt::format("{}: cannot list it: {}", folder.string(), error.code().message()));
  }
  std::ranges::sort(files);
  return files;
}

/// Whether this is plainly something else than a scenario: a cluster file, or a model's config. A
/// scenario with a misspelt key is not, so that it fails instead of going unnoticed.
bool is_other_document(const Node& document) {
  if (document.kind != Node::Kind::map) return document.kind == Node::Kind::list;
  const auto known_only = [&](const Node& node) {
    return node.key == "version" || node.key == "cluster";
  };
  if (std::ranges::all_of(document.children, known_only)) return true;
  return std::ranges::none_of(document.children, [](const Node& node) {
    const auto is_job_key = [](const Node& inner) {
      return inner.key == "source" || inner.key == "op";
    };
    return node.key == "cluster" || node.key == "redistribute" || node.key == "collective" ||
           node.key == "weight_sync" || node.key == "sweep" ||
           std::ranges::any_of(node.children, is_job_key);
  });
}

/// Nothing for a file that was only found in a folder, and is no scenario.
std::optional<Source> read_source(const fs::path& file, bool named,
                                  const std::vector<std::string>& settings) {
  try {
    const std::string text = input_text(file.string());
    if (is_saved(text)) {
      if (!named) return std::nullopt;
      throw InputError(
          fmt::format("{}: a batch takes scenarios; use `run` on a saved plan", file.string()));
    }
    Node document = parse_document(text, file.string());
    if (!named && is_other_document(document)) return std::nullopt;
    for (const std::string& setting : settings) apply_setting(document, setting);
    return Source{file, Sweep(std::move(document))};
  } catch (const InputError& error) {
    return Source{.file = file, .error = error.what()};
  }
}

}  // namespace

std::vector<std::string> Source::swept_keys() const {
  std::vector<std::string> keys;
  for (const Node& value : (sweep ? sweep->values(0) : Node{}).children) keys.push_back(value.key);
  return keys;
}

Index Sources::points() const {
  Index sum = 0;
  for (const Source& source : all) sum += source.points();
  return sum;
}

Sources find_sources(const std::vector<std::string>& paths,
                     const std::vector<std::string>& settings) {
  Sources sources;
  std::set<fs::path> seen;
  std::error_code error;
  for (const std::string& path : paths) {
    const bool named = !fs::is_directory(path, error);
    if (!fs::exists(path, error) && path != "-") input_text(path);  // an example, or it throws
    for (const fs::path& file : named ? std::vector<fs::path>{path} : candidates_in(path)) {
      if (!seen.insert(fs::absolute(file).lexically_normal()).second) continue;
      if (std::optional<Source> source = read_source(file, named, settings)) {
        sources.all.push_back(std::move(*source));
      } else {
        sources.passed_over.push_back(file.string());
      }
    }
  }
  if (sources.all.empty()) {
    throw InputError(fmt::format("{}: there is no scenario here (.yaml, .yml or .json)",
                                 fmt::join(paths, ", ")));
  }
  return sources;
}

}  // namespace restitch::cli
