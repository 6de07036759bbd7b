#include "restitch/cluster/topology.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

namespace restitch {
namespace {

Wire worse_wire(const Wire& a, const Wire& b) {
  return {std::min(a.bandwidth, b.bandwidth), std::max(a.latency, b.latency),
          std::min(a.efficiency, b.efficiency), std::min(a.pair_rate, b.pair_rate)};
}

template <class WireOf>
Wire fastest_wire(std::span<const Rank> ranks, const WireOf& wire_of) {
  return wire_of(std::ranges::max(ranks, {}, [&](Rank rank) {
    const Wire wire = wire_of(rank);
    return wire.bandwidth * wire.efficiency;
  }));
}

}  // namespace

Topology::Topology(Cluster cluster) : Topology(link_graph_of(cluster)) {
  cluster_ = std::move(cluster);
}

Topology::Topology(LinkGraph graph, Cluster described)
    : graph_(std::move(graph)), cluster_(std::move(described)) {
  for (Rank rank = 0; rank < gpus(); ++rank) {
    const Wire& wire = graph_.gpus[rank].nvlink;
    add_links(Link::Kind::nvlink, rank, wire.bandwidth, wire);
  }
  for (int id = 0; id < std::ssize(graph_.ports); ++id) {
    const LinkGraph::Port& port = graph_.ports[id];
    add_links(Link::Kind::nic, id, port.bandwidth, port.nic);
    rails_ = std::max(rails_, port.rail + 1);
  }
  for (int id = 0; id < std::ssize(graph_.switches); ++id) {
    const LinkGraph::Switch& each = graph_.switches[id];
    uplinks_.push_back(static_cast<LinkId>(links_.size()));
    if (each.parent < 0) continue;
    add_links(Link::Kind::uplink, id, each.uplink.bandwidth, each.uplink);
    thin_ = thin_ || each.blocking;
  }
  add_sites();
  first_pcie_ = static_cast<LinkId>(links_.size());
  for (Rank rank = 0; rank < gpus(); ++rank)
    add_links(Link::Kind::pcie, rank, graph_.gpus[rank].pcie.bandwidth, graph_.gpus[rank].pcie);
  if (cluster_.nodes > 0 || gpus() == 0) return;
  std::vector<Rank> all(gpus());
  std::iota(all.begin(), all.end(), 0);
  cluster_ = slowest_cluster(all);
}

void Topology::add_links(Link::Kind kind, int owner, double bandwidth, const Wire& wire) {
  for (const Direction direction : {Direction::out, Direction::in})
    links_.push_back({kind, direction, owner, bandwidth, bandwidth * wire.efficiency});
  if (kind == Link::Kind::uplink || kind == Link::Kind::bridge)
    far_ = far_ || wire.latency > 0 || wire.pair_rate < unlimited;
}

void Topology::add_sites() {
  const auto count = static_cast<int>(graph_.switches.size());
  site_of_switch_.resize(count);
  for (int id = 0; id < count; ++id) {
    if (graph_.switches[id].parent >= 0) continue;
    site_of_switch_[id] = sites();
    tops_.push_back(id);
  }
  for (int id = count - 1; id >= 0; --id) {
    if (const int parent = graph_.switches[id].parent; parent >= 0)
      site_of_switch_[id] = site_of_switch_[parent];
  }
  thin_ = thin_ || sites() > 1;
  bridges_.resize(tops_.size() * tops_.size());
  for (int a = 0; a < sites(); ++a) {
    for (int b = a + 1; b < sites(); ++b) {
      const auto given = std::ranges::find_if(graph_.bridges, [&](const LinkGraph::Bridge& each) {
        return std::minmax(each.from, each.to) == std::minmax(tops_[a], tops_[b]);
      });
      const Wire wire = given != graph_.bridges.end() ? given->wire : Wire{};
      const auto link = static_cast<LinkId>(links_.size());
      add_links(Link::Kind::bridge, a, wire.bandwidth, wire);
      links_.back().owner = b;
      bridges_[a * sites() + b] = {link, wire};
      bridges_[b * sites() + a] = {link + 1, wire};
    }
  }
}

std::vector<int> Topology::sites_of(std::span<const Rank> ranks) const {
  std::set<int> found;
  for (const Rank rank : ranks) found.insert(site_of(rank));
  return {found.begin(), found.end()};
}

std::string Topology::site_name(int site) const {
  const std::string& name = graph_.switches[tops_[site]].site;
  if (!name.empty()) return name;
  return cluster_.pools.empty() ? fmt::format("switch {}", tops_[site]) : "(unnamed)";
}

void Topology::set_members(std::span<const Rank> ranks) {
  if (!graph_.nccl.defaults) return;
  // Past twice its 32 channels, a communicator gives each network peer one channel in place of two.
  // A pair then reached 15 GB/s, where two channels reach 39.5 (NVIDIA/nccl issue 1272).
  constexpr std::size_t most_ranks_with_two_channels = 64;
  if (ranks.size() > most_ranks_with_two_channels) pair_share_ = 15 / 39.5;
  rail_mates_.assign(static_cast<std::size_t>(node_of(gpus() - 1) + 1) * rails_, -1);
  for (const Rank rank : ranks) {
    Rank& mate = rail_mates_[node_of(rank) * rails_ + rail_of(rank)];
    if (mate < 0 && graph_.ports[port_of(rank)].bandwidth > 0) mate = rank;
  }
}

/// With PXN, a message crosses to the receiver's rail within the sender's node.
Rank Topology::exit_of(Rank from, Rank to) const {
  if (rail_mates_.empty() || rail_of(from) == rail_of(to)) return from;
  const Rank mate = rail_mates_[node_of(from) * rails_ + rail_of(to)];
  return mate >= 0 && same_domain(from, mate) ? mate : from;
}

/// Calls `visit(link, wire, blocking)` for each link from one switch to another, in order. A parent
/// has a higher number than its child, so the lower of the two is never above the other.
template <class Visit>
void Topology::visit_spine(int from, int to, const Visit& visit) const {
  if (from == to) return;
  const LinkGraph::Switch& near = graph_.switches[from];
  const LinkGraph::Switch& far = graph_.switches[to];
  if (near.parent >= 0 && (from < to || far.parent < 0)) {
    visit(uplinks_[from], near.uplink, near.blocking);
    visit_spine(near.parent, to, visit);
  } else if (far.parent >= 0) {
    visit_spine(from, far.parent, visit);
    visit(uplinks_[to] + 1, far.uplink, far.blocking);
  } else {
    const Crossing& crossing = bridges_[site_of_switch_[from] * sites() + site_of_switch_[to]];
    visit(crossing.link, crossing.wire, true);
  }
}

bool Topology::crosses_thin_spine(Rank from, Rank to) const {
  if (!thin_ || same_domain(from, to)) return false;
  bool crosses = false;
  visit_spine(leaf_of(from), leaf_of(to),
              [&](LinkId, const Wire&, bool blocking) { crosses = crosses || blocking; });
  return crosses;
}

Wire Topology::joint_wire(Rank a, Rank b) const {
  Wire joint = worse_wire(wire(a, b), wire(b, a));
  if (same_domain(a, b)) return joint;
  joint.pair_rate *= pair_share_;
  if (!far_) return joint;
  visit_spine(leaf_of(a), leaf_of(b), [&](LinkId, const Wire& crossed, bool) {
    joint.latency += crossed.latency;
    joint.pair_rate = std::min(joint.pair_rate, crossed.pair_rate);
  });
  return joint;
}

void Topology::append_route(Rank from, Rank to, std::vector<LinkId>& route) const {
  if (same_domain(from, to)) {
    route.push_back(nvlink(from, Direction::out));
    route.push_back(nvlink(to, Direction::in));
    return;
  }
  if (const Rank exit = exit_of(from, to); exit != from) {
    append_route(from, exit, route);
    from = exit;
  }
  route.push_back(nic(from, Direction::out));
  if (thin_) {
    visit_spine(leaf_of(from), leaf_of(to), [&](LinkId link, const Wire&, bool blocking) {
      if (blocking) route.push_back(link);
    });
  }
  route.push_back(nic(to, Direction::in));
}

bool Topology::has_faults() const {
  if (2 * graph_.bridges.size() + tops_.size() < bridges_.size()) return true;
  return std::ranges::any_of(graph_.ports, [](const LinkGraph::Port& port) {
    return port.bandwidth < port.nic.bandwidth * port.nics * (1 - 1e-9);
  });
}

bool Topology::caps_pairs() const {
  const auto caps = [](const Wire& wire) { return wire.pair_rate < unlimited; };
  return far_ || std::ranges::any_of(graph_.gpus, caps, &LinkGraph::Gpu::nvlink) ||
         std::ranges::any_of(graph_.ports, caps, &LinkGraph::Port::nic);
}

Wire Topology::fastest_nvlink(std::span<const Rank> ranks) const {
  return fastest_wire(ranks, [&](Rank rank) { return graph_.gpus[rank].nvlink; });
}

Wire Topology::fastest_nic(std::span<const Rank> ranks) const {
  return fastest_wire(ranks, [&](Rank rank) {
    const LinkGraph::Port& port = graph_.ports[port_of(rank)];
    Wire wire = port.nic;
    wire.bandwidth *= port.nics;
    wire.pair_rate *= pair_share_;
    return wire;
  });
}

Cluster Topology::slowest_cluster(std::span<const Rank> ranks) const {
  const LinkGraph::Gpu& first = graph_.gpus[ranks.front()];
  const int nodes = graph_.gpus.back().node + 1;
  Cluster cluster{.preset = "custom",
                  .nodes = nodes,
                  .gpus_per_node = static_cast<int>(ceil_div(gpus(), nodes)),
                  .nodes_per_domain = static_cast<int>(ceil_div(nodes, domains())),
                  .nvlink = first.nvlink,
                  .in_switch_reduction = graph_.in_switch_reduction,
                  .nic = graph_.ports[first.port].nic,
                  .nics_per_node = rails_ * graph_.ports[first.port].nics,
                  .gpu_memory = first.memory,
                  .host = graph_.host,
                  .nccl = graph_.nccl,
                  .quantize_efficiency = graph_.quantize_efficiency};
  for (const Rank rank : ranks) {
    const LinkGraph::Gpu& gpu = graph_.gpus[rank];
    cluster.nvlink = worse_wire(cluster.nvlink, gpu.nvlink);
    cluster.nic = worse_wire(cluster.nic, graph_.ports[gpu.port].nic);
    cluster.gpu_memory = std::min(cluster.gpu_memory, gpu.memory);
    cluster.memory_bandwidth = std::min(cluster.memory_bandwidth, gpu.memory_bandwidth);
  }
  return cluster;
}

std::string Topology::describe(LinkId link) const {
  const int owner = links_[link].owner;
  const bool outbound = links_[link].direction == Direction::out;
  const char* way = outbound ? "outbound" : "inbound";
  if (links_[link].kind == Link::Kind::nvlink)
    return fmt::format("NVLink of rank {}, {}", owner, way);
  if (links_[link].kind == Link::Kind::pcie)
    return fmt::format("PCIe of rank {}, {} its host", owner, outbound ? "to" : "from");
  if (links_[link].kind == Link::Kind::bridge) {
    return fmt::format("{}link from {} to {}", links_[link].bandwidth == 0 ? "the missing " : "",
                       site_name(owner), site_name(links_[outbound ? link + 1 : link - 1].owner));
  }
  if (links_[link].kind == Link::Kind::uplink) {
    const auto port = std::ranges::find(graph_.ports, owner, &LinkGraph::Port::leaf);
    return port == graph_.ports.end()
               ? fmt::format("uplink of switch {}, {}", owner, way)
               : fmt::format("spine uplink of leaf {} (rail {}), {}", owner, port->rail, way);
  }
  const auto user = std::ranges::find(graph_.gpus, owner, &LinkGraph::Gpu::port);
  if (user == graph_.gpus.end()) return fmt::format("unused NIC port {}, {}", owner, way);
  const int nics = graph_.ports[owner].nics;
  const int first = graph_.ports[owner].rail * nics;
  return nics == 1
             ? fmt::format("NIC {} of node {}, {}", first, user->node, way)
             : fmt::format("NICs {}-{} of node {}, {}", first, first + nics - 1, user->node, way);
}

}  // namespace restitch
