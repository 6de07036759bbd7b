#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/tensor/geometry.hpp"

namespace restitch {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

// Rates are bytes per second, and times seconds.

/// A GPU's NVLink port, or one NIC.
struct Wire {
  double bandwidth = 0;  // nominal, in each direction
  double latency = 0;    // one way, GPU to GPU
  double efficiency = 1;
  double pair_rate = unlimited;  // what send/recv reaches between one ordered pair of ranks

  bool operator==(const Wire&) const = default;
};

struct NicFault {
  int node = 0;
  int nic = 0;
  double bandwidth = 0;  // 0: dead

  bool operator==(const NicFault&) const = default;
};

/// Software time. Each delays the work that it belongs to.
struct HostCosts {
  double per_message = 0;
  double per_bucket = 0;  // once per communication step
  double per_tensor = 0;  // before a rank's first step, for each tensor that it holds or needs
  double per_launch = 0;  // once per step of packing or other local work

  bool operator==(const HostCosts&) const = default;
};

/// What NCCL's own collectives cost beyond wires and host (docs/accuracy.md). The defaults add
/// nothing. An efficiency here multiplies the wire's, and a hop is a multiple of its latency.
struct NcclCosts {
  double ll_efficiency = 1;  // on NVLink
  double ll_nic_rate = unlimited;
  double ll128_efficiency = 1;  // on NVLink
  double ll128_startup = 0;
  double simple_startup = 0;
  double simple_nvlink_hop = 1;
  double simple_nic_hop = 1;
  double proxy_hop = 0;     // the least hop of a ring that crosses NICs, as a share of a NIC hop
  double per_nic_peer = 0;  // of send/recv
  double ramp = 0;          // t seconds of NVLink traffic take sqrt(ramp * t) longer
  double stall = 0;         // how NVLink and NIC times combine: from 0, the larger, to 1, the sum
  double copy_efficiency = 1;
  double all_to_all_efficiency = 1;
  double tree_efficiency = 1;
  double nvls_efficiency = 1;
  double nvls_hop = 0;  // for each GPU on the switch
  /// Our sends run under NCCL's untouched settings, as in a job whose environment is not ours
  /// (docs/nccl.md).
  bool defaults = false;
  double nvls_rate = unlimited;  // of each GPU's input through the switch, whatever its link

  bool operator==(const NcclCosts&) const = default;
};

/// One GPU's link to its host where nothing else is said: PCIe 5.0 x16.
inline constexpr Wire usual_pcie{.bandwidth = 64e9};

/// Joins the spines of two sites.
struct SiteLink {
  std::string from;
  std::string to;
  Wire wire;  // the same both ways; its latency adds to that of the NICs

  bool operator==(const SiteLink&) const = default;
};

/// Nodes of one kind, or several `pools` of them. With pools, `nodes` is their sum, `preset` lists
/// theirs, and no other member but `links` means anything.
struct Cluster {
  std::string preset;
  int nodes = 0;  // 0 only in a preset: as many as the ranks need
  int gpus_per_node = 8;
  int nodes_per_domain = 1;
  Wire nvlink;
  bool in_switch_reduction = false;
  Wire nic;
  int nics_per_node = 0;  // 0 only in a preset: one per GPU
  std::vector<NicFault> faults;
  int nodes_per_leaf = 32;
  double oversubscription = 1;
  Index gpu_memory = 0;
  double memory_bandwidth = unlimited;  // bytes read plus bytes written by local operations
  HostCosts host;
  NcclCosts nccl;
  Wire pcie = usual_pcie;
  std::string name;            // of a pool
  std::string site;            // pools of one site share a spine
  std::vector<Cluster> pools;  // ranks and nodes run through them in order
  std::vector<SiteLink> links;
  double quantize_efficiency = 1;  // the share of `memory_bandwidth` that quantising reaches

  [[nodiscard]] int gpus() const;
  [[nodiscard]] int node_of(Rank rank) const;
  [[nodiscard]] int domain_of(Rank rank) const;
  [[nodiscard]] int domains() const;
  /// Its pools, or else itself.
  [[nodiscard]] std::span<const Cluster> parts() const {
    return pools.empty() ? std::span(this, 1) : pools;
  }
  bool operator==(const Cluster&) const = default;
};

const std::vector<std::string>& preset_names();
/// Throws InputError for an unknown name.
Cluster cluster_preset(std::string_view name);

}  // namespace restitch
