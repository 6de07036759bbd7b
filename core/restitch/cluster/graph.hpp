#pragma once

#include <boost/graph/adjacency_list.hpp>
#include <cstdint>
#include <span>

#include "restitch/cluster/topology.hpp"

namespace restitch {

struct Device {
  enum class Kind : std::uint8_t { gpu, nvswitch, nic, leaf, spine };

  Kind kind = Kind::gpu;
  Rank rank = 0;  // the GPU, or the first that the device serves
};

struct Cable {
  LinkId link = -1;  // -1 between a GPU and its NIC, which is as fast as the NIC
  double bandwidth = 0;
};

using ClusterGraph =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, Device, Cable>;

/// The part of a cluster that `ranks` can use among themselves. Vertex i is `ranks[i]`.
ClusterGraph make_graph(const Topology& topology, std::span<const Rank> ranks);

}  // namespace restitch
