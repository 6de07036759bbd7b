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
  bool explained = true;  // whether the cluster accounts for its times
};

/// A constant that the logs leave at the preset's value, because no run shows it.
struct Guess {
  std::string key;
  std::string run;  // the run of nccl-tests that would settle it
};

struct Calibration {
  Cluster before;  // the preset, in the shape of the logs and with what the user gave
  Cluster after;
  std::vector<CalibratedRun> runs;
  std::vector<std::string> notes;
  std::vector<std::string> settled;  // keys that the logs changed or confirmed
  std::vector<Guess> guesses;
};

/// Fits a cluster to runs, and changes only the constants that they show. `given` is a cluster
/// section with what the user knows; the fit leaves those keys alone. Throws InputError, also where
/// the GPU, a run's collective or its shape is neither given nor to be told from the run.
Calibration calibrate(std::span<const LogRun> runs, const Node& given);

}  // namespace restitch
