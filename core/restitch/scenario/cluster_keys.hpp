#pragma once

#include <filesystem>

#include "restitch/cluster/cluster.hpp"
#include "restitch/document/node.hpp"

// The keys that describe nodes of one kind, which a cluster and each of its pools take alike.
namespace restitch {

/// The `cluster` of the file that the key `from` names.
Node load_cluster_file(const Node& from, const std::filesystem::path& path);
/// What `preset` or `from` names.
Cluster base_cluster(const Node& section, const std::filesystem::path& folder);
/// All but `faults`. The section may also have the keys `others`.
void apply_cluster_keys(const Node& section, Cluster& cluster, std::vector<std::string> others);
/// Once all keys are applied: fills in defaults, checks the shape, and reads `faults`.
void settle_cluster(const Node& section, Cluster& cluster);
/// The list's nodes run through the pools, and those beyond fall to the last.
void add_faults(const Node& list, std::span<Cluster> pools);
Node write_cluster_keys(const Cluster& cluster);

Wire read_wire(const Node& node);
void write_wire(Wire wire, Node& node);

}  // namespace restitch
