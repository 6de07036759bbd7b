#include "restitch/planner/collective/group.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restitch/base/error.hpp"

namespace restitch::collective {
namespace {

bool has_live_nic(const Topology& topology, Rank rank) {
  return topology.links()[topology.nic(rank, Direction::out)].bandwidth > 0;
}

}  // namespace

std::vector<Rank> Domain::starting_at(Rank first) const {
  std::vector<Rank> order = members;
  std::ranges::rotate(order, std::ranges::find(order, first));
  return order;
}

std::vector<Domain> domains_of(const Topology& topology, std::span<const Rank> ranks) {
  std::vector<Domain> domains;
  for (const Rank rank : ranks) {
    if (domains.empty() || !topology.same_domain(domains.back().members.back(), rank)) {
      domains.emplace_back();
    }
    domains.back().members.push_back(rank);
    std::vector<Rank>& gateways = domains.back().gateways;
    if (has_live_nic(topology, rank) &&
        (gateways.empty() ||
         topology.nic(gateways.back(), Direction::out) != topology.nic(rank, Direction::out))) {
      gateways.push_back(rank);
    }
  }
  for (Domain& domain : domains) {
    if (domain.gateways.empty()) domain.gateways = {domain.members.front()};
  }
  return domains;
}

std::vector<Domain> domains_from(const Topology& topology, std::span<const Rank> ranks, Rank root) {
  std::vector<Domain> domains = domains_of(topology, ranks);
  std::ranges::rotate(domains, std::ranges::find_if(domains, [&](const Domain& domain) {
                        return topology.same_domain(domain.members.front(), root);
                      }));
  return domains;
}

int stripe_count(std::span<const Domain> domains) {
  if (domains.size() == 1) return 1;
  std::size_t fewest = domains.front().gateways.size();
  for (const Domain& domain : domains) fewest = std::min(fewest, domain.gateways.size());
  return static_cast<int>(fewest);
}

void require_path(const Topology& topology, Rank from, Rank to) {
  if (topology.same_domain(from, to)) return;
  for (const Rank rank : {from, to}) {
    if (!has_live_nic(topology, rank)) {
      throw NotApplicable(fmt::format("it would use the dead NIC of rank {}", rank));
    }
  }
}

}  // namespace restitch::collective
