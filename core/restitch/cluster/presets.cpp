// Link rates, memory sizes and memory rates are from the makers' data sheets. `presets` below says
// which constants are fitted instead, and docs/accuracy.md says how.
#include "restitch/cluster/presets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"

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
  cluster.pcie.efficiency = 0.8;  // not fitted: usual for copies from pinned memory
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
  cluster.pcie.bandwidth = 32e9;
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

/// An H100 with other memory. NCCL's few thread blocks copy no faster for that. The other constants
/// here are of our own back end, as `restitch-hw --self-test` measured it on one H200.
Cluster h200_preset() {
  Cluster cluster = h100_preset();
  cluster.gpu_memory = 141'000'000'000;
  cluster.nccl.copy_efficiency = 0.622;
  cluster.memory_bandwidth = 4122e9;
  cluster.quantize_efficiency = 0.35;
  cluster.host.per_launch = 6.1e-6;
  cluster.host.per_bucket = 6.36e-6;  // with two messages and NVLink's latency, 7.9 us
  return cluster;
}

/// An H100 with 8 NVLinks in place of 18.
Cluster h800_preset() {
  Cluster cluster = h100_preset();
  cluster.nvlink.bandwidth = 200e9;
  return cluster;
}

/// An H100's links, with other memory.
Cluster h20_preset() {
  Cluster cluster = h100_preset();
  cluster.gpu_memory = Index{96} << 30;
  cluster.memory_bandwidth = 4000e9;
  cluster.nccl.copy_efficiency = 0.641;
  return cluster;
}

Cluster gb200_preset() {
  Cluster cluster = measured_preset();
  cluster.gpus_per_node = 4;
  cluster.nodes_per_domain = 18;
  cluster.nvlink = {.bandwidth = 900e9, .latency = 1.36e-6, .efficiency = 0.797};
  cluster.in_switch_reduction = true;
  cluster.nic.pair_rate = unlimited;  // published redistributions fill a NIC from one peer
  cluster.pcie.bandwidth = 225e9;     // two GPUs share the 450 GB/s of NVLink-C2C to their CPU
  cluster.gpu_memory = 186'000'000'000;
  cluster.memory_bandwidth = 8000e9;
  cluster.host.per_bucket = 8.42e-6;
  cluster.nccl.ramp = 9.82e-6;
  cluster.nccl.nvls_efficiency = 0.789;
  cluster.nccl.nvls_rate = 452e9;
  return cluster;
}

Cluster gb300_preset() {
  Cluster cluster = gb200_preset();
  cluster.nvlink.efficiency = 0.803;
  cluster.nic.bandwidth = 100e9;
  cluster.gpu_memory = 288'000'000'000;
  cluster.nccl.nvls_rate = 490e9;
  cluster.nccl.tree_efficiency = 0.78;
  return cluster;
}

/// Eight Blackwell GPUs on the switches of one board.
Cluster blackwell_board() {
  Cluster cluster = gb200_preset();
  cluster.gpus_per_node = 8;
  cluster.nodes_per_domain = 1;
  cluster.pcie.bandwidth = usual_pcie.bandwidth;
  cluster.nccl.nvls_rate = 490e9;
  return cluster;
}

Cluster b200_preset() {
  Cluster cluster = blackwell_board();
  cluster.nic.efficiency = 0.71;
  cluster.gpu_memory = 180'000'000'000;
  return cluster;
}

Cluster b300_preset() {
  Cluster cluster = blackwell_board();
  cluster.nvlink.efficiency = 0.835;
  cluster.nic.bandwidth = 100e9;
  cluster.gpu_memory = 288'000'000'000;
  return cluster;
}

/// Eight GPUs with a link between each two and no switch. A GPU's port is its seven links, of which
/// a pair gets one.
Cluster full_mesh(double link_bandwidth, double efficiency) {
  Cluster cluster = h100_preset();
  cluster.nvlink.bandwidth = 7 * link_bandwidth;
  cluster.nvlink.efficiency = efficiency;
  cluster.nvlink.pair_rate = std::round(link_bandwidth * efficiency);
  cluster.in_switch_reduction = false;
  cluster.nccl.nvls_efficiency = 1;
  cluster.nccl.stall = 0;
  cluster.nccl.all_to_all_efficiency = 0.896;
  return cluster;
}

Cluster mi300x_preset() {
  Cluster cluster = full_mesh(64e9, 0.712);
  cluster.gpu_memory = Index{192} << 30;
  cluster.memory_bandwidth = 5300e9;
  return cluster;
}

Cluster mi355x_preset() {
  Cluster cluster = full_mesh(76.8e9, 0.775);
  cluster.gpu_memory = Index{288} << 30;
  cluster.memory_bandwidth = 8000e9;
  return cluster;
}

}  // namespace

const std::vector<Preset>& presets() {
  static const std::vector<Preset> all{
      {"a100",
       a100_preset,
       {"a100"},
       "public A100 and H100 runs",
       {"nvlink.efficiency", "nvlink.latency", "nic.efficiency", "nic.latency", "host.per_message",
        "host.per_bucket", "nccl"}},
      {"h100",
       h100_preset,
       {"h100"},
       "public A100 and H100 runs",
       {"nvlink.efficiency", "nvlink.latency", "nic.efficiency", "nic.latency", "nic.pair_rate",
        "host.per_message", "host.per_bucket", "nccl"}},
      {"h200",
       h200_preset,
       {"h200", "gh200"},
       "the self-test on one H200",
       {"gpu.memory_bandwidth", "gpu.quantize_efficiency", "host.per_bucket", "host.per_launch"},
       "h100"},
      {"h800", h800_preset, {"h800"}, "", {}, "h100"},
      {"h20", h20_preset, {"h20"}, "", {}, "h100"},
      {"b200",
       b200_preset,
       {"b200"},
       "two runs over RoCE in one cloud",
       {"nic.efficiency"},
       "gb200-nvl72 and b300"},
      {"b300",
       b300_preset,
       {"b300"},
       "two runs on one node",
       {"nvlink.efficiency", "nccl.nvls_rate"},
       "gb200-nvl72"},
      {"gb200-nvl72",
       gb200_preset,
       {"gb200"},
       "two all-reduce runs in one rack",
       {"nvlink.efficiency", "nvlink.latency", "host.per_bucket", "nccl.ramp", "nccl.nvls_rate"},
       "h100"},
      {"gb300-nvl72",
       gb300_preset,
       {"gb300"},
       "five runs on one or two racks",
       {"nvlink.efficiency", "nccl.nvls_rate", "nccl.tree_efficiency"},
       "gb200-nvl72"},
      {"mi300x",
       mi300x_preset,
       {"mi300x"},
       "one all-reduce on two nodes",
       {"nvlink.efficiency", "nvlink.pair_rate"},
       "mi355x"},
      {"mi355x",
       mi355x_preset,
       {"mi355x"},
       "five runs on one or two nodes",
       {"nvlink.efficiency", "nvlink.pair_rate", "nccl.stall", "nccl.all_to_all_efficiency"},
       "h100"},
      {"ideal", ideal_preset}};
  return all;
}

const std::vector<std::string>& preset_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> result;
    for (const Preset& preset : presets()) result.push_back(preset.name);
    return result;
  }();
  return names;
}

Cluster cluster_preset(std::string_view name) {
  const auto found = std::ranges::find(presets(), name, &Preset::name);
  if (found == presets().end()) {
    throw InputError(fmt::format("unknown preset '{}'; {}", name, suggest(name, preset_names())));
  }
  Cluster cluster = found->make();
  cluster.preset = name;
  return cluster;
}

}  // namespace restitch
