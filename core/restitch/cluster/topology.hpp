#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "restitch/cluster/cluster.hpp"

namespace restitch {

using LinkId = int;

enum class Direction : std::uint8_t { out, in };

/// One direction of a port. The NICs of a GPU that has several count as one port.
struct Link {
  enum class Kind : std::uint8_t { nvlink, nic, uplink };

  Kind kind = Kind::nvlink;
  Direction direction = Direction::out;
  int owner = 0;         // the rank, NIC port or leaf
  double bandwidth = 0;  // nominal; 0 if dead
  double rate = 0;       // after efficiency
};

/// The links of a cluster and the routes over them. NIC port p of a node is on rail p, and a leaf
/// serves one rail of a pod: `nodes_per_leaf` consecutive nodes.
class Topology {
 public:
  explicit Topology(Cluster cluster);

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }
  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] int rails() const { return rails_; }
  [[nodiscard]] int rail_of(Rank rank) const;
  [[nodiscard]] int port_of(Rank rank) const;
  [[nodiscard]] int pod_of(Rank rank) const;
  [[nodiscard]] int leaf_of(Rank rank) const;

  [[nodiscard]] static LinkId nvlink(Rank rank, Direction direction);
  [[nodiscard]] LinkId nic(Rank rank, Direction direction) const;
  [[nodiscard]] LinkId uplink(Rank rank, Direction direction) const;

  [[nodiscard]] bool same_domain(Rank a, Rank b) const;
  /// Whether a transfer crosses uplinks that can hold it back. Non-blocking ones never can.
  [[nodiscard]] bool crosses_thin_spine(Rank from, Rank to) const;
  /// The NVLink or NIC that joins two ranks.
  [[nodiscard]] const Wire& wire(Rank a, Rank b) const;

  /// Appends the links that can limit a transfer between two different ranks.
  void append_route(Rank from, Rank to, std::vector<LinkId>& route) const;

  /// "NIC 3 of node 1, inbound"
  [[nodiscard]] std::string describe(LinkId link) const;

 private:
  Cluster cluster_;
  int rails_ = 0;
  std::vector<Link> links_;
};

}  // namespace restitch
