#pragma once

#include <span>
#include <vector>

#include "restitch/planner/auto/prices.hpp"
#include "restitch/planner/auto/routes.hpp"
#include "restitch/planner/auto/site_tree.hpp"

namespace restitch {

/// Grows a tree from the ranks that have something to the ranks that want it, over the cheapest
/// links, and charges those links. A reduction is the same tree with every edge turned round.
/// The tree enters each site once, and spreads within a site from what that site has.
class TreeGrower {
 public:
  struct Vertex {
    Rank rank = 0;
    int parent = -1;  // -1: had it from the start
    int depth = 0;    // in network hops
    int local_depth = 0;
    bool wanted = false;  // false: a seed or a relay
  };

  TreeGrower(const Job& job, LinkPrices& prices, const Tuning& tuning);

  /// Until this is called, a relay is used only where there is no other way.
  void allow_relays() { relay_cost_ = 0.08; }

  /// Parents come before their children, and the seeds first, in the order given.
  const std::vector<Vertex>& grow(std::span<const Rank> seeds, const Receivers& receivers,
                                  Index bytes, int turn, bool reversed);

  /// The rank through which a chunk best enters the domain of these receivers; it may be a relay.
  [[nodiscard]] Rank cheapest_entry(const std::vector<Rank>& receivers, int turn) const;

 private:
  struct Exit {
    double cost = unlimited;
    int vertex = -1;
    Rank relay = -1;
  };

  /// One site's part in the tree being grown.
  struct Site {
    std::vector<int> reached;  // domains, seeded ones first
    std::size_t seeded = 0;
    std::vector<const std::vector<Rank>*> receivers;  // by domain
  };

  void spread_within(const Site& site, int turn);
  // In tree_sites.cpp.
  void spread_over_sites(std::span<const Rank> seeds, const Receivers& receivers, int turn);
  [[nodiscard]] SiteTree route_over_sites(SiteSet have, SiteSet want, int turn) const;
  [[nodiscard]] std::vector<int> gate_domains(int site, int turn) const;
  [[nodiscard]] double cheapest_nic(int domain, Direction direction) const;
  void cross(SiteTree::Edge edge, int turn);

  /// `way_in(rank)` is what it costs to bring the chunk to the rank's NIC.
  template <class WayIn>
  Rank cheapest_entry(const std::vector<Rank>& receivers, int turn, const WayIn& way_in) const;
  int add(Rank rank, int parent, bool wanted);
  int send_over_network(const Exit& exit, Rank to, bool wanted);
  void fan_out(const std::vector<Rank>& receivers);
  [[nodiscard]] Exit cheapest_in_domain(int domain, Rank to) const;
  [[nodiscard]] Exit cheapest_exit(const Site& site, Rank to) const;
  void consider_exits(int domain, Rank to, Exit& best) const;
  [[nodiscard]] double between(Rank from, Rank to) const {
    return reversed_ ? prices_.between(to, from) : prices_.between(from, to);
  }

  bool nic_caps_pairs_;
  bool thin_spine_;
  LinkPrices& prices_;
  Spread spread_;
  bool second_copies_;
  // In the unit of LinkPrices: what must be saved on links to justify one more message or hop.
  double relay_cost_ = 1e13;
  double depth_cost_;
  double fan_out_depth_cost_;                 // of a hop within a domain
  std::vector<std::vector<Rank>> job_ranks_;  // by domain
  std::vector<int> domain_of_;
  std::vector<int> site_of_;                  // by rank
  std::vector<std::vector<int>> domains_in_;  // of the job, by site

  // Of the tree being grown.
  std::vector<Vertex> vertices_;
  std::vector<std::vector<int>> vertices_in_;  // by domain
  std::vector<bool> has_it_;                   // by rank
  std::vector<Site> sites_;
  Index bytes_ = 0;
  int turn_ = 0;
  bool reversed_ = false;
  Direction out_ = Direction::out;
  Direction in_ = Direction::in;
};

}  // namespace restitch
