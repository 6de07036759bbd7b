#include "restitch/cluster/graph.hpp"

#include <map>

namespace restitch {

ClusterGraph make_graph(const Topology& topology, std::span<const Rank> ranks) {
  using Kind = Device::Kind;
  ClusterGraph graph;
  std::map<int, int> domain_sizes;
  for (const Rank rank : ranks) {
    boost::add_vertex(Device{Kind::gpu, rank}, graph);
    ++domain_sizes[topology.domain_of(rank)];
  }

  std::map<std::pair<Kind, int>, std::size_t> vertices;
  const auto device = [&](Kind kind, int number, Rank rank) {
    const auto [entry, is_new] =
        vertices.emplace(std::pair{kind, number}, boost::num_vertices(graph));
    if (is_new) boost::add_vertex(Device{kind, rank}, graph);
    return entry->second;
  };
  const auto join = [&](std::size_t lower, std::size_t upper, LinkId up, LinkId down,
                        double bandwidth) {
    if (boost::edge(lower, upper, graph).second) return;
    boost::add_edge(lower, upper, Cable{up, bandwidth}, graph);
    boost::add_edge(upper, lower, Cable{down, bandwidth}, graph);
  };
  const auto bandwidth = [&](LinkId link) { return topology.links()[link].bandwidth; };

  for (std::size_t gpu = 0; gpu < ranks.size(); ++gpu) {
    const Rank rank = ranks[gpu];
    if (domain_sizes[topology.domain_of(rank)] > 1) {
      join(gpu, device(Kind::nvswitch, topology.domain_of(rank), rank),
           Topology::nvlink(rank, Direction::out), Topology::nvlink(rank, Direction::in),
           bandwidth(Topology::nvlink(rank, Direction::out)));
    }
    if (domain_sizes.size() == 1) continue;
    const std::size_t nic = device(Kind::nic, topology.port_of(rank), rank);
    const std::size_t leaf = device(Kind::leaf, topology.leaf_of(rank), rank);
    const LinkId nic_out = topology.nic(rank, Direction::out);
    const LinkId uplink_out = topology.uplink(rank, Direction::out);
    join(gpu, nic, -1, -1, bandwidth(nic_out));
    join(nic, leaf, nic_out, topology.nic(rank, Direction::in), bandwidth(nic_out));
    join(leaf, device(Kind::spine, 0, rank), uplink_out, topology.uplink(rank, Direction::in),
         bandwidth(uplink_out));
  }
  return graph;
}

}  // namespace restitch
