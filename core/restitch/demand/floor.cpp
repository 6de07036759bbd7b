// The floor is the worst of three bounds, each taken over several kinds of unit: GPUs, those that
// share a NIC, NVLink domains, pods, and pods that NVLink joins.
//  - In: a unit takes in every value that it needs and cannot make from what it holds.
//  - Out: a value (or term) that is needed elsewhere leaves one of the units that hold it. The
//    planner chooses which, so the worst set of units is found by max-flow.
//  - Volume: reducing k separate terms and spreading the result to n units takes k + n - 2
//    crossings, which makes an all-reduce twice an all-gather. A switch that reduces escapes this
//    between GPUs.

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
#include "restitch/demand/unlisted.hpp"

namespace restitch {
namespace {

using Units = std::vector<int>;  // ascending

/// A way to group ranks into units, and the devices that lie inside a unit.
struct CutLevel {
  std::string noun;
  std::function<int(Rank)> unit_of;
  std::vector<Device::Kind> inside;
  bool volume_bound = true;
};

std::map<int, double> unit_bandwidths(const ClusterGraph& graph, const CutLevel& level) {
  const auto unit = [&](std::size_t vertex) {
    return std::ranges::count(level.inside, graph[vertex].kind) > 0
               ? level.unit_of(graph[vertex].rank)
               : -1;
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
  std::vector<Index> needed(needing.size());  // by all units of a set, before what they hold
  std::vector<std::vector<Index>> out(held.size());
  for (const Stream& stream : demand.streams) {
    const HeldBy& from = held[stream.holders];
    const Units& to = needing[stream.needers];
    const Index bytes = demand.wire_bytes(stream);
    needed[stream.needers] += bytes;
    Index crossings = std::ssize(to);
    for (const int unit : from.complete) {
      if (!std::ranges::binary_search(to, unit)) continue;
      traffic.in[unit] -= bytes;
      --crossings;
    }
    out[stream.holders].resize(from.separate.size());
    for (std::size_t term = 0; term < from.separate.size(); ++term) {
      if (!std::ranges::includes(from.separate[term], to)) out[stream.holders][term] += bytes;
    }
    if (from.separate.size() > 1) {
      const Index term_bytes = stream.range.size() * size_of(demand.format(stream).source);
      traffic.crossing +=
          static_cast<double>(term_bytes) * static_cast<double>(from.separate.size() - 1);
      --crossings;
    }
    traffic.crossing += static_cast<double>(bytes) * static_cast<double>(crossings);
  }
  for (std::size_t set = 0; set < needing.size(); ++set) {
    for (const int unit : needing[set]) traffic.in[unit] += needed[set];
  }
  for (std::size_t set = 0; set < held.size(); ++set) {
    for (std::size_t term = 0; term < out[set].size(); ++term) {
      if (out[set][term] > 0) traffic.out[held[set].separate[term]] += out[set][term];
    }
  }
  return traffic;
}

UnitTraffic all_to_all_traffic(const Collective& collective, const CutLevel& level) {
  std::map<int, std::pair<Index, Index>> units;  // the ranks of each, and the bytes of their parts
  for (Index i = 0; i < std::ssize(collective.ranks); ++i) {
    auto& [ranks, bytes] = units[level.unit_of(collective.ranks[i])];
    ++ranks;
    bytes += all_to_all_bytes(collective, i);
  }
  UnitTraffic traffic;
  for (const auto& [unit, sizes] : units) {
    traffic.in[unit] = sizes.second * (std::ssize(collective.ranks) - sizes.first);
    traffic.out[{unit}] = sizes.first * (collective.bytes - sizes.second);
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

/// For each pod, the first of the pods that NVLink domains join it to.
std::map<int, int> joined_pods(const Topology& topology, std::span<const Rank> ranks) {
  std::map<int, int> first_of;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const int pod = topology.pod_of(ranks[i]);
    const bool joined = i > 0 && topology.same_domain(ranks[i - 1], ranks[i]);
    first_of.try_emplace(pod, joined ? first_of[topology.pod_of(ranks[i - 1])] : pod);
  }
  return first_of;
}

std::vector<CutLevel> cut_levels(const Topology& topology, std::span<const Rank> ranks) {
  using enum Device::Kind;
  const bool domains_are_nodes = topology.domains() == topology.node_of(topology.gpus() - 1) + 1;
  const bool sums_cross = !topology.graph().in_switch_reduction;
  std::vector<CutLevel> levels{{domains_are_nodes ? "node" : "NVLink domain",
                                [&](Rank rank) { return topology.domain_of(rank); },
                                {gpu, nvswitch, nic}},
                               {"rank", [](Rank rank) { return rank; }, {gpu}, sums_cross}};
  if (topology.shares_nics()) {
    levels.push_back({"the ranks of NIC",
                      [&](Rank rank) { return topology.port_of(rank); },
                      {gpu, nic},
                      sums_cross});
  }
  if (!topology.has_thin_spine()) return levels;
  levels.push_back(
      {"pod", [&](Rank rank) { return topology.pod_of(rank); }, {gpu, nvswitch, nic, leaf}});
  if (domains_are_nodes) return levels;
  levels.push_back({"the NVLink domains of pod",
                    [&topology, first_of = joined_pods(topology, ranks)](Rank rank) {
                      return first_of.at(topology.pod_of(rank));
                    },
                    {gpu, nvswitch, nic, leaf}});
  return levels;
}

Floor floor_of_cuts(const Topology& topology, std::span<const Rank> ranks,
                    const std::function<UnitTraffic(const CutLevel&)>& traffic_of) {
  const ClusterGraph graph = make_graph(topology, ranks);
  Floor floor{0, "nothing has to cross a link"};
  for (const CutLevel& level : cut_levels(topology, ranks))
    raise_by_traffic(traffic_of(level), unit_bandwidths(graph, level), level, "", floor);
  return floor;
}

/// Lowers each link to what the pairs of ranks that can use it reach together.
void apply_pair_caps(const Topology& topology, std::span<const Rank> ranks, LinkGraph& graph) {
  std::map<int, double> in_domain, on_port;
  for (const Rank rank : ranks) {
    ++in_domain[topology.domain_of(rank)];
    ++on_port[topology.port_of(rank)];
  }
  for (const Rank& rank : ranks) {
    const double mates = in_domain[topology.domain_of(rank)];
    const double strangers = static_cast<double>(ranks.size()) - mates;
    // Under NCCL's defaults, any rank of the node may send through the port.
    const double users = graph.nccl.defaults ? mates : on_port[topology.port_of(rank)];
    Wire& nvlink = graph.gpus[rank].nvlink;
    double& port = graph.ports[topology.port_of(rank)].bandwidth;
    if (mates > 1 && !graph.nccl.defaults)
      nvlink.bandwidth = std::min(nvlink.bandwidth, nvlink.pair_rate * (mates - 1));
    if (strangers > 0)
      port = std::min(port, topology.fastest_nic({&rank, 1}).pair_rate * users * strangers);
  }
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
  Floor floor = floor_of_cuts(topology, ranks,
                              [&](const CutLevel& level) { return unit_traffic(demand, level); });
  raise_by_sites(demand, topology, ranks, floor);
  return floor;
}

Floor find_floor(const Demand& demand, const Topology& topology, const Workload& workload) {
  if (is_unlisted(workload)) {
    return floor_of_cuts(topology, workload.ranks, [&](const CutLevel& level) {
      return all_to_all_traffic(*workload.collective, level);
    });
  }
  Floor floor = find_floor(demand, topology, workload.ranks);
  if (!workload.source_on_host && !workload.target_on_host) return floor;
  std::map<int, double> bandwidths;
  for (const Rank rank : workload.ranks)
    bandwidths[rank] = topology.graph().gpus[rank].pcie.bandwidth;
  const CutLevel ranks{"rank", [](Rank rank) { return rank; }, {Device::Kind::gpu}, false};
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
  apply_pair_caps(topology, workload.ranks, graph);
  graph.in_switch_reduction = false;
  return find_floor(demand, Topology(std::move(graph)), workload);
}

}  // namespace restitch
