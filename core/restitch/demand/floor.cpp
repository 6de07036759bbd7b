// The floor is the worst of three bounds, each taken over GPUs, over NVLink domains and over pods:
//  - In: a unit takes in every value that it needs and cannot make from what it holds.
//  - Out: a value (or term) that is needed elsewhere leaves one of the units that hold it. Which
//  one
//    is the planner's choice, so the worst set of units is found by max-flow.
//  - Volume: reducing k separate terms and spreading the result to n units takes k + n - 2
//  crossings,
//    which makes an all-reduce twice an all-gather. A switch that reduces escapes this between
//    GPUs.

#include "restitch/demand/floor.hpp"

#include <fmt/core.h>

#include <boost/graph/boykov_kolmogorov_max_flow.hpp>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "restitch/base/error.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/cluster/graph.hpp"
#include "restitch/demand/site_floor.hpp"

namespace restitch {
namespace {

using Units = std::vector<int>;  // ascending

/// A way to group ranks into units, and the devices that lie inside a unit.
struct CutLevel {
  std::string noun;
  std::function<int(Rank)> unit_of;
  Device::Kind outermost;
  bool volume_bound = true;
};

std::map<int, double> unit_bandwidths(const ClusterGraph& graph, const CutLevel& level) {
  const auto unit = [&](std::size_t vertex) {
    return graph[vertex].kind <= level.outermost ? level.unit_of(graph[vertex].rank) : -1;
  };
  std::map<int, double> bandwidths;  // links are symmetric, so this serves both directions
  for (const auto edge : boost::make_iterator_range(boost::edges(graph))) {
    const int from = unit(boost::source(edge, graph));
    if (from != unit(boost::target(edge, graph))) bandwidths[from] += graph[edge].bandwidth;
  }
  return bandwidths;
}

/// The holders of a stream, seen as units.
struct HeldBy {
  Units complete;               // hold every term
  std::vector<Units> separate;  // for some of the terms, the units that hold each; no two share one
  Units any;                    // of those
};

HeldBy held_by(const std::vector<Holder>& holders, const CutLevel& level) {
  std::map<int, std::set<int>> units_of_term;
  for (const Holder& holder : holders)
    units_of_term[holder.contributor].insert(level.unit_of(holder.rank));
  HeldBy held;
  std::map<int, std::size_t> terms_in_unit;
  std::set<int> taken;
  for (const auto& [term, units] : units_of_term) {
    for (const int unit : units) ++terms_in_unit[unit];
    if (std::ranges::any_of(units, [&](int unit) { return taken.contains(unit); })) continue;
    taken.insert(units.begin(), units.end());
    held.separate.emplace_back(units.begin(), units.end());
  }
  for (const auto& [unit, terms] : terms_in_unit) {
    if (terms == units_of_term.size()) held.complete.push_back(unit);
    held.any.push_back(unit);
  }
  return held;
}

struct UnitTraffic {
  std::map<int, Index> in;
  std::map<Units, Index> out;
  double crossing = 0;
};

UnitTraffic unit_traffic(const Demand& demand, const CutLevel& level) {
  std::vector<HeldBy> held;
  held.reserve(demand.holder_sets.size());
  for (const auto& holders : demand.holder_sets) held.push_back(held_by(holders, level));
  std::vector<Units> needing;
  for (const auto& needers : demand.needer_sets) {
    std::set<int> units;
    for (const Rank rank : needers) units.insert(level.unit_of(rank));
    needing.emplace_back(units.begin(), units.end());
  }

  UnitTraffic traffic;
  std::vector<Index> in;
  for (const Stream& stream : demand.streams) {
    const HeldBy& from = held[stream.holders];
    const Units& to = needing[stream.needers];
    const Index bytes = demand.wire_bytes(stream);
    Index crossings = 0;
    for (const int unit : to) {
      if (std::ranges::binary_search(from.complete, unit)) continue;
      if (unit >= std::ssize(in)) in.resize(unit + 1);
      in[unit] += bytes;
      ++crossings;
    }
    for (const Units& term : from.separate) {
      if (!std::ranges::includes(term, to)) traffic.out[term] += bytes;
    }
    if (from.separate.size() > 1) {
      const Index term_bytes = stream.range.size() * size_of(demand.format(stream).source);
      traffic.crossing +=
          static_cast<double>(term_bytes) * static_cast<double>(from.separate.size() - 1);
      --crossings;
    }
    traffic.crossing += static_cast<double>(bytes) * static_cast<double>(crossings);
  }
  for (int unit = 0; unit < std::ssize(in); ++unit) {
    if (in[unit] > 0) traffic.in[unit] = in[unit];
  }
  return traffic;
}

/// The units whose links cannot put out their share within `seconds`: the source side of a minimum
/// cut.
Units overloaded_units(const std::map<Units, Index>& out, std::map<int, double>& bandwidths,
                       double seconds) {
  using Traits = boost::adjacency_list_traits<boost::vecS, boost::vecS, boost::directedS>;
  struct Arc {
    Index capacity = 0;
    Index residual = 0;
    Traits::edge_descriptor reverse;
  };
  boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Arc>
      network(2);
  const auto connect = [&](std::size_t from, std::size_t to, Index capacity) {
    const auto forward = boost::add_edge(from, to, Arc{capacity}, network).first;
    network[forward].reverse = boost::add_edge(to, from, Arc{0, 0, forward}, network).first;
  };
  constexpr std::size_t source = 0;
  constexpr std::size_t sink = 1;
  constexpr Index boundless = Index{1} << 60;
  std::map<int, std::size_t> vertex_of_unit;
  for (const auto& [units, bytes] : out) {
    const std::size_t supply = boost::add_vertex(network);
    connect(source, supply, bytes);
    for (const int unit : units) {
      const auto [entry, is_new] = vertex_of_unit.emplace(unit, boost::num_vertices(network));
      if (is_new) {
        boost::add_vertex(network);
        connect(entry->second, sink,
                1 + std::llround(std::min<double>(bandwidths[unit] * seconds, boundless)));
      }
      connect(supply, entry->second, boundless);
    }
  }
  std::vector<boost::default_color_type> colors(boost::num_vertices(network));
  const auto index = boost::get(boost::vertex_index, network);
  boost::boykov_kolmogorov_max_flow(
      network, boost::get(&Arc::capacity, network), boost::get(&Arc::residual, network),
      boost::get(&Arc::reverse, network), boost::make_iterator_property_map(colors.begin(), index),
      index, source, sink);
  Units cut;
  for (const auto& [unit, vertex] : vertex_of_unit) {
    if (colors[vertex] == boost::black_color) cut.push_back(unit);
  }
  return cut;
}

/// `by` names the links where they are not the usual ones.
void raise_by_traffic(const UnitTraffic& traffic, std::map<int, double> bandwidths,
                      const CutLevel& level, std::string_view by, Floor& floor) {
  const auto raise = [&](const Units& units, const char* verb, double bytes) {
    double bandwidth = 0;
    for (const int unit : units) bandwidth += bandwidths[unit];
    if (bytes == 0 || bytes <= floor.seconds * bandwidth * (1 + 1e-12)) return false;
    std::string names = format_ranks(units);
    if (names.size() > 40)
      names =
          names.substr(0, names.rfind(',', 30)) + fmt::format(", ... ({} in all)", units.size());
    const std::string who =
        fmt::format("{}{} {} must {} {}{}", level.noun, units.size() > 1 ? "s" : "", names, verb,
                    format_bytes(bytes), by);
    if (bandwidth == 0)
      throw InputError(
          fmt::format("cluster.faults: {}, but every NIC there is dead; leave one alive", who));
    floor = {bytes / bandwidth, fmt::format("{} at {}", who, format_rate(bandwidth))};
    return true;
  };
  for (const auto& [unit, bytes] : traffic.in) raise({unit}, "take in", static_cast<double>(bytes));

  // Dinkelbach's method: each cut that is overloaded at the floor so far raises it.
  for (bool raised = !traffic.out.empty(); raised;) {
    const Units cut = overloaded_units(traffic.out, bandwidths, floor.seconds);
    double bytes = 0;
    for (const auto& [units, supply] : traffic.out) {
      const bool inside = std::ranges::all_of(
          units, [&](int unit) { return std::ranges::binary_search(cut, unit); });
      if (inside) bytes += static_cast<double>(supply);
    }
    raised = raise(cut, "put out", bytes);
  }

  if (!level.volume_bound) return;
  Units all;
  for (const auto& entry : bandwidths) {
    if (entry.first >= 0) all.push_back(entry.first);
  }
  raise(all, "exchange", traffic.crossing);
}

void raise_floor(const Demand& demand, const ClusterGraph& graph, const CutLevel& level,
                 Floor& floor) {
  raise_by_traffic(unit_traffic(demand, level), unit_bandwidths(graph, level), level, "", floor);
}

/// Each term leaves the host of one of its holders, and each value enters that of every needer.
UnitTraffic host_traffic(const Demand& demand, const Workload& workload, const CutLevel& ranks) {
  std::vector<Index> read(demand.holder_sets.size());
  std::vector<Index> written(demand.needer_sets.size());
  for (const Stream& stream : demand.streams) {
    read[stream.holders] += stream.range.size() * size_of(demand.format(stream).source);
    written[stream.needers] += stream.range.size() * size_of(demand.format(stream).target);
  }
  UnitTraffic traffic;
  for (std::size_t set = 0; set < read.size() && workload.source_on_host; ++set) {
    for (const Units& term : held_by(demand.holder_sets[set], ranks).separate)
      traffic.out[term] += read[set];
  }
  for (std::size_t set = 0; set < written.size() && workload.target_on_host; ++set) {
    for (const Rank rank : demand.needer_sets[set]) traffic.in[rank] += written[set];
  }
  return traffic;
}

}  // namespace

Floor find_floor(const Demand& demand, const Topology& topology, std::span<const Rank> ranks) {
  const bool domains_are_nodes = topology.domains() == topology.node_of(topology.gpus() - 1) + 1;
  const ClusterGraph graph = make_graph(topology, ranks);
  Floor floor{0, "nothing has to cross a link"};
  raise_floor(demand, graph,
              {domains_are_nodes ? "node" : "NVLink domain",
               [&](Rank rank) { return topology.domain_of(rank); }, Device::Kind::nic},
              floor);
  raise_floor(demand, graph,
              {"rank", [](Rank rank) { return rank; }, Device::Kind::gpu,
               !topology.graph().in_switch_reduction},
              floor);
  if (topology.has_thin_spine()) {
    raise_floor(demand, graph,
                {"pod", [&](Rank rank) { return topology.pod_of(rank); }, Device::Kind::leaf},
                floor);
  }
  raise_by_sites(demand, topology, ranks, floor);
  return floor;
}

Floor find_floor(const Demand& demand, const Topology& topology, const Workload& workload) {
  Floor floor = find_floor(demand, topology, workload.ranks);
  if (!workload.source_on_host && !workload.target_on_host) return floor;
  std::map<int, double> bandwidths;
  for (const Rank rank : workload.ranks)
    bandwidths[rank] = topology.graph().gpus[rank].pcie.bandwidth;
  const CutLevel ranks{"rank", [](Rank rank) { return rank; }, Device::Kind::gpu, false};
  raise_by_traffic(host_traffic(demand, workload, ranks), std::move(bandwidths), ranks,
                   " over PCIe", floor);
  return floor;
}

Floor find_effective_floor(const Demand& demand, const Topology& topology,
                           const Workload& workload) {
  LinkGraph graph = topology.graph();
  const auto derate = [](Wire& wire) { wire.bandwidth *= wire.efficiency; };
  for (LinkGraph::Gpu& gpu : graph.gpus) {
    derate(gpu.nvlink);
    derate(gpu.pcie);
  }
  for (LinkGraph::Port& port : graph.ports) port.bandwidth *= port.nic.efficiency;
  for (LinkGraph::Switch& each : graph.switches) derate(each.uplink);
  for (LinkGraph::Bridge& bridge : graph.bridges) derate(bridge.wire);
  return find_floor(demand, Topology(std::move(graph)), workload);
}

}  // namespace restitch
