#pragma once

#include <limits>

#include "restitch/cluster/topology.hpp"
#include "restitch/schedule/schedule.hpp"
#include "restitch/tensor/workload.hpp"

// Closed forms for the time of NCCL's own collectives (docs/accuracy.md).
namespace restitch {

/// A collective that NCCL runs as one group of sends and receives.
struct SendRecvLoad {
  // Of the busiest link of each kind, at its nominal rate.
  double nvlink_seconds = 0;
  double nic_seconds = 0;
  // The largest message of each kind, and the largest that a rank sends to itself.
  Index nvlink_message = 0;
  Index nic_message = 0;
  Index own_message = 0;
  // The most that one rank sends to or receives from.
  int peers = 0;
  int nic_peers = 0;
  // In all.
  Index nvlink_bytes = 0;
  Index network_bytes = 0;
};

/// What a prediction needs to know of a call. No efficiency, latency or cost enters it, so a fit
/// that varies those describes each call once.
struct NcclCall {
  CollectiveOp op = CollectiveOp::all_reduce;
  Index bytes = 0;
  bool switch_can_reduce = false;  // this dtype with this op
  int ranks = 1;
  int domains = 1;
  int widest_domain = 1;  // in ranks
  // Of the NIC ports in use, in the domain that has least. A single domain has no limit.
  int nics = 1;
  double nic_bandwidth = unlimited;  // nominal, together
  SendRecvLoad load;
  int narrowest_domain = std::numeric_limits<int>::max();  // of those with several ranks
};

/// Throws NotApplicable where a dead NIC is in the way.
NcclCall describe_call(const Topology& topology, const Collective& collective);

/// The fastest of NCCL's algorithms and protocols.
LibraryCall predict_nccl(const Cluster& cluster, const NcclCall& call);

/// Reduction in the NVLink switch. Throws NotApplicable.
LibraryCall predict_nvls(const Cluster& cluster, const NcclCall& call);

}  // namespace restitch
