#include "restitch/planner/auto/readers.hpp"

#include <map>
#include <set>

namespace restitch {

std::vector<Rank> choose_readers(const Topology& topology, const LinkPrices& prices,
                                 std::vector<Rank> holders, const Receivers& receivers, int turn) {
  if (holders.size() == 1) return holders;
  // In the unit of LinkPrices.
  constexpr double message_cost = 0.02;
  constexpr double detour_cost = 1e9;
  std::map<int, const std::vector<Rank>*> needing;  // by domain
  std::set<int> needing_sites;
  for (const std::vector<Rank>& ranks : receivers) {
    needing[topology.domain_of(ranks[0])] = &ranks;
    needing_sites.insert(topology.site_of(ranks[0]));
  }
  const auto needs = [&](Rank rank) {
    const auto mates = needing.find(topology.domain_of(rank));
    return mates != needing.end() && std::ranges::binary_search(*mates->second, rank);
  };
  const auto cost_of_reading = [&](Rank rank) {
    double cost = prices.from_host(rank) + (needs(rank) ? 0 : message_cost);
    if (!needing.contains(topology.domain_of(rank)))
      cost += message_cost + std::min(prices.nic(rank, Direction::out), detour_cost);
    if (const int site = topology.site_of(rank); !needing_sites.contains(site))
      cost += std::min(prices.bridge(site, *needing_sites.begin()), detour_cost);
    return cost;
  };
  std::ranges::rotate(holders, holders.begin() + turn % std::ssize(holders));
  std::ranges::stable_sort(holders, {}, cost_of_reading);

  std::vector<Rank> readers;
  std::set<int> domains;
  std::set<int> sites;
  for (const Rank rank : holders) {
    const int domain = topology.domain_of(rank);
    const int site = topology.site_of(rank);
    const auto is_cheaper_than = [&](double price) {
      return prices.from_host(rank) < price + message_cost;
    };
    const bool reads =
        sites.empty() || (needing_sites.contains(site) && !sites.contains(site)) ||
        (domains.contains(domain)
             ? needs(rank) && is_cheaper_than(prices.nvlink(rank, Direction::in))
             : needing.contains(domain) && is_cheaper_than(prices.nic(rank, Direction::in)));
    if (!reads) continue;
    readers.push_back(rank);
    domains.insert(domain);
    // A reader whose NIC is dead may not be able to serve other domains.
    if (topology.links()[topology.nic(rank, Direction::out)].rate > 0) sites.insert(site);
  }
  std::ranges::sort(readers);
  return readers;
}

}  // namespace restitch
