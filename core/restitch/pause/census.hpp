#pragma once

#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/pause/stack.hpp"

// Counts a job's tensors and bytes as a stack meets them.
namespace restitch {

/// The tensors of one pipeline stage that a stack gathers.
struct StageCensus {
  std::vector<Rank> ranks;    // of the source
  std::vector<Rank> replica;  // the first of those that hold each part
  double tensors = 0;         // that travel, scales included
  double quantized = 0;       // that are quantised on the way
  double bytes = 0;           // that travel
  double expert_bytes = 0;
  // Of a mean rank of the stage: its calls to gather, and what it gets from them.
  double gathers = 0;
  double gathered_bytes = 0;
  // What the engine rank that keeps most keeps of them.
  double kept_tensors = 0;
  double kept_bytes = 0;
};

/// The tensors that go from shard to shard. All but `share` are those of the busiest rank.
struct ReshardCensus {
  double share = 0;  // of the job's needed bytes
  double messages = 0;
  double quantized = 0;
  double kept_bytes = 0;
};

struct Census {
  std::vector<StageCensus> stages;
  ReshardCensus reshard;
  std::vector<Rank> sources;  // ascending
  std::vector<Rank> targets;  // ascending
  int engines = 1;            // copies of the target
  Side quantizer = Side::target;
};

Census take_census(const Job& job, const Stack& stack);

}  // namespace restitch
