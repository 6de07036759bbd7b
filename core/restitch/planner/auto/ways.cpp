#include "restitch/planner/auto/ways.hpp"

#include <map>
#include <ranges>

namespace restitch {
namespace {

bool is_on_the_network(const Topology& topology, Rank rank) {
  return topology.links()[topology.nic(rank, Direction::out)].rate > 0;
}

}  // namespace

Ways::Ways(const Topology& topology)
    : topology_(topology),
      links_(topology.links()),
      shift_of_(topology.gpus()),
      bridges_(topology.sites() * (topology.sites() - 1)) {}

Ways::Ways(const Job& job, const Tuning& tuning) : Ways(job.topology) {
  shifts_ = tuning.shifts;
  if (shifts_ == 1) return;
  int live = 0;
  for (const Rank rank : job.workload().ranks) {
    if (is_on_the_network(topology_, rank)) shift_of_[rank] = live++ % shifts_;
  }
  const LinkId first = topology_.bridge(0, 1);
  to_shares_ = static_cast<LinkId>(links_.size()) - first;
  for (int i = 0; i < bridges_; ++i) links_[first + i].rate /= shifts_;
  for (int i = 0; i < (shifts_ - 1) * bridges_; ++i) links_.push_back(links_[first + i % bridges_]);
}

int Ways::most_shifts(const Job& job) {
  std::map<int, int> live;  // by domain
  for (const Rank rank : job.workload().ranks)
    live[job.topology.domain_of(rank)] += is_on_the_network(job.topology, rank) ? 1 : 0;
  return std::clamp(std::ranges::min(live | std::views::values), 1, 8);
}

void Ways::append_route(Rank from, Rank to, std::vector<LinkId>& route) const {
  if (from == to) return route.push_back(topology_.pcie(from, Direction::in));
  const std::size_t first = route.size();
  topology_.append_route(from, to, route);
  if (shift_of_[from] == 0) return;
  for (LinkId& link : std::span(route).subspan(first)) {
    if (links_[link].kind == Link::Kind::bridge) link = share_of(link, shift_of_[from]);
  }
}

}  // namespace restitch
