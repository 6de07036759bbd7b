// Link rates and capacities are from NVIDIA's data sheets.

#include <fmt/core.h>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"
#include "restitch/cluster/cluster.hpp"

namespace restitch {

const std::vector<std::string>& preset_names() {
  static const std::vector<std::string> names{"a100", "h100", "h200", "gb200-nvl72", "ideal"};
  return names;
}

Cluster cluster_preset(std::string_view name) {
  Cluster cluster{.preset = std::string(name),
                  .nvlink = {.bandwidth = 450e9},
                  .nic = {.bandwidth = 50e9},
                  .gpu_memory = Index{80} << 30};
  if (name == "ideal") return cluster;
  cluster.nvlink.latency = 2e-6;
  cluster.nic.latency = 5e-6;
  cluster.in_switch_reduction = true;
  if (name == "a100") {
    cluster.nvlink.bandwidth = 300e9;
    cluster.nic.bandwidth = 25e9;
    cluster.in_switch_reduction = false;
    cluster.memory_bandwidth = 2039e9;
  } else if (name == "h100") {
    cluster.memory_bandwidth = 3350e9;
  } else if (name == "h200") {
    cluster.gpu_memory = 141'000'000'000;
    cluster.memory_bandwidth = 4800e9;
  } else if (name == "gb200-nvl72") {
    cluster.gpus_per_node = 4;
    cluster.nodes_per_domain = 18;
    cluster.nvlink.bandwidth = 900e9;
    cluster.gpu_memory = 186'000'000'000;
    cluster.memory_bandwidth = 8000e9;
  } else {
    throw InputError(fmt::format("unknown preset '{}'; {}", name, suggest(name, preset_names())));
  }
  return cluster;
}

}  // namespace restitch
