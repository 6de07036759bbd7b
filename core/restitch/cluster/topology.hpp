#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "restitch/cluster/link_graph.hpp"

namespace restitch {

using LinkId = int;
using SiteSet = unsigned;  // a bit for each site

enum class Direction : std::uint8_t { out, in };

/// One direction of a port, an uplink or a bridge. The NICs of a GPU that has several count as one
/// port. Any two sites have a bridge here, which is dead where the graph has none, and whose `out`
/// leads from the earlier site. Over PCIe, `out` leads from the GPU to its host.
struct Link {
  enum class Kind : std::uint8_t { nvlink, nic, uplink, bridge, pcie };

  Kind kind = Kind::nvlink;
  Direction direction = Direction::out;
  int owner = 0;         // the rank, NIC port or switch; of a bridge, the site that it leaves
  double bandwidth = 0;  // nominal; 0 if dead
  double rate = 0;       // after efficiency
};

/// The links of a LinkGraph, numbered, and the routes over them.
class Topology {
 public:
  explicit Topology(Cluster cluster);
  /// The graph must pass `check_link_graph`. `described` is what `cluster()` gives; without nodes,
  /// that is `slowest_cluster` of all ranks.
  explicit Topology(LinkGraph graph, Cluster described = {});

  /// Under NCCL's defaults, routes and pair rates depend on who is in the communicator.
  void set_members(std::span<const Rank> ranks);

  [[nodiscard]] const LinkGraph& graph() const { return graph_; }
  /// For people to read. Nothing that plans, verifies or times may rely on it.
  [[nodiscard]] const Cluster& cluster() const { return cluster_; }
  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] const HostCosts& host() const { return graph_.host; }

  [[nodiscard]] int gpus() const { return static_cast<int>(graph_.gpus.size()); }
  [[nodiscard]] int domains() const { return graph_.gpus.back().domain + 1; }
  [[nodiscard]] int rails() const { return rails_; }
  [[nodiscard]] int node_of(Rank rank) const { return graph_.gpus[rank].node; }
  [[nodiscard]] int domain_of(Rank rank) const { return graph_.gpus[rank].domain; }
  [[nodiscard]] int port_of(Rank rank) const { return graph_.gpus[rank].port; }
  [[nodiscard]] int rail_of(Rank rank) const { return graph_.ports[port_of(rank)].rail; }
  [[nodiscard]] int leaf_of(Rank rank) const { return graph_.ports[port_of(rank)].leaf; }
  [[nodiscard]] int pod_of(Rank rank) const { return graph_.switches[leaf_of(rank)].pod; }
  [[nodiscard]] int sites() const { return static_cast<int>(tops_.size()); }
  [[nodiscard]] int site_of(Rank rank) const { return site_of_switch_[leaf_of(rank)]; }
  /// Ascending.
  [[nodiscard]] std::vector<int> sites_of(std::span<const Rank> ranks) const;
  [[nodiscard]] std::string site_name(int site) const;
  [[nodiscard]] double memory_bandwidth(Rank rank) const {
    return graph_.gpus[rank].memory_bandwidth;
  }

  [[nodiscard]] static LinkId nvlink(Rank rank, Direction direction) {
    return 2 * rank + static_cast<int>(direction);
  }
  [[nodiscard]] LinkId nic(Rank rank, Direction direction) const {
    return 2 * (gpus() + port_of(rank)) + static_cast<int>(direction);
  }
  /// That of the rank's leaf.
  [[nodiscard]] LinkId uplink(Rank rank, Direction direction) const {
    return uplinks_[leaf_of(rank)] + static_cast<int>(direction);
  }
  /// From one site to another.
  [[nodiscard]] LinkId bridge(int from, int to) const { return bridges_[from * sites() + to].link; }
  [[nodiscard]] LinkId pcie(Rank rank, Direction direction) const {
    return first_pcie_ + 2 * rank + static_cast<int>(direction);
  }

  [[nodiscard]] bool same_domain(Rank a, Rank b) const { return domain_of(a) == domain_of(b); }
  /// Whether a route may have more links than the ports of its two ends.
  [[nodiscard]] bool has_long_routes() const { return thin_ || !rail_mates_.empty(); }
  /// Whether any link between switches can hold a transfer back.
  [[nodiscard]] bool has_thin_spine() const { return thin_; }
  [[nodiscard]] bool crosses_thin_spine(Rank from, Rank to) const;
  /// The NVLink or NIC of `a` that leads to `b`.
  [[nodiscard]] const Wire& wire(Rank a, Rank b) const {
    return same_domain(a, b) ? graph_.gpus[a].nvlink : graph_.ports[port_of(a)].nic;
  }
  /// What a message meets: the worse of both ends' wires, with the latency of the whole route.
  [[nodiscard]] Wire joint_wire(Rank a, Rank b) const;

  /// Appends the links that can limit a transfer between two different ranks.
  void append_route(Rank from, Rank to, std::vector<LinkId>& route) const;

  /// Whether a NIC port has lost some of its bandwidth, or all, or two sites have no bridge.
  [[nodiscard]] bool has_faults() const;
  /// Whether any two GPUs share a NIC port.
  [[nodiscard]] bool shares_nics() const { return graph_.ports.size() < graph_.gpus.size(); }
  /// Whether anything but the links' own rates limits a pair of ranks.
  [[nodiscard]] bool caps_pairs() const;

  // The best that any of the ranks has, which sets a planner's pace. A NIC port counts as healthy,
  // with the bandwidth of all its NICs.
  [[nodiscard]] Wire fastest_nvlink(std::span<const Rank> ranks) const;
  [[nodiscard]] Wire fastest_nic(std::span<const Rank> ranks) const;
  /// A uniform cluster made of the ranks' worst parts, which set the pace of NCCL's own calls.
  [[nodiscard]] Cluster slowest_cluster(std::span<const Rank> ranks) const;

  /// "NIC 3 of node 1, inbound"
  [[nodiscard]] std::string describe(LinkId link) const;

 private:
  struct Crossing {
    LinkId link = -1;
    Wire wire;
  };

  void add_links(Link::Kind kind, int owner, double bandwidth, const Wire& wire);
  void add_sites();
  template <class Visit>
  void visit_spine(int from, int to, const Visit& visit) const;

  /// The rank by whose NIC a message leaves.
  [[nodiscard]] Rank exit_of(Rank from, Rank to) const;

  LinkGraph graph_;
  Cluster cluster_;
  std::vector<Link> links_;
  std::vector<LinkId> uplinks_;  // by switch, outbound
  std::vector<int> tops_;        // by site
  std::vector<int> site_of_switch_;
  std::vector<Crossing> bridges_;  // by the site left, then the site entered
  LinkId first_pcie_ = 0;
  std::vector<Rank> rail_mates_;  // by node and rail: a member with a live NIC there, or -1
  double pair_share_ = 1;         // of a NIC's pair rate
  int rails_ = 0;
  bool thin_ = false;
  bool far_ = false;  // whether a link between switches adds latency or caps a pair
};

}  // namespace restitch
