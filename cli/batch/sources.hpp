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
  std::string error;  // why there is no sweep

  [[nodiscard]] Index points() const { return sweep ? sweep->size() : 1; }
  [[nodiscard]] std::vector<std::string> swept_keys() const;
};

struct Sources {
  std::vector<Source> all;
  std::vector<std::string> passed_over;  // files in the folders that are no scenarios

  [[nodiscard]] Index points() const;
};

/// Reads files and built-in examples in the order given, and folders by name, each file once.
/// Throws InputError for a path that does not exist, or where there is no scenario at all.
Sources find_sources(const std::vector<std::string>& paths,
                     const std::vector<std::string>& settings);

}  // namespace restitch::cli
