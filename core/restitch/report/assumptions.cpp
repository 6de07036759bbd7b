#include "restitch/report/assumptions.hpp"

#include <fmt/core.h>

#include "restitch/base/quantity.hpp"

namespace restitch {
namespace {

std::string rate_of_wire(const Wire& wire) {
  return format_rate(wire.bandwidth) +
         (wire.efficiency < 1 ? fmt::format(" at {:.0f}%", 100 * wire.efficiency) : "");
}

std::string wire_text(const Wire& wire) {
  return fmt::format(
      "{}, {}{}", rate_of_wire(wire), format_seconds(wire.latency),
      wire.pair_rate == unlimited ? "" : ", " + format_rate(wire.pair_rate) + " per pair");
}

std::string nodes_text(const Cluster& c) {
  return fmt::format(
      "{}: {} x {} GPUs{}; NVLink {}", c.preset, c.nodes, c.gpus_per_node,
      c.nodes_per_domain > 1 ? fmt::format(", {} nodes per domain", c.nodes_per_domain) : "",
      wire_text(c.nvlink));
}

std::string network_text(const Cluster& c) {
  return fmt::format("{} NICs per node of {}; {}{}", c.nics_per_node, wire_text(c.nic),
                     c.oversubscription > 1
                         ? fmt::format("spine oversubscribed {}:1", c.oversubscription)
                         : "non-blocking fabric",
                     c.faults.empty() ? "" : fmt::format("; {} slow or dead", c.faults.size()));
}

std::string copies_text(const Cluster& c) {
  return c.memory_bandwidth == unlimited ? "local copies are free"
                                         : "memory " + format_rate(c.memory_bandwidth);
}

}  // namespace

std::vector<std::string> assumptions_of(const Job& job) {
  const Cluster& cluster = job.cluster();
  std::vector<std::string> lines;
  if (cluster.pools.empty()) lines = {nodes_text(cluster), network_text(cluster)};
  Rank first = 0;
  for (const Cluster& pool : cluster.pools) {
    lines.push_back(fmt::format("pool {}{}, ranks {}-{}, {}", pool.name,
                                pool.site.empty() ? "" : " in " + pool.site, first,
                                first + pool.gpus() - 1, nodes_text(pool)));
    lines.push_back(fmt::format("  {}; {}", network_text(pool), copies_text(pool)));
    first += pool.gpus();
  }
  for (const SiteLink& link : cluster.links)
    lines.push_back(
        fmt::format("link between {} and {}: {}", link.from, link.to, wire_text(link.wire)));
  for (const Side side : {Side::source, Side::target}) {
    if (!job.workload().on_host(side)) continue;
    const Rank rank = std::ranges::max(job.workload().ranks, {}, [&](Rank each) {
      return side == Side::source ? job.footprints[each].source_bytes
                                  : job.footprints[each].target_bytes;
    });
    lines.push_back(
        fmt::format("the {} lies in pinned host memory, behind PCIe of {} for each GPU alone",
                    side == Side::source ? "source" : "target",
                    rate_of_wire(job.topology.graph().gpus[rank].pcie)));
  }
  const HostCosts& host = job.topology.host();
  lines.push_back(
      fmt::format("{} host time {} per message, {} per bucket, {} per tensor",
                  cluster.pools.empty() ? copies_text(cluster) + ";" : "the slowest pool's",
                  format_seconds(host.per_message), format_seconds(host.per_bucket),
                  format_seconds(host.per_tensor)));
  if (host.per_launch > 0)
    lines.back() += fmt::format(", {} per launch", format_seconds(host.per_launch));
  if (!job.workload().quantizations.empty()) {
    lines.push_back(fmt::format("quantising reaches {:.3g}% of the memory's rate",
                                100 * job.topology.graph().quantize_efficiency));
  }
  lines.emplace_back(
      "links are shared max-min fairly, with no other traffic and no connection set-up");
  if (job.topology.graph().nccl.defaults) {
    lines.emplace_back(
        "NCCL's untouched defaults: PXN, fewer channels past 64 ranks, one group at a time");
  }
  return lines;
}

}  // namespace restitch
