// For every set of the job's sites: what the set needs and cannot make from what it holds enters it
// over the bridges from the other sites of the job, and through NICs at both ends.

#include "restitch/demand/site_floor.hpp"

#include <fmt/format.h>

#include <bit>
#include <map>
#include <set>

#include "restitch/base/error.hpp"
#include "restitch/base/quantity.hpp"

namespace restitch {
namespace {

/// The sites that hold each term of some streams, and the sites that need them.
using SiteDemand = std::map<std::pair<std::set<SiteSet>, SiteSet>, Index>;

SiteDemand demand_by_sites(const Demand& demand, const Topology& topology) {
  std::vector<std::set<SiteSet>> held;
  for (const std::vector<Holder>& holders : demand.holder_sets) {
    std::map<int, SiteSet> terms;
    for (const Holder& holder : holders)
      terms[holder.contributor] |= 1U << topology.site_of(holder.rank);
    held.emplace_back();
    for (const auto& term : terms) held.back().insert(term.second);
  }
  std::vector<SiteSet> needing;
  for (const std::vector<Rank>& needers : demand.needer_sets) {
    needing.push_back(0);
    for (const Rank rank : needers) needing.back() |= 1U << topology.site_of(rank);
  }
  SiteDemand bytes;
  for (const Stream& stream : demand.streams)
    bytes[{held[stream.holders], needing[stream.needers]}] += demand.wire_bytes(stream);
  return bytes;
}

Index bytes_into(SiteSet sites, const SiteDemand& demand) {
  Index bytes = 0;
  for (const auto& [key, size] : demand) {
    const auto lacks = [&](SiteSet holding) { return (holding & sites) == 0; };
    if ((key.second & sites) != 0 && std::ranges::any_of(key.first, lacks)) bytes += size;
  }
  return bytes;
}

/// What the sites of `near` can exchange with those of `far`, as far as the bridges and their own
/// NICs go. Links are symmetric, so this serves both directions.
double bandwidth_across(const Topology& topology, const std::vector<double>& nics, SiteSet near,
                        SiteSet far) {
  double total = 0;
  for (; near != 0; near &= near - 1) {
    const int site = std::countr_zero(near);
    double bridges = 0;
    for (SiteSet rest = far; rest != 0; rest &= rest - 1)
      bridges += topology.links()[topology.bridge(site, std::countr_zero(rest))].bandwidth;
    total += std::min(bridges, nics[site]);
  }
  return total;
}

std::string names_of_sites(const Topology& topology, SiteSet sites) {
  std::vector<std::string> names;
  for (; sites != 0; sites &= sites - 1)
    names.push_back(topology.site_name(std::countr_zero(sites)));
  return fmt::format("site{} {}", names.size() > 1 ? "s" : "", fmt::join(names, ", "));
}

}  // namespace

void raise_by_sites(const Demand& demand, const Topology& topology, std::span<const Rank> ranks,
                    Floor& floor) {
  SiteSet all = 0;
  std::vector<double> nics(topology.sites());
  std::set<int> ports;
  for (const Rank rank : ranks) {
    all |= 1U << topology.site_of(rank);
    if (!ports.insert(topology.port_of(rank)).second) continue;
    nics[topology.site_of(rank)] += topology.links()[topology.nic(rank, Direction::in)].bandwidth;
  }
  if (std::has_single_bit(all)) return;
  const SiteDemand wanted = demand_by_sites(demand, topology);
  // A set comes before any that contains it, so the smallest is named.
  for (SiteSet sites = 1; sites < all; ++sites) {
    const auto bytes = static_cast<double>((sites & ~all) == 0 ? bytes_into(sites, wanted) : 0);
    if (bytes == 0) continue;
    const SiteSet rest = all & ~sites;
    const double bandwidth = std::min(bandwidth_across(topology, nics, sites, rest),
                                      bandwidth_across(topology, nics, rest, sites));
    if (bandwidth == 0) {
      throw InputError(fmt::format(
          "cluster.links: {} cannot be reached from {}, and must take in {}; add a link, or give "
          "the job a rank with a live NIC in each site on the way, since only its ranks relay",
          names_of_sites(topology, sites), names_of_sites(topology, rest), format_bytes(bytes)));
    }
    if (bytes <= floor.seconds * bandwidth * (1 + 1e-12)) continue;
    floor = {bytes / bandwidth,
             fmt::format("{} must take in {} at {}", names_of_sites(topology, sites),
                         format_bytes(bytes), format_rate(bandwidth))};
  }
}

}  // namespace restitch
