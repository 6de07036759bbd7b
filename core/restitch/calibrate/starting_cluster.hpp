#pragma once

#include <span>
#include <string>
#include <vector>

#include "restitch/calibrate/nccl_log.hpp"
#include "restitch/cluster/cluster.hpp"
#include "restitch/document/node.hpp"

namespace restitch {

/// Whether a cluster section has a preset, or a file to start from.
bool names_gpu(const Node& section);

/// The preset of the runs' GPU, or empty where they name none that has one. Throws InputError for
/// runs on different GPUs.
std::string preset_of_runs(std::span<const LogRun> runs);

/// What a fit starts from: the cluster section given, with the preset and the GPUs in a node that
/// the runs show where it leaves those open. Throws InputError where nothing names the GPU.
Cluster starting_cluster(std::span<const LogRun> runs, Node section,
                         std::vector<std::string>& notes);

}  // namespace restitch
