#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "restitch/scenario/sweep.hpp"
#include "restitch/tensor/geometry.hpp"

namespace restitch::cli {

/// One scenario file of a batch. A file that cannot be read counts as one point, which fails.
struct Source {
  std::filesystem::path file;
  std::optional<Sweep> sweep;
  std::string error;             // why there is no sweep
  std::filesystem::path origin;  // see `origin_of`

  [[nodiscard]] Index points() const { return sweep ? sweep->size() : 1; }
  [[nodiscard]] std::vector<std::string> swept_keys() const;
};

struct Sources {
  std::vector<Source> all;
  std::vector<std::string> passed_over;        // files in the folders that are no scenarios
  std::vector<std::filesystem::path> folders;  // those that were searched, canonical
  std::vector<std::string> settings;

  [[nodiscard]] Index points() const;
};

/// What tells a source from others, in any working directory: its file's absolute path. An example
/// is known by its name and a pipe by its `text`, each under a path that no file can have.
std::filesystem::path origin_of(const std::filesystem::path& file, const std::string& text = {});

/// Reads files and built-in examples in the order given, and folders by name, each file once.
/// Throws InputError for a path that does not exist, or where there is no scenario at all.
Sources find_sources(const std::vector<std::string>& paths,
                     const std::vector<std::string>& settings);

}  // namespace restitch::cli
