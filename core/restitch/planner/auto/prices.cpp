#include "restitch/planner/auto/prices.hpp"

#include <cmath>

namespace restitch {
namespace {

Index pair_key(Rank from, Rank to) { return Index{from} << 32 | to; }

}  // namespace

LinkPrices::LinkPrices(const Job& job, Index chunk_bytes, const Tuning& tuning)
    : topology_(job.topology),
      ways_(job, tuning),
      chunk_bytes_(static_cast<double>(chunk_bytes)),
      // A gateway whose NVLink is as busy as its NIC cannot be kept in step with it.
      nvlink_share_(tuning.nic_use == NicUse::all ? 1 : 0.75),
      busy_(ways_.links().size()),
      prices_(busy_.size()) {
  only_ports_ = !topology_.has_long_routes() && !topology_.caps_pairs();
  nic_of_.assign(2 * static_cast<std::size_t>(topology_.gpus()), -1);
  const std::vector<Rank>& ranks = job.workload().ranks;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const auto shares_with = [&](std::size_t other) {
      return other < ranks.size() && topology_.port_of(ranks[other]) == topology_.port_of(ranks[i]);
    };
    const bool sends = tuning.nic_use == NicUse::all || !shares_with(i - 1);
    const bool receives = tuning.nic_use == NicUse::split_gateways ? !shares_with(i + 1) : sends;
    if (sends) nic_of_[2 * ranks[i]] = topology_.nic(ranks[i], Direction::out);
    if (receives) nic_of_[2 * ranks[i] + 1] = topology_.nic(ranks[i], Direction::in);
  }
}

double LinkPrices::price(double busy, double rate) const {
  if (rate == 0) return unlimited;
  // The gentle term spreads load early on; the steep one levels the links that decide the time.
  const double excess = (busy + chunk_bytes_ / 2 / rate) / horizon_ - 1;
  const double steep = steepness_ * excess;
  constexpr double linear_from = 20;  // keeps prices comparable within a double's precision
  return 0.2 * std::exp(std::min(5 * excess, linear_from)) +
         (steep < linear_from ? std::exp(steep)
                              : std::exp(linear_from) * (1 + steep - linear_from));
}

void LinkPrices::set_horizon(double horizon, double steepness) {
  horizon_ = horizon;
  steepness_ = steepness;
  for (LinkId link = 0; link < std::ssize(busy_); ++link) reprice(link);
}

void LinkPrices::reprice(LinkId link) {
  const Link& port = ways_.links()[link];
  prices_[link] =
      price(busy_[link] / (port.kind == Link::Kind::nvlink ? nvlink_share_ : 1), port.rate);
}

double LinkPrices::pair_cap(Rank from, Rank to) const {
  const double cap = topology_.joint_wire(from, to).pair_rate;
  const LinkId port = topology_.same_domain(from, to) ? Topology::nvlink(from, Direction::out)
                                                      : topology_.nic(from, Direction::out);
  return cap < topology_.links()[port].rate ? cap : unlimited;
}

void LinkPrices::load(Rank from, Rank to, Index bytes) {
  route_.clear();
  ways_.append_route(from, to, route_);
  for (const LinkId link : route_) {
    const double rate = ways_.links()[link].rate;
    busy_[link] += static_cast<double>(bytes) / rate;
    reprice(link);
  }
  if (only_ports_ || from == to) return;
  if (const double cap = pair_cap(from, to); cap != unlimited)
    pair_busy_[pair_key(from, to)] += static_cast<double>(bytes) / cap;
}

double LinkPrices::between(Rank from, Rank to) const {
  if (only_ports_) return 0;
  double cost = 0;
  if (topology_.has_long_routes()) {
    route_.clear();
    ways_.append_route(from, to, route_);
    for (std::size_t i = 1; i + 1 < route_.size(); ++i) cost += prices_[route_[i]];
  }
  if (const auto found = pair_busy_.find(pair_key(from, to)); found != pair_busy_.end())
    cost += price(found->second, pair_cap(from, to));
  return cost;
}

double LinkPrices::busiest_seconds() const {
  double seconds = std::ranges::max(busy_);
  for (const auto& entry : pair_busy_) seconds = std::max(seconds, entry.second);
  return seconds;
}

}  // namespace restitch
