#pragma once

#include <memory>
#include <vector>

#include "restitch/cluster/topology.hpp"
#include "restitch/demand/demand.hpp"
#include "restitch/demand/floor.hpp"
#include "restitch/scenario/scenario.hpp"

namespace restitch {

/// What a rank holds whatever the plan.
struct Footprint {
  Index source_bytes = 0;
  Index target_bytes = 0;
  Index padding_bytes = 0;  // of the target
  Index tensors = 0;        // that it holds or needs
  // Staging copies for quantisation, and the bytes that quantising reads and writes.
  Index staging_bytes = 0;
  Index source_quantize_traffic = 0;
  Index target_quantize_traffic = 0;
};

/// A scenario, and all that follows from it before a strategy is chosen.
struct Job {
  Scenario scenario;
  Topology topology;
  Demand demand;
  Floor floor;
  std::vector<Footprint> footprints;  // by rank, for the whole cluster

  [[nodiscard]] const Cluster& cluster() const { return scenario.cluster; }
  [[nodiscard]] const Workload& workload() const { return scenario.workload; }
  [[nodiscard]] const Options& options() const { return scenario.options; }
};

using JobPtr = std::shared_ptr<const Job>;

JobPtr make_job(Scenario scenario);

}  // namespace restitch
