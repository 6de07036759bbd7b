// Link rates, memory sizes and memory rates are from NVIDIA's data sheets. The rest is fitted to
// public nccl-tests figures: `./dev bench accuracy` fits it again, and docs/accuracy.md says to
// what.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"
#include "restitch/cluster/cluster.hpp"

namespace restitch {
namespace {

Cluster ideal_preset() {
  return {
      .nvlink = {.bandwidth = 450e9}, .nic = {.bandwidth = 50e9}, .gpu_memory = Index{80} << 30};
}

/// What belongs to NCCL and the network rather than to one GPU.
Cluster measured_preset() {
  Cluster cluster = ideal_preset();
  cluster.nic.latency = 7.69e-6;
  cluster.nic.efficiency = 0.95;
  cluster.nic.pair_rate = 39.5e9;
  cluster.host.per_message = 0.283e-6;
  cluster.nccl = {.ll_efficiency = 0.264,
                  .ll_nic_rate = 1.62e9,
                  .ll128_efficiency = 0.419,
                  .ll128_startup = 7.4e-6,  // not fitted: from NCCL's tuning.cc
                  .simple_startup = 5.16e-6,
                  .simple_nvlink_hop = 2.43,
                  .simple_nic_hop = 4.47,
                  .proxy_hop = 0.599,
                  .per_nic_peer = 1.63e-6,
                  .stall = 0.247,
                  .copy_efficiency = 0.765,
                  .all_to_all_efficiency = 0.954,
                  .tree_efficiency = 0.905,
                  .nvls_hop = 5.59};
  return cluster;
}

Cluster a100_preset() {
  Cluster cluster = measured_preset();
  cluster.nvlink = {.bandwidth = 300e9, .latency = 0.856e-6, .efficiency = 0.811};
  cluster.nic.bandwidth = 25e9;
  cluster.memory_bandwidth = 2039e9;
  cluster.host.per_bucket = 10.1e-6;
  cluster.nccl.ramp = 18.6e-6;
  return cluster;
}

Cluster h100_preset() {
  Cluster cluster = measured_preset();
  cluster.nvlink = {.bandwidth = 450e9, .latency = 0.976e-6, .efficiency = 0.851};
  cluster.in_switch_reduction = true;
  cluster.memory_bandwidth = 3350e9;
  cluster.host.per_bucket = 4.96e-6;
  cluster.nccl.ramp = 10e-6;
  cluster.nccl.nvls_efficiency = 0.789;
  return cluster;
}

/// An H100 with other memory. NCCL's few thread blocks copy no faster for that.
Cluster h200_preset() {
  Cluster cluster = h100_preset();
  cluster.gpu_memory = 141'000'000'000;
  cluster.memory_bandwidth = 4800e9;
  cluster.nccl.copy_efficiency = 0.534;
  return cluster;
}

Cluster gb200_preset() {
  Cluster cluster = measured_preset();
  cluster.gpus_per_node = 4;
  cluster.nodes_per_domain = 18;
  cluster.nvlink = {.bandwidth = 900e9, .latency = 1.36e-6, .efficiency = 0.797};
  cluster.in_switch_reduction = true;
  cluster.nic.pair_rate = unlimited;  // published redistributions fill a NIC from one peer
  cluster.gpu_memory = 186'000'000'000;
  cluster.memory_bandwidth = 8000e9;
  cluster.host.per_bucket = 8.42e-6;
  cluster.nccl.ramp = 9.82e-6;
  cluster.nccl.nvls_efficiency = 0.639;
  return cluster;
}

}  // namespace

const std::vector<std::string>& preset_names() {
  static const std::vector<std::string> names{"a100", "h100", "h200", "gb200-nvl72", "ideal"};
  return names;
}

Cluster cluster_preset(std::string_view name) {
  const auto& names = preset_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw InputError(fmt::format("unknown preset '{}'; {}", name, suggest(name, names)));
  }
  constexpr std::array makers{a100_preset, h100_preset, h200_preset, gb200_preset, ideal_preset};
  Cluster cluster = makers[found - names.begin()]();
  cluster.preset = name;
  return cluster;
}

}  // namespace restitch
