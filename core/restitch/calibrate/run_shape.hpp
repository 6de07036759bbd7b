#pragma once

#include <string>
#include <vector>

#include "restitch/calibrate/nccl_log.hpp"
#include "restitch/cluster/cluster.hpp"
#include "restitch/tensor/workload.hpp"

// What ran where, for logs that say only part of it.
namespace restitch {

/// The most GPUs that the run used in one node, or 0 where its list of devices does not tell.
int gpus_per_node_of(const LogRun& run);

/// The run's op and ranks. A node's ranks take its first GPUs. The op is the log's own, or else the
/// one that both the file's name and the rows allow, or else the only one that the rows allow.
/// Whatever is inferred is added to `notes`. Throws InputError.
Collective collective_of(const LogRun& run, const Cluster& cluster,
                         std::vector<std::string>& notes);

}  // namespace restitch
