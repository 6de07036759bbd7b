#include "restitch/cluster/link_graph.hpp"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"

namespace restitch {
namespace {

bool is_sound(const Wire& wire) {
  return wire.bandwidth > 0 && wire.bandwidth < unlimited && wire.latency >= 0 &&
         wire.latency < unlimited && wire.efficiency > 0 && wire.efficiency <= 1 &&
         wire.pair_rate > 0;
}

void require_of_part(bool holds, std::string_view part, Index number, std::string_view rule) {
  if (!holds) throw InputError(fmt::format("links: {} {} {}", part, number, rule));
}

constexpr std::string_view sound_wire =
    "needs positive rates, a latency of 0 or more, and an efficiency of at most 1";

void check_gpus(const LinkGraph& graph) {
  if (graph.gpus.empty() || graph.gpus.size() > limits::ranks)
    throw InputError(fmt::format("links: there must be from 1 to {} GPUs", limits::ranks));
  LinkGraph::Gpu before{.node = -1, .domain = -1};
  for (Rank rank = 0; rank < std::ssize(graph.gpus); ++rank) {
    const LinkGraph::Gpu& gpu = graph.gpus[rank];
    const auto follows = [](int number, int last) {
      return number >= 0 && (number == last || number == last + 1);
    };
    require_of_part(follows(gpu.node, before.node) && follows(gpu.domain, before.domain), "GPU",
                    rank, "must be in the node and domain of the GPU before it, or in the next");
    require_of_part(gpu.port >= 0 && gpu.port < std::ssize(graph.ports), "GPU", rank,
                    "names a port that does not exist");
    require_of_part(is_sound(gpu.nvlink) && is_sound(gpu.pcie) && gpu.memory_bandwidth > 0, "GPU",
                    rank, sound_wire);
    before = gpu;
  }
}

void check_switches(const LinkGraph& graph) {
  const Index count = std::ssize(graph.switches);
  std::set<int> tops;
  for (int id = 0; id < count; ++id) {
    const LinkGraph::Switch& each = graph.switches[id];
    if (each.parent == -1) {
      tops.insert(id);
      continue;
    }
    require_of_part(each.parent > id && each.parent < count && each.pod >= 0 && each.pod < count,
                    "switch", id, "needs a later switch as its parent, and a pod that can exist");
    require_of_part(is_sound(each.uplink), "switch", id, sound_wire);
  }
  std::set<std::pair<int, int>> joined;
  for (const LinkGraph::Bridge& bridge : graph.bridges) {
    const auto id = std::ssize(joined);
    require_of_part(is_sound(bridge.wire), "bridge", id, sound_wire);
    require_of_part(bridge.from != bridge.to && tops.contains(bridge.from) &&
                        tops.contains(bridge.to) &&
                        joined.insert(std::minmax(bridge.from, bridge.to)).second,
                    "bridge", id, "must join two top switches that no other bridge joins");
  }
  if (tops.size() > limits::sites)
    throw InputError(fmt::format("links: there may be at most {} top switches", limits::sites));
}

/// The leaves get `site` as their parent, which is yet to become the number of a switch.
void add_pool(const Cluster& c, int site, LinkGraph& graph) {
  const LinkGraph::Gpu last =
      graph.gpus.empty() ? LinkGraph::Gpu{.node = -1, .domain = -1} : graph.gpus.back();
  const auto first_port = static_cast<int>(graph.ports.size());
  const auto first_leaf = static_cast<int>(graph.switches.size());
  const int first_pod = graph.switches.empty() ? 0 : graph.switches.back().pod + 1;
  const int rails = std::min(c.nics_per_node, c.gpus_per_node);
  const int nics = c.nics_per_node / rails;
  for (Rank rank = 0; rank < c.gpus(); ++rank) {
    const int rail = rank % c.gpus_per_node * rails / c.gpus_per_node;
    graph.gpus.push_back({last.node + 1 + c.node_of(rank), last.domain + 1 + c.domain_of(rank),
                          first_port + c.node_of(rank) * rails + rail, c.nvlink, c.gpu_memory,
                          c.memory_bandwidth, c.pcie});
  }

  std::vector<double> actual(static_cast<std::size_t>(c.nodes) * c.nics_per_node, c.nic.bandwidth);
  for (const NicFault& fault : c.faults)
    actual[fault.node * c.nics_per_node + fault.nic] = fault.bandwidth;
  for (int port = 0; port < c.nodes * rails; ++port) {
    const int rail = port % rails;
    graph.ports.push_back(
        {first_leaf + port / rails / c.nodes_per_leaf * rails + rail, rail, c.nic, nics});
    for (int k = 0; k < nics; ++k) graph.ports.back().bandwidth += actual[port * nics + k];
  }

  const auto leaves = static_cast<int>(ceil_div(c.nodes, c.nodes_per_leaf) * rails);
  const Wire uplink{.bandwidth = c.nodes_per_leaf * nics * c.nic.bandwidth / c.oversubscription,
                    .efficiency = c.nic.efficiency};
  for (int leaf = 0; leaf < leaves; ++leaf)
    graph.switches.push_back({site, uplink, c.oversubscription > 1, first_pod + leaf / rails});
}

/// NCCL's own calls go at the pace of the slowest NVLink, so that pool gives their constants.
LinkGraph worst_costs(const Cluster& cluster, std::span<const Rank> ranks) {
  LinkGraph graph{.in_switch_reduction = true};
  double slowest = unlimited;
  bool defaults = false;
  Rank end = 0;
  for (const Cluster& pool : cluster.parts()) {
    const Rank begin = std::exchange(end, end + pool.gpus());
    const auto inside = [&](Rank rank) { return begin <= rank && rank < end; };
    if (!ranks.empty() && !cluster.pools.empty() && std::ranges::none_of(ranks, inside)) continue;
    graph.in_switch_reduction = graph.in_switch_reduction && pool.in_switch_reduction;
    for (const auto cost : {&HostCosts::per_message, &HostCosts::per_bucket, &HostCosts::per_tensor,
                            &HostCosts::per_launch})
      graph.host.*cost = std::max(graph.host.*cost, pool.host.*cost);
    graph.quantize_efficiency = std::min(graph.quantize_efficiency, pool.quantize_efficiency);
    if (pool.nvlink.bandwidth < slowest) graph.nccl = pool.nccl;
    slowest = std::min(slowest, pool.nvlink.bandwidth);
    defaults = defaults || pool.nccl.defaults;
  }
  graph.nccl.defaults = defaults;
  return graph;
}

}  // namespace

LinkGraph link_graph_of(const Cluster& cluster, std::span<const Rank> ranks) {
  LinkGraph graph = worst_costs(cluster, ranks);
  std::vector<std::string> sites;
  const auto number_of = [&](const std::string& site) {
    return static_cast<int>(std::ranges::find(sites, site) - sites.begin());
  };
  for (const Cluster& pool : cluster.parts()) {
    if (number_of(pool.site) == std::ssize(sites)) sites.push_back(pool.site);
    add_pool(pool, number_of(pool.site), graph);
  }
  const auto leaves = static_cast<int>(graph.switches.size());
  for (LinkGraph::Switch& leaf : graph.switches) leaf.parent += leaves;
  for (const std::string& site : sites) graph.switches.push_back({.site = site});
  for (const SiteLink& link : cluster.links)
    graph.bridges.push_back(
        {leaves + number_of(link.from), leaves + number_of(link.to), link.wire});
  return graph;
}

void check_link_graph(const LinkGraph& graph) {
  check_gpus(graph);
  check_switches(graph);
  const bool is_share = graph.quantize_efficiency > 0 && graph.quantize_efficiency <= 1;
  if (!is_share) throw InputError("links: quantize_efficiency must be above 0 and at most 1");
  for (int id = 0; id < std::ssize(graph.ports); ++id) {
    const LinkGraph::Port& port = graph.ports[id];
    require_of_part(port.leaf >= 0 && port.leaf < std::ssize(graph.switches) &&
                        graph.switches[port.leaf].parent >= 0,
                    "port", id, "needs a switch that has a parent as its leaf");
    require_of_part(is_sound(port.nic) && port.nics > 0 && port.rail >= 0 && port.bandwidth >= 0 &&
                        port.bandwidth < unlimited,
                    "port", id, sound_wire);
  }
}

}  // namespace restitch
