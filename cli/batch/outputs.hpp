#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/batch/store.hpp"

namespace restitch::cli {

struct Merged {
  Index passed = 0;
  Index failed = 0;
  Index pending = 0;                  // of the shards that have not finished
  std::vector<std::string> failures;  // the first few, for people
};

/// Writes results.json, results.csv and report.html from every finished point, in the order of the
/// sources and holding one point at a time.
Merged write_outputs(const Sources& sources, const Store& store,
                     const std::filesystem::path& output);

}  // namespace restitch::cli
