#pragma once

#include <filesystem>

#include "restitch/cluster/cluster.hpp"
#include "restitch/document/values.hpp"
#include "restitch/tensor/workload.hpp"

// Readers for the sections of a scenario.
namespace restitch {

/// Leaves `nodes` at 0 where the section does not give it.
Cluster read_cluster(const Node& section, const std::filesystem::path& folder);
/// Every key, with exact values.
Node write_cluster(const Cluster& cluster);

// `gpus` is the cluster's size, or limits::ranks where that is open; a rank beyond it is refused.
Workload read_redistribute(const Node& section, int gpus);
Workload read_collective(const Node& section, int gpus);

}  // namespace restitch
