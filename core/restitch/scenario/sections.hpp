#pragma once

#include <filesystem>
#include <vector>

#include "restitch/cluster/cluster.hpp"
#include "restitch/scenario/node.hpp"
#include "restitch/tensor/workload.hpp"

// Readers for the sections of a scenario, and for the values that they have in common.
namespace restitch {

/// Leaves `nodes` at 0 where the section does not give it.
Cluster read_cluster(const Node& section, const std::filesystem::path& folder);
/// Every key, with exact values.
Node write_cluster(const Cluster& cluster);

// `gpus` is the cluster's size; a rank beyond it is refused.
Workload read_redistribute(const Node& section, int gpus);

/// Refuses a document whose optional `version` this release cannot read.
void check_version(const Node& document);
/// `8`, `0-15` or a list of either, in the order given.
std::vector<Rank> read_ranks(const Node& node, int gpus);
/// A list of whole numbers from `min` up, also as a pasted tuple or `torch.Size([..])`.
Shape read_shape(const Node& node, Index min);
std::vector<Placement> read_placements(const Node& node);
DType read_dtype(const Node& node);

}  // namespace restitch
