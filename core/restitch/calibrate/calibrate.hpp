#pragma once

#include <span>
#include <string>
#include <vector>

#include "restitch/calibrate/nccl_log.hpp"
#include "restitch/cluster/cluster.hpp"
#include "restitch/document/node.hpp"

namespace restitch {

/// Predicted over measured, less 1.
struct RunError {
  double median = 0;   // of the magnitudes, over all rows
  double largest = 0;  // at the largest size
};

struct CalibratedRun {
  std::string origin;
  CollectiveOp op = CollectiveOp::all_reduce;
  int ranks = 0;
  int nodes = 0;
  Index rows = 0;
  Index largest_bytes = 0;
  RunError before;
  RunError after;
};

struct Calibration {
  Cluster before;  // the preset, in the shape of the logs and with what the user gave
  Cluster after;
  std::vector<CalibratedRun> runs;
  std::vector<std::string> notes;
};

/// Fits a cluster to runs that all name their op. `given` is a cluster section with what the user
/// knows; the fit leaves those keys alone. Throws InputError.
Calibration calibrate(std::span<const LogRun> runs, const Node& given);

}  // namespace restitch
