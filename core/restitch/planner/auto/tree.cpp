#include "restitch/planner/auto/tree.hpp"

#include "restitch/base/error.hpp"

namespace restitch {
namespace {

// What one more hop in a row costs, in the unit of LinkPrices. The first two only break ties, and
// the last outweighs all but a link that is nearly full.
constexpr double local_depth_cost = 0.04;
constexpr double network_depth_cost = 0.03;
constexpr double shallow_depth_cost = 0.5;

/// How many domains that hold a chunk are considered for each network hop.
constexpr std::size_t seed_window = 8;

/// Visits all items, starting at the `turn`-th, so that ties fall to each in turn.
template <class Item, class Visit>
void visit_in_turn(const std::vector<Item>& items, int turn, Visit visit) {
  for (std::size_t i = 0; i < items.size(); ++i) visit(items[(i + turn) % items.size()]);
}

}  // namespace

TreeGrower::TreeGrower(const Job& job, LinkPrices& prices, const Tuning& tuning)
    : nic_caps_pairs_(job.topology.fastest_nic(job.workload().ranks).pair_rate != unlimited),
      thin_spine_(job.topology.has_thin_spine() && job.topology.sites() == 1),
      prices_(prices),
      spread_(tuning.spread),
      second_copies_(tuning.second_copies && spread_ != Spread::tree &&
                     tuning.nic_use == NicUse::all),
      depth_cost_(spread_ == Spread::tree ? shallow_depth_cost : network_depth_cost),
      fan_out_depth_cost_(spread_ == Spread::tree || tuning.periodic ? shallow_depth_cost
                                                                     : local_depth_cost),
      job_ranks_(job.topology.domains()),
      domains_in_(job.topology.sites()),
      vertices_in_(job.topology.domains()),
      has_it_(job.topology.gpus()),
      sites_(domains_in_.size()) {
  for (Rank rank = 0; rank < job.topology.gpus(); ++rank) {
    domain_of_.push_back(job.topology.domain_of(rank));
    site_of_.push_back(job.topology.site_of(rank));
  }
  for (const Rank rank : job.workload().ranks) {
    std::vector<Rank>& mates = job_ranks_[domain_of_[rank]];
    if (mates.empty()) domains_in_[site_of_[rank]].push_back(domain_of_[rank]);
    mates.push_back(rank);
  }
}

int TreeGrower::add(Rank rank, int parent, bool wanted) {
  Vertex vertex{.rank = rank, .parent = parent, .wanted = wanted};
  const int domain = domain_of_[rank];
  if (parent >= 0) {
    const Vertex& above = vertices_[parent];
    const bool local = domain_of_[above.rank] == domain;
    vertex.depth = above.depth + (local ? 0 : 1);
    vertex.local_depth = local ? above.local_depth + 1 : 0;
    prices_.load(reversed_ ? rank : above.rank, reversed_ ? above.rank : rank, bytes_);
  }
  if (vertices_in_[domain].empty()) sites_[site_of_[rank]].reached.push_back(domain);
  vertices_in_[domain].push_back(static_cast<int>(vertices_.size()));
  has_it_[rank] = true;
  vertices_.push_back(vertex);
  return vertices_in_[domain].back();
}

/// `to` may be -1, for a receiver that is yet to be chosen.
TreeGrower::Exit TreeGrower::cheapest_in_domain(int domain, Rank to) const {
  Exit best;
  visit_in_turn(vertices_in_[domain], turn_, [&](int index) {
    const Vertex& vertex = vertices_[index];
    const double cost = prices_.nvlink(vertex.rank, out_) +
                        fan_out_depth_cost_ * vertex.local_depth + depth_cost_ * vertex.depth +
                        (to < 0 ? 0 : between(vertex.rank, to));
    if (cost < best.cost) best = {cost, index};
  });
  return best;
}

void TreeGrower::consider_exits(int domain, Rank to, Exit& best) const {
  if (domain == domain_of_[to]) return;
  visit_in_turn(vertices_in_[domain], turn_, [&](int index) {
    const Vertex& vertex = vertices_[index];
    const double cost = prices_.nic(vertex.rank, out_) + depth_cost_ * vertex.depth +
                        local_depth_cost * vertex.local_depth + between(vertex.rank, to);
    if (cost < best.cost) best = {cost, index};
  });
  if (best.cost <= relay_cost_) return;
  const Exit feeder = cheapest_in_domain(domain, -1);
  visit_in_turn(job_ranks_[domain], turn_, [&](Rank relay) {
    const double cost =
        feeder.cost + relay_cost_ + prices_.nvlink(relay, in_) + prices_.nic(relay, out_);
    if (has_it_[relay] || cost >= best.cost) return;
    const double total = cost + between(vertices_[feeder.vertex].rank, relay) + between(relay, to);
    if (total < best.cost) best = {total, feeder.vertex, relay};
  });
}

TreeGrower::Exit TreeGrower::cheapest_exit(const Site& site, Rank to) const {
  Exit best;
  const std::vector<int>& reached = site.reached;
  const std::size_t passed_on = reached.size() - site.seeded;
  const bool joins_ring = vertices_in_[domain_of_[to]].empty() && &site == &sites_[site_of_[to]];
  if (passed_on > 0) consider_exits(reached.back(), to, best);
  if (spread_ == Spread::ring && passed_on > 0 && joins_ring) return best;
  // The parents that a chain, and trees of two and four children, would choose.
  if (passed_on > 1) consider_exits(reached[reached.size() - 2], to, best);
  if (passed_on > 2) consider_exits(reached[site.seeded + (passed_on - 1) / 2], to, best);
  if (passed_on > 4) consider_exits(reached[site.seeded + (passed_on - 1) / 4], to, best);
  for (std::size_t i = 0; i < site.seeded && (i < seed_window || best.vertex < 0); ++i)
    consider_exits(reached[(turn_ + domain_of_[to] + i) % site.seeded], to, best);
  return best;
}

Rank TreeGrower::cheapest_entry(const std::vector<Rank>& receivers, int turn) const {
  return cheapest_entry(receivers, turn, [](Rank) { return 0.0; });
}

template <class WayIn>
Rank TreeGrower::cheapest_entry(const std::vector<Rank>& receivers, int turn,
                                const WayIn& way_in) const {
  Rank best = receivers.front();
  double least = unlimited;
  const auto consider = [&](Rank rank, double cost) {
    if (cost < least) std::tie(best, least) = std::pair{rank, cost};
  };
  // A receiver that takes the chunk from the network is spared a trip over its NVLink.
  visit_in_turn(receivers, turn, [&](Rank rank) {
    consider(rank, way_in(rank) + prices_.nic(rank, in_) - prices_.nvlink(rank, in_));
  });
  if (least <= relay_cost_) return best;
  visit_in_turn(job_ranks_[domain_of_[receivers[0]]], turn, [&](Rank rank) {
    consider(rank,
             way_in(rank) + prices_.nic(rank, in_) + prices_.nvlink(rank, out_) + relay_cost_);
  });
  return best;
}

int TreeGrower::send_over_network(const Exit& exit, Rank to, bool wanted) {
  if (exit.vertex < 0) throw NotApplicable("no live NIC leads to a rank that needs one");
  return add(to, exit.relay >= 0 ? add(exit.relay, exit.vertex, false) : exit.vertex, wanted);
}

void TreeGrower::fan_out(const std::vector<Rank>& receivers) {
  visit_in_turn(receivers, turn_, [&](Rank rank) {
    if (has_it_[rank]) return;
    const Exit local = cheapest_in_domain(domain_of_[rank], rank);
    // Where NVLink is the limit, the network takes a second copy into the domain.
    const double saved =
        local.cost + prices_.nvlink(rank, in_) - prices_.nic(rank, in_) - relay_cost_;
    const Exit remote =
        saved > 0 && second_copies_ ? cheapest_exit(sites_[site_of_[rank]], rank) : Exit{};
    if (remote.cost < saved && remote.relay < 0) {
      send_over_network(remote, rank, true);
    } else {
      add(rank, local.vertex, true);
    }
  });
}

const std::vector<TreeGrower::Vertex>& TreeGrower::grow(std::span<const Rank> seeds,
                                                        const Receivers& receivers, Index bytes,
                                                        int turn, bool reversed) {
  for (const Vertex& vertex : vertices_) has_it_[vertex.rank] = false;
  for (Site& site : sites_) {
    for (const int domain : site.reached) vertices_in_[domain].clear();
    site.reached.clear();
    site.receivers.clear();
  }
  vertices_.clear();
  bytes_ = bytes;
  reversed_ = reversed;
  if (reversed) std::swap(out_, in_);
  for (const Rank rank : seeds) add(rank, -1, false);
  for (Site& site : sites_) site.seeded = site.reached.size();
  for (const std::vector<Rank>& ranks : receivers)
    sites_[site_of_[ranks[0]]].receivers.push_back(&ranks);
  if (sites_.size() == 1) {
    spread_within(sites_[0], turn);
  } else {
    spread_over_sites(seeds, receivers, turn);
  }
  if (reversed) std::swap(out_, in_);
  return vertices_;
}

void TreeGrower::spread_within(const Site& site, int turn) {
  turn_ = turn;
  // The ring starts after a seeded domain if one is on it, and otherwise at each domain in turn.
  std::vector<const std::vector<Rank>*> remote;
  std::optional<std::size_t> start;
  int homes = 0;
  for (const std::vector<Rank>* ranks : site.receivers) {
    if (vertices_in_[domain_of_[ranks->front()]].empty()) {
      remote.push_back(ranks);
    } else {
      if (turn % ++homes == 0) start = remote.size();
      fan_out(*ranks);
    }
  }
  if (!start && !remote.empty()) {
    const int home = site.reached[0];
    const bool amid =
        domain_of_[remote.front()->front()] < home && home < domain_of_[remote.back()->front()];
    start = amid ? std::ranges::count_if(
                       remote, [&](const auto* ranks) { return domain_of_[ranks->front()] < home; })
                 : turn;
  }
  if (!remote.empty()) {
    std::ranges::rotate(remote,
                        remote.begin() + static_cast<std::ptrdiff_t>(*start % remote.size()));
    // Where one peer cannot fill a NIC, every other lap of the ring runs backwards.
    if (nic_caps_pairs_ && turn / site.receivers.size() % 2 == 1) std::ranges::reverse(remote);
    turn_ = turn / static_cast<int>(remote.size()) + turn;
  }
  if (spread_ == Spread::priced && remote.size() > 1) {
    // The last domain passes nothing on, which should spare the one that can least afford to.
    const auto exit_price = [&](const std::vector<Rank>* ranks) {
      return cheapest_nic(domain_of_[ranks->front()], out_);
    };
    const auto dearest = std::ranges::max_element(remote, {}, exit_price);
    if (exit_price(*dearest) > exit_price(remote.back()) + relay_cost_)
      std::rotate(remote.begin(), dearest + 1, remote.end());
  }
  for (const std::vector<Rank>* ranks : remote) {
    // Under a thin spine, the NIC at which a chunk enters also chooses its uplinks.
    const Rank entry = cheapest_entry(
        *ranks, turn_, [&](Rank rank) { return thin_spine_ ? cheapest_exit(site, rank).cost : 0; });
    send_over_network(cheapest_exit(site, entry), entry, std::ranges::binary_search(*ranks, entry));
    fan_out(*ranks);
  }
}

}  // namespace restitch
