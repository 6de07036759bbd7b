#include "cli/batch/sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "cli/input.hpp"
#include "restitch/base/text.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/scenario/examples.hpp"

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

/// An earlier batch's results are left unread, since a file that is read may not be replaced.
bool holds_results(const fs::path& file) {
  std::string head(64, '\0');
  if (std::error_code error; fs::is_regular_file(file, error))
    std::ifstream(file).read(head.data(), std::ssize(head));
  return is_saved(head) && head.find("restitch-results") != std::string::npos;
}

/// Nothing for a file that was only found in a folder, and is no scenario.
std::optional<Source> read_source(const fs::path& file, bool named,
                                  const std::vector<std::string>& settings) {
  if (!named && holds_results(file)) return std::nullopt;
  std::string text;
  try {
    text = input_text(file.string());
    if (is_saved(text)) {
      if (!named) return std::nullopt;
      throw InputError(
          fmt::format("{}: a batch takes scenarios; use `run` on a saved plan", file.string()));
    }
    Node document = parse_document(text, file.string());
    if (!named && is_other_document(document)) return std::nullopt;
    for (const std::string& setting : settings) apply_setting(document, setting);
    return Source{
        .file = file, .sweep = Sweep(std::move(document)), .origin = origin_of(file, text)};
  } catch (const InputError& error) {
    return Source{.file = file, .error = error.what(), .origin = origin_of(file, text)};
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

fs::path origin_of(const fs::path& file, const std::string& text) {
  std::error_code error;
  const std::string name = to_lower(file.string());
  if (file == "-" || fs::is_other(file, error))
    return fmt::format("/dev/null/text/{}", std::hash<std::string>{}(text));
  if (!fs::is_regular_file(file, error) &&
      std::ranges::find(examples(), name, &Example::name) != examples().end()) {
    return "/dev/null/example/" + name;
  }
  return fs::weakly_canonical(fs::absolute(file, error).parent_path(), error) / file.filename();
}

Sources find_sources(const std::vector<std::string>& paths,
                     const std::vector<std::string>& settings) {
  Sources sources{.settings = settings};
  std::set<fs::path> seen;
  std::error_code error;
  for (const std::string& path : paths) {
    const bool named = !fs::is_directory(path, error);
    if (!fs::exists(path, error) && path != "-") input_text(path);  // an example, or it throws
    if (!named) sources.folders.push_back(fs::canonical(path, error));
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
