#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "restitch/cluster/cluster.hpp"
#include "restitch/document/node.hpp"
#include "restitch/problem/problem.hpp"

namespace restitch {

/// Bounds on one numeric key of the report.
struct Expectation {
  std::string key;
  std::optional<double> min;
  std::optional<double> max;

  bool operator==(const Expectation&) const = default;
};

struct Stack;

/// A problem as a user wrote it.
struct Scenario {
  std::string name;
  Cluster cluster;
  Workload workload;
  Options options;
  std::vector<Expectation> expectations;
  /// The scenario with its preset, cluster file and model written out, and its layout files under
  /// their full paths, so that it reads back the same from any folder.
  Node document;
  std::shared_ptr<const Stack> stack;  // the RL stack whose pause to predict, if any
};

Problem problem_of(Scenario scenario);

// The front ends define these two. They are declared here because released programs count on
// finding them wherever they find Scenario.

/// Reads one point: a document with no `sweep`. `origin` is the file that it came from, which gives
/// the default name and the folder for relative paths. Throws InputError.
Scenario read_scenario(Node document, const std::filesystem::path& origin);

/// Loads a file, applies each "dotted.key=value", and reads the result.
Scenario load_scenario(const std::filesystem::path& path,
                       const std::vector<std::string>& settings = {});

}  // namespace restitch
