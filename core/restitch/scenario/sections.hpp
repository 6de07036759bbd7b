#pragma once

#include <filesystem>
#include <functional>

#include "restitch/cluster/cluster.hpp"
#include "restitch/document/values.hpp"
#include "restitch/problem/scenario.hpp"

// Readers for the sections of a scenario.
namespace restitch {

/// Leaves `nodes` at 0 where the section does not give it.
Cluster read_cluster(const Node& section, const std::filesystem::path& folder);
/// Every key, with exact values.
Node write_cluster(const Cluster& cluster);
/// The cluster's size, or limits::ranks where that is open.
int gpu_limit(const Cluster& cluster);
/// Gives an open cluster the nodes that the ranks up to `highest` need, and checks its faults.
void fit_cluster(const Node& section, Rank highest, Cluster& cluster);
/// Where a side without `ranks` starts: at `otherwise`, unless that is outside its `pool`.
Rank first_rank_of(const Node& side, const Cluster& cluster, Rank otherwise,
                   bool colocated = false);
/// The key `memory` of the section's two sides.
void read_memories(const Node& section, Workload& workload);

// A rank beyond `gpus`, or beyond the cluster's `gpu_limit`, is refused.
Workload read_redistribute(const Node& section, const Cluster& cluster);
Workload read_redistribute(const Node& section, int gpus);
Workload read_collective(const Node& section, int gpus);
// These rewrite a section that names other files, so that it no longer depends on `folder`.
Workload read_weight_sync_section(Node& section, const std::filesystem::path& folder,
                                  const Cluster& cluster);
/// Whichever of the three the section is.
Workload read_workload(Node& section, const std::filesystem::path& folder, const Cluster& cluster);

/// The one section of a scenario that says what moves.
const Node& workload_section(const Node& document);

/// `read_scenario`, with another reader in place of `read_workload`.
Scenario read_scenario_with(Node document, const std::filesystem::path& origin,
                            const std::function<decltype(read_workload)>& read_section);

}  // namespace restitch
