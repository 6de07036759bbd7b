#include "restitch/cluster/topology.hpp"

#include <fmt/core.h>

namespace restitch {

Topology::Topology(Cluster cluster)
    : cluster_(std::move(cluster)),
      rails_(std::min(cluster_.nics_per_node, cluster_.gpus_per_node)) {
  const Cluster& c = cluster_;
  const auto add_pair = [&](Link::Kind kind, int owner, double bandwidth, double efficiency) {
    for (const Direction direction : {Direction::out, Direction::in}) {
      links_.push_back({kind, direction, owner, bandwidth, bandwidth * efficiency});
    }
  };
  for (Rank rank = 0; rank < c.gpus(); ++rank)
    add_pair(Link::Kind::nvlink, rank, c.nvlink.bandwidth, c.nvlink.efficiency);

  std::vector<double> nics(static_cast<std::size_t>(c.nodes) * c.nics_per_node, c.nic.bandwidth);
  for (const NicFault& fault : c.faults)
    nics[fault.node * c.nics_per_node + fault.nic] = fault.bandwidth;
  const int nics_per_port = c.nics_per_node / rails_;
  for (int port = 0; port < c.nodes * rails_; ++port) {
    double bandwidth = 0;
    for (int k = 0; k < nics_per_port; ++k) bandwidth += nics[port * nics_per_port + k];
    add_pair(Link::Kind::nic, port, bandwidth, c.nic.efficiency);
  }

  const double uplink_bandwidth =
      c.nodes_per_leaf * nics_per_port * c.nic.bandwidth / c.oversubscription;
  for (int leaf = 0; leaf < ceil_div(c.nodes, c.nodes_per_leaf) * rails_; ++leaf) {
    add_pair(Link::Kind::uplink, leaf, uplink_bandwidth, c.nic.efficiency);
  }
}

int Topology::rail_of(Rank rank) const {
  return rank % cluster_.gpus_per_node * rails_ / cluster_.gpus_per_node;
}

int Topology::port_of(Rank rank) const { return cluster_.node_of(rank) * rails_ + rail_of(rank); }

int Topology::pod_of(Rank rank) const { return cluster_.node_of(rank) / cluster_.nodes_per_leaf; }

int Topology::leaf_of(Rank rank) const { return pod_of(rank) * rails_ + rail_of(rank); }

LinkId Topology::nvlink(Rank rank, Direction direction) {
  return 2 * rank + static_cast<int>(direction);
}

LinkId Topology::nic(Rank rank, Direction direction) const {
  return 2 * (cluster_.gpus() + port_of(rank)) + static_cast<int>(direction);
}

LinkId Topology::uplink(Rank rank, Direction direction) const {
  return 2 * (cluster_.gpus() + cluster_.nodes * rails_ + leaf_of(rank)) +
         static_cast<int>(direction);
}

bool Topology::same_domain(Rank a, Rank b) const {
  return cluster_.domain_of(a) == cluster_.domain_of(b);
}

bool Topology::crosses_thin_spine(Rank from, Rank to) const {
  return cluster_.oversubscription > 1 && !same_domain(from, to) && leaf_of(from) != leaf_of(to);
}

const Wire& Topology::wire(Rank a, Rank b) const {
  return same_domain(a, b) ? cluster_.nvlink : cluster_.nic;
}

void Topology::append_route(Rank from, Rank to, std::vector<LinkId>& route) const {
  if (same_domain(from, to)) {
    route.push_back(nvlink(from, Direction::out));
    route.push_back(nvlink(to, Direction::in));
    return;
  }
  route.push_back(nic(from, Direction::out));
  if (crosses_thin_spine(from, to)) {
    route.push_back(uplink(from, Direction::out));
    route.push_back(uplink(to, Direction::in));
  }
  route.push_back(nic(to, Direction::in));
}

std::string Topology::describe(LinkId link) const {
  const int owner = links_[link].owner;
  const char* way = links_[link].direction == Direction::out ? "outbound" : "inbound";
  const int nics = cluster_.nics_per_node / rails_;
  const int first_nic = owner % rails_ * nics;
  switch (links_[link].kind) {
    case Link::Kind::nvlink:
      return fmt::format("NVLink of rank {}, {}", owner, way);
    case Link::Kind::nic:
      return nics == 1 ? fmt::format("NIC {} of node {}, {}", first_nic, owner / rails_, way)
                       : fmt::format("NICs {}-{} of node {}, {}", first_nic, first_nic + nics - 1,
                                     owner / rails_, way);
    default:
      return fmt::format("spine uplink of leaf {} (rail {}), {}", owner, owner % rails_, way);
  }
}

}  // namespace restitch
