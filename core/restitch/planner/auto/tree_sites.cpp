// The part of TreeGrower that takes a chunk from site to site.

#include "restitch/base/error.hpp"
#include "restitch/planner/auto/tree.hpp"

namespace restitch {
namespace {

// In the unit of LinkPrices.
constexpr double crossing_cost = 0.03;
constexpr double change_of_shift_cost = 0.02;

constexpr std::size_t gate_window = 4;

}  // namespace

double TreeGrower::cheapest_nic(int domain, Direction direction) const {
  double least = unlimited;
  for (const Rank rank : job_ranks_[domain]) least = std::min(least, prices_.nic(rank, direction));
  return least;
}

/// A few of the domains through which the chunk could enter or leave the site: those that have it
/// or need it, or else any of the job's.
std::vector<int> TreeGrower::gate_domains(int site, int turn) const {
  std::vector<int> own = sites_[site].reached;
  for (const std::vector<Rank>* ranks : sites_[site].receivers)
    own.push_back(domain_of_[ranks->front()]);
  const std::vector<int>& all = own.empty() ? domains_in_[site] : own;
  std::vector<int> gates;
  for (std::size_t i = 0; i < all.size() && gates.size() < gate_window; ++i) {
    const int domain = all[(i + turn) % all.size()];
    if (cheapest_nic(domain, out_) < unlimited) gates.push_back(domain);
  }
  return gates;
}

SiteTree TreeGrower::route_over_sites(SiteSet have, SiteSet want, int turn) const {
  const auto count = static_cast<int>(sites_.size());
  std::vector<double> exits(count, unlimited);
  std::vector<double> entries(count, unlimited);
  for (int site = 0; site < count; ++site) {
    for (const int domain : gate_domains(site, turn)) {
      exits[site] = std::min(exits[site], cheapest_nic(domain, out_));
      entries[site] = std::min(entries[site], cheapest_nic(domain, in_));
    }
  }
  std::vector costs(count, std::vector<double>(count, unlimited));
  for (int from = 0; from < count; ++from) {
    for (int to = 0; to < count; ++to) {
      if (from == to) continue;
      // A site that wants the chunk takes it in whatever the tree.
      costs[from][to] = crossing_cost + exits[from] + ((want >> to & 1) != 0 ? 0 : entries[to]) +
                        (reversed_ ? prices_.bridge(to, from) : prices_.bridge(from, to));
    }
  }
  return cheapest_site_tree(have, want, costs);
}

void TreeGrower::cross(SiteTree::Edge edge, int turn) {
  Site& site = sites_[edge.to];
  const std::vector<int> gates = gate_domains(edge.to, turn);
  if (gates.empty()) throw NotApplicable("no live NIC leads into a site that needs one");
  const int gate = std::ranges::min(gates, {}, [&](int domain) {
    return cheapest_nic(domain, out_) + (site.receivers.empty() ? cheapest_nic(domain, in_) : 0);
  });
  const auto needing = std::ranges::find(
      site.receivers, gate, [&](const auto* ranks) { return domain_of_[ranks->front()]; });
  const bool passes_through = needing == site.receivers.end();
  turn_ = turn / static_cast<int>(gates.size()) + turn;
  const Rank entry = cheapest_entry(passes_through ? job_ranks_[gate] : **needing, turn_);
  send_over_network(cheapest_exit(sites_[edge.from], entry), entry,
                    !passes_through && std::ranges::binary_search(**needing, entry));
  site.seeded = site.reached.size();
}

void TreeGrower::spread_over_sites(std::span<const Rank> seeds, const Receivers& receivers,
                                   int turn) {
  // A seed behind dead NICs serves its own domain, and no other.
  SiteSet have = 0;
  for (const Rank seed : seeds) {
    const SiteSet site = 1U << site_of_[seed];
    if ((have & site) == 0 && cheapest_nic(domain_of_[seed], out_) < unlimited) have |= site;
  }
  SiteSet want = 0;
  for (const std::vector<Rank>& ranks : receivers) {
    if (vertices_in_[domain_of_[ranks[0]]].empty()) want |= 1U << site_of_[ranks[0]];
  }

  const Ways& ways = prices_.ways();
  SiteTree best;
  int best_shift = 0;
  for (int shift = 0; shift < ways.shifts(); ++shift) {
    prices_.set_shift(shift);
    SiteTree tree = (want & ~have) == 0 ? SiteTree{.cost = 0} : route_over_sites(have, want, turn);
    for (const std::span<const Rank> ends : {seeds, receivers.empty() ? seeds : receivers[0]}) {
      if (std::ranges::none_of(ends, [&](Rank rank) { return ways.shift_of(rank) == shift; }))
        tree.cost += change_of_shift_cost;
    }
    if (tree.cost < best.cost) std::tie(best, best_shift) = std::pair{std::move(tree), shift};
  }
  if (best.cost == unlimited) throw NotApplicable("no links and live NICs lead to every site");

  prices_.set_shift(best_shift);
  for (int site = 0; site < std::ssize(sites_); ++site) {
    if (((want & ~have) >> site & 1) == 0) spread_within(sites_[site], turn);
  }
  for (const SiteTree::Edge edge : best.edges) {
    cross(edge, turn);
    spread_within(sites_[edge.to], turn);
  }
  prices_.set_shift(LinkPrices::any_shift);
}

}  // namespace restitch
