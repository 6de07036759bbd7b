#pragma once

#include <vector>

#include "restitch/cluster/cluster.hpp"

namespace restitch {

/// The machines of a problem, as plain data. GPUs of one NVLink domain meet in its switch. Any
/// other two meet through their NIC ports and the switches above those: up to the first switch
/// that both have, or else to the top, over the bridge between the two top switches, and down.
/// All below one top switch is a *site*. Between two sites with no bridge, ranks must relay.
struct LinkGraph {
  struct Gpu {
    int node = 0;  // nodes and domains are numbered from 0, and ascend with the rank
    int domain = 0;
    int port = 0;
    Wire nvlink;
    Index memory = 0;
    double memory_bandwidth = unlimited;  // bytes read plus bytes written by local operations
    Wire pcie = usual_pcie;

    bool operator==(const Gpu&) const = default;
  };
  /// The NICs through which one GPU, or several neighbours, reach other domains.
  struct Port {
    int leaf = 0;  // a switch that has a parent
    int rail = 0;  // the port's number within its node
    Wire nic;      // one of them, healthy
    int nics = 1;
    double bandwidth = 0;  // of all, as they are; 0 if dead

    bool operator==(const Port&) const = default;
  };
  struct Switch {
    int parent = -1;  // a later switch; -1 at the top
    Wire uplink;
    bool blocking = true;  // false: the uplink can never hold a transfer back, so no route has it
    int pod = 0;           // of a leaf; the leaves of a pod serve the same nodes
    std::string site;      // of a top switch; may be empty

    bool operator==(const Switch&) const = default;
  };
  struct Bridge {
    int from = 0;  // two top switches
    int to = 0;
    Wire wire;

    bool operator==(const Bridge&) const = default;
  };

  std::vector<Gpu> gpus;  // by rank
  std::vector<Port> ports;
  std::vector<Switch> switches;
  std::vector<Bridge> bridges;
  bool in_switch_reduction = false;
  HostCosts host;
  NcclCosts nccl;
  double quantize_efficiency = 1;  // the share of a GPU's memory bandwidth that quantising reaches

  bool operator==(const LinkGraph&) const = default;
};

/// NIC port p of a node is on rail p, a leaf serves one rail of `nodes_per_leaf` consecutive nodes
/// of a pool, and one spine joins the leaves of a site. A graph has one set of software costs: the
/// worst among the pools of `ranks`, or of all.
LinkGraph link_graph_of(const Cluster& cluster, std::span<const Rank> ranks = {});

/// Throws InputError unless every number names a part that exists, and every rate is positive.
void check_link_graph(const LinkGraph& graph);

}  // namespace restitch
