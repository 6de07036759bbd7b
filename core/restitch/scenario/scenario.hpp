#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "restitch/cluster/cluster.hpp"
#include "restitch/scenario/node.hpp"
#include "restitch/tensor/workload.hpp"

namespace restitch {

struct Options {
  std::string strategy = "auto";
  std::optional<Index> extra_memory;
  Index bucket = Index{256} << 20;
  bool broadcast_all_nics = false;  // gather-broadcast: the root's node-mates send too

  bool operator==(const Options&) const = default;
};

/// Bounds on one numeric key of the report.
struct Expectation {
  std::string key;
  std::optional<double> min;
  std::optional<double> max;

  bool operator==(const Expectation&) const = default;
};

struct Scenario {
  std::string name;
  Cluster cluster;
  Workload workload;
  Options options;
  std::vector<Expectation> expectations;
  /// The scenario with its preset and every file that it names written out, so that it reads back
  /// the same anywhere and in any release.
  Node document;
};

/// Reads one point: a document with no `sweep`. `origin` is the file that it came from, which gives
/// the default name and the folder for relative paths. Throws InputError.
Scenario read_scenario(Node document, const std::filesystem::path& origin);

/// Loads a file, applies each "dotted.key=value", and reads the result.
Scenario load_scenario(const std::filesystem::path& path,
                       const std::vector<std::string>& settings = {});

}  // namespace restitch
