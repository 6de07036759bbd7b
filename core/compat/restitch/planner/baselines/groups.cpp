#include "restitch/planner/baselines/groups.hpp"

namespace restitch {
namespace {

/// A bare preset leaves its size open, so it is given the nodes that the ranks need.
Topology topology_reaching(Cluster cluster, std::span<const Rank> ranks) {
  for (const Rank rank : ranks) cluster.nodes = std::max(cluster.nodes, cluster.node_of(rank) + 1);
  if (cluster.nics_per_node == 0) cluster.nics_per_node = cluster.gpus_per_node;
  return Topology(std::move(cluster));
}

}  // namespace

std::vector<std::vector<Rank>> by_domain(const Cluster& cluster, std::span<const Rank> ranks) {
  return by_domain(topology_reaching(cluster, ranks), ranks);
}

std::vector<Rank> ring_from(const Cluster& cluster, Rank root, std::span<const Rank> ranks,
                            int channel) {
  std::vector<Rank> all(ranks.begin(), ranks.end());
  all.push_back(root);
  return ring_from(topology_reaching(cluster, all), root, ranks, channel);
}

void reduce_into(Builder& builder, const Cluster& cluster, int round, std::span<const Slot> terms,
                 Slot sum, Range range) {
  reduce_into(builder, Topology(cluster), round, terms, sum, range);
}

std::vector<Slot> all_reduce(Builder& builder, const Cluster& cluster, int round,
                             std::span<const Slot> terms, Range range) {
  return all_reduce(builder, Topology(cluster), round, terms, range);
}

}  // namespace restitch
