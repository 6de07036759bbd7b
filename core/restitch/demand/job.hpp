#pragma once

#include <array>
#include <memory>
#include <vector>

#include "restitch/cluster/topology.hpp"
#include "restitch/demand/demand.hpp"
#include "restitch/demand/floor.hpp"
#include "restitch/problem/scenario.hpp"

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
  std::vector<std::array<Index, 2>> wave_traffic;  // the same by wave and side, for several waves
  Index reserved_bytes = 0;                        // of its GPU, for other things

  [[nodiscard]] Index quantize_traffic(Side side, Index wave) const {
    if (wave_traffic.empty())
      return side == Side::source ? source_quantize_traffic : target_quantize_traffic;
    return wave < std::ssize(wave_traffic) ? wave_traffic[wave][static_cast<int>(side)] : 0;
  }
};

/// A problem that has passed the door, and all that follows from it before a strategy is chosen.
struct Job {
  /// Holds the problem's name, workload and options. The rest says how a user wrote the problem,
  /// if one did, and only reports and saved files read it.
  Scenario scenario;
  Topology topology;
  Demand demand;
  Floor floor;
  std::vector<Footprint> footprints;  // by rank, for the whole cluster
  Floor effective_floor;              // at the rates that the links deliver to our sends

  [[nodiscard]] const std::string& name() const { return scenario.name; }
  [[nodiscard]] const Workload& workload() const { return scenario.workload; }
  [[nodiscard]] const Options& options() const { return scenario.options; }
  /// What the rank's source and target take of its GPU's memory.
  [[nodiscard]] Index resident_bytes(Rank rank) const {
    return (workload().source_on_host ? 0 : footprints[rank].source_bytes) +
           (workload().target_on_host ? 0 : footprints[rank].target_bytes);
  }
  /// What the GPU has left beside that and its reserve. It is negative where those do not fit.
  [[nodiscard]] Index free_bytes(Rank rank) const {
    return topology.graph().gpus[rank].memory - resident_bytes(rank) -
           footprints[rank].reserved_bytes;
  }
  [[nodiscard]] Problem problem() const {
    return {name(), workload(), topology.graph(), options()};
  }
  [[nodiscard]] const Cluster& cluster() const { return scenario.cluster; }
};

using JobPtr = std::shared_ptr<const Job>;

/// Throws InputError for a problem that fails `check_problem`. Of `origin`, the cluster, the
/// expectations and the document are kept.
JobPtr make_job(Problem problem, Scenario origin = {});
JobPtr make_job(Scenario scenario);

}  // namespace restitch
