#pragma once

#include <span>
#include <vector>

#include "restitch/cluster/topology.hpp"

namespace restitch::collective {

/// The ranks of a collective that share an NVLink domain.
struct Domain {
  std::vector<Rank> members;   // ascending
  std::vector<Rank> gateways;  // one member for each live NIC port, or else the first member

  [[nodiscard]] Rank gateway(Index stripe) const { return gateways[stripe % gateways.size()]; }
  /// Every member, cyclically from `first`.
  [[nodiscard]] std::vector<Rank> starting_at(Rank first) const;
};

/// `ranks` is ascending, and so is the result.
std::vector<Domain> domains_of(const Topology& topology, std::span<const Rank> ranks);

/// The same, turned so that the domain of `root` comes first.
std::vector<Domain> domains_from(const Topology& topology, std::span<const Rank> ranks, Rank root);

/// How many stripes it takes to use every NIC: one within a single domain.
int stripe_count(std::span<const Domain> domains);

/// Throws NotApplicable where a dead NIC lies between two ranks.
void require_path(const Topology& topology, Rank from, Rank to);

}  // namespace restitch::collective
