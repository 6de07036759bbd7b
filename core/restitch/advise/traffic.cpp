#include "restitch/advise/traffic.hpp"

#include <cmath>
#include <map>

#include "restitch/layout/side.hpp"

namespace restitch {

Seating seating_of(const Job& job) {
  return {ranks_of_side(job.workload(), Side::source), ranks_of_side(job.workload(), Side::target)};
}

Traffic::Traffic(const Job& job) : topology_(job.topology) {
  const Seating seating = seating_of(job);
  std::array<std::vector<int>, 2> place;
  for (const int side : {0, 1}) {
    sizes_[side] = seating[side].size();
    place[side].assign(topology_.gpus(), -1);
    for (int i = 0; i < std::ssize(seating[side]); ++i) place[side][seating[side][i]] = i;
  }
  const Demand& demand = job.demand;
  std::map<std::tuple<int, int, bool>, double> bytes;
  for (const Stream& stream : demand.streams) {
    bytes[{stream.holders, stream.needers, demand.format(stream).partial()}] +=
        static_cast<double>(demand.wire_bytes(stream));
  }
  for (const auto& [key, size] : bytes) {
    const auto [holders, needers, partial] = key;
    Flow flow{.bytes = size, .partial = partial};
    for (const Holder& holder : demand.holder_sets[holders])
      flow.holders.push_back(place[0][holder.rank]);
    for (const Rank needer : demand.needer_sets[needers]) flow.needers.push_back(place[1][needer]);
    // What the source gathers within itself, to quantise, is left out.
    std::erase(flow.holders, -1);
    std::erase(flow.needers, -1);
    if (flow.holders.empty() || flow.needers.empty()) continue;
    effort_ += std::ssize(flow.holders) + std::ssize(flow.needers);
    flows_.push_back(std::move(flow));
  }

  const auto add_level = [&](const auto& unit_of, const auto& links_of) {
    Level& level = levels_.emplace_back();
    for (Rank rank = 0; rank < topology_.gpus(); ++rank) {
      level.unit.push_back(unit_of(rank));
      level.links.push_back(links_of(rank));
    }
  };
  using Links = std::vector<LinkId>;
  constexpr Direction in = Direction::in;
  add_level([](Rank r) { return r; },
            [&](Rank r) { return Links{Topology::nvlink(r, in), topology_.nic(r, in)}; });
  add_level([&](Rank r) { return topology_.domain_of(r); },
            [&](Rank r) { return Links{topology_.nic(r, in)}; });
  if (topology_.has_thin_spine()) {
    add_level([&](Rank r) { return topology_.pod_of(r); },
              [&](Rank r) { return Links{topology_.uplink(r, in)}; });
  }
  if (topology_.sites() > 1) {
    add_level([&](Rank r) { return topology_.site_of(r); },
              [&](Rank r) {
                Links bridges;
                for (int site = 0; site < topology_.sites(); ++site) {
                  if (site != topology_.site_of(r))
                    bridges.push_back(topology_.bridge(site, topology_.site_of(r)));
                }
                return bridges;
              });
  }
  effort_ = (effort_ + 8 * Index{topology_.gpus()}) * std::ssize(levels_);
}

std::vector<double> Traffic::busy_seconds(const Level& level, const Seating& seating) const {
  const int units = std::ranges::max(level.unit) + 1;
  std::vector<double> rate(units);
  std::vector<bool> counted(topology_.links().size());
  std::array<std::vector<int>, 2> unit_of;
  for (const int side : {0, 1}) {
    for (const Rank rank : seating[side]) {
      unit_of[side].push_back(level.unit[rank]);
      for (const LinkId link : level.links[rank]) {
        if (!counted[link]) rate[level.unit[rank]] += topology_.links()[link].rate;
        counted[link] = true;
      }
    }
  }
  std::vector<double> busy(2 * static_cast<std::size_t>(units));  // inbound, then outbound
  std::vector<std::size_t> holders(units);
  std::vector<const Flow*> served(units);
  for (const Flow& flow : flows_) {
    for (const int holder : flow.holders) ++holders[unit_of[0][holder]];
    bool leaves = false;
    for (const int needer : flow.needers) {
      const int unit = unit_of[1][needer];
      if (holders[unit] >= (flow.partial ? flow.holders.size() : 1)) continue;
      if (std::exchange(served[unit], &flow) != &flow) busy[unit] += flow.bytes;
      leaves = true;
    }
    const double share = leaves ? flow.bytes / static_cast<double>(flow.holders.size()) : 0;
    for (const int holder : flow.holders) {
      const int unit = unit_of[0][holder];
      if (!flow.partial) busy[units + unit] += share;
      if (flow.partial && leaves && holders[unit] > 0) busy[units + unit] += flow.bytes;
      holders[unit] = 0;
    }
  }
  for (std::size_t i = 0; i < busy.size(); ++i)
    busy[i] = busy[i] > 0 ? busy[i] / rate[i % units] : 0;
  return busy;
}

double Traffic::score(const Seating& seating) const {
  constexpr double weight_of_others = 0.1;
  double worst = 0;
  double others = 0;
  for (const Level& level : levels_) {
    const std::vector<double> busy = busy_seconds(level, seating);
    double squares = 0;
    for (const double seconds : busy) squares += seconds * seconds;
    worst = std::max(worst, std::ranges::max(busy));
    others += std::sqrt(squares / static_cast<double>(busy.size()));
  }
  return worst + weight_of_others * others;
}

std::vector<std::vector<double>> Traffic::common_bytes() const {
  std::vector<std::vector<double>> bytes(sizes_[0], std::vector<double>(sizes_[1]));
  for (const Flow& flow : flows_) {
    if (flow.partial) continue;
    for (const int holder : flow.holders) {
      for (const int needer : flow.needers) bytes[holder][needer] += flow.bytes;
    }
  }
  return bytes;
}

}  // namespace restitch
