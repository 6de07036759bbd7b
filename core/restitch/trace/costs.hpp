#pragma once

#include <vector>

#include "restitch/schedule/plan.hpp"
#include "restitch/schedule/steps.hpp"

// The cost model beyond the sharing of links, used by the simulator and by the report alike.
namespace restitch {

/// Consecutive transfers of one step between the same two ranks go one after another over the same
/// connection, so they are one flow. Any other operation stands alone.
struct Batch {
  int first = 0;  // operation ids, half-open
  int last = 0;
};

Batch batch_of(const Schedule& schedule, int operation);

/// A batch takes host + latency + memory, and then its bytes flow over its links.
struct Cost {
  double host = 0;
  double latency = 0;
  double memory = 0;  // of a local operation, or all of a library call
  Index bytes = 0;
  double max_rate = unlimited;

  [[nodiscard]] double delay() const { return host + latency + memory; }
};

Cost cost_of(const Job& job, const Schedule& schedule, const Steps& steps, Batch batch);

/// What the receiver holds. Sends to and from the seven peers of a node took 3.3 GB (NVIDIA/nccl
/// issue 1685).
inline constexpr Index nccl_connection_bytes = 3'300'000'000 / 7;

/// By rank, about how much NCCL itself allocates for the plan's connections over NVLink. Those over
/// the network share a small pool.
std::vector<Index> nccl_buffer_bytes(const Plan& plan);

/// What a local operation moves over its rank's PCIe link.
struct HostTraffic {
  LinkId link = -1;
  Index bytes = 0;
};

HostTraffic host_traffic_of(const Job& job, const Operation& operation);

/// When a rank can begin its first step.
double start_seconds(const Job& job, Rank rank);

}  // namespace restitch
