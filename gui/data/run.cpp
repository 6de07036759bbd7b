#include "gui/data/run.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "gui/data/range_map.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/trace/costs.hpp"

namespace restitch::gui {
namespace {

constexpr std::size_t max_strips = 8;
constexpr int block_operations = 256;

Bar bar_of(const Run& run, int id) {
  return {run.trace.spans[id].start, run.trace.spans[id].end, id, run.origins[id],
          run.operation(id).lane};
}

/// Appends what the strip's last bar does not hide.
void append_visible(Strip& strip, Bar bar) {
  if (!strip.empty() && bar.start < strip.back().end) {
    if (bar.end <= strip.back().end) return;
    bar.start = strip.back().end;
  }
  strip.push_back(bar);
}

LaneBars stack_bars(Strip bars) {
  std::sort(bars.begin(), bars.end(), [](const Bar& a, const Bar& b) {
    return std::tie(a.start, a.operation) < std::tie(b.start, b.operation);
  });
  LaneBars lane;
  std::vector<Strip>& strips = lane.strips;
  for (const Bar& bar : bars) {
    append_visible(lane.merged, bar);
    const double slack = (bar.end - bar.start) * 1e-6;
    auto strip = std::find_if(strips.begin(), strips.end(),
                              [&](const Strip& s) { return s.back().end <= bar.start + slack; });
    if (strip == strips.end() && strips.size() < max_strips) strip = strips.emplace(strips.end());
    if (strip == strips.end()) {
      strip = std::min_element(strips.begin(), strips.end(), [](const Strip& a, const Strip& b) {
        return a.back().end < b.back().end;
      });
    }
    append_visible(*strip, bar);
  }
  if (strips.size() == 1) strips.clear();
  return lane;
}

void index_lanes(Run& run) {
  for (int id = 0; id < std::ssize(run.trace.spans); ++id) {
    const Operation& operation = run.operation(id);
    const auto add = [&](Rank rank) {
      run.ranks[rank].lanes[static_cast<int>(operation.lane)].merged.push_back(bar_of(run, id));
    };
    add(operation.from.rank);
    for (const Place& to : operation.to) {
      if (to.rank != operation.from.rank) add(to.rank);
    }
  }
  for (RankActivity& rank : run.ranks) {
    for (LaneBars& lane : rank.lanes) lane = stack_bars(std::move(lane.merged));
  }
  run.on_critical_path.resize(run.trace.spans.size());
  for (const int id : critical_path(run.trace)) {
    run.on_critical_path[id] = true;
    append_visible(run.critical, bar_of(run, id));
  }
}

void index_links(Run& run) {
  const Topology& topology = run.job().topology;
  run.links.resize(topology.links().size());
  std::unordered_map<Index, Index> sent;
  const Index gpus = std::ssize(run.ranks);
  std::vector<LinkId> route;
  for (int id = 0; id < std::ssize(run.trace.spans); ++id) {
    const Span& span = run.trace.spans[id];
    if (id % block_operations == 0) run.blocks.push_back(span);
    run.blocks.back().start = std::min(run.blocks.back().start, span.start);
    run.blocks.back().end = std::max(run.blocks.back().end, span.end);
    const Index bytes = run.operation(id).bytes();
    if (const HostTraffic copied = host_traffic_of(run.job(), run.operation(id)); copied.bytes > 0)
      run.links[copied.link].add(span.start, span.end, copied.bytes / (span.end - span.start));
    each_hop(run.operation(id), [&](Rank from, Rank to) {
      sent[from * gpus + to] += bytes;
      route.clear();
      topology.append_route(from, to, route);
      for (const LinkId link : route) {
        run.links[link].add(span.start, span.end, bytes / (span.end - span.start));
      }
    });
  }
  // An operation's mean rate hides how its share changed, so a sum of means can pass the link's.
  for (std::size_t link = 0; link < run.links.size(); ++link) {
    run.links[link].finish(run.simulated() ? topology.links()[link].rate : unlimited);
  }
  for (const auto& [pair, bytes] : sent) {
    run.traffic.push_back({static_cast<Rank>(pair / gpus), static_cast<Rank>(pair % gpus), bytes});
  }
}

/// For what takes no time.
double instant_of(const Run& run) { return std::max(run.trace.seconds, 1e-9) * 1e-6; }

void index_work(Run& run) {
  for (int id = 0; id < std::ssize(run.trace.spans); ++id) {
    const Operation& operation = run.operation(id);
    const Span& span = run.trace.spans[id];
    const double end = std::max(span.end, span.start + instant_of(run));
    const double bytes = static_cast<double>(operation.bytes()) * operation.to.size();
    run.work[static_cast<int>(operation.lane)].add(span.start, end, bytes / (end - span.start));
  }
  for (Curve& curve : run.work) curve.finish();
}

void index_nodes(Run& run) {
  const Topology& topology = run.job().topology;
  LinkId last_nic = -1;
  for (const Rank rank : run.job().workload().ranks) {
    const int number = topology.node_of(rank);
    if (run.nodes.empty() || run.nodes.back().node != number) run.nodes.push_back({.node = number});
    NodeActivity& node = run.nodes.back();
    node.ranks.push_back(rank);
    const LinkId port = Topology::nvlink(rank, Direction::in);
    node.nvlink.add(run.links[port]);
    node.nvlink_bandwidth += topology.links()[port].bandwidth;
    const LinkId nic = topology.nic(rank, Direction::out);
    if (std::exchange(last_nic, nic) == nic) continue;
    node.out.add(run.links[nic]);
    node.in.add(run.links[topology.nic(rank, Direction::in)]);
    node.nic_bandwidth += topology.links()[nic].bandwidth;
  }
  const auto finish = [](NodeActivity& node) {
    for (Curve* curve : {&node.out, &node.in, &node.nvlink}) curve->finish();
  };
  for (NodeActivity& node : run.nodes) {
    finish(node);
    run.network.add(node.in);
    run.nvlink.add(node.nvlink);
  }
  const int count = static_cast<int>(run.nodes.size());
  while (count > 12 && count > run.group_size * 16) run.group_size *= 2;
  if (count > 12) run.group_size = std::max(run.group_size, 4);
  for (int i = 0; run.group_size > 1 && i < count; ++i) {
    const NodeActivity& node = run.nodes[i];
    if (i % run.group_size == 0) run.groups.push_back({.node = node.node});
    NodeActivity& group = run.groups.back();
    group.ranks.insert(group.ranks.end(), node.ranks.begin(), node.ranks.end());
    group.out.add(node.out);
    group.in.add(node.in);
    group.nvlink.add(node.nvlink);
    group.nic_bandwidth += node.nic_bandwidth;
    group.nvlink_bandwidth += node.nvlink_bandwidth;
  }
  for (NodeActivity& group : run.groups) finish(group);
  run.network.finish();
  run.nvlink.finish();
}

/// A byte of scratch is live from the start of the operation that writes it to the end of the last
/// one that uses that value.
void index_memory(Run& run) {
  struct Life {
    double start = 0;
    double end = 0;
  };
  std::vector<RangeMap<Life>> scratch(run.ranks.size());
  const auto retire = [&](Rank rank, Range bytes) {
    scratch[rank].each(bytes, [&](Index size, const Life& life) {
      run.ranks[rank].memory.add(life.start, life.end, size);
    });
  };
  for (int id = 0; id < std::ssize(run.trace.spans); ++id) {
    const Operation& operation = run.operation(id);
    const Span& span = run.trace.spans[id];
    const auto use = [&](const Place& place, bool overwrites) {
      if (place.space != Space::scratch || operation.range.empty()) return;
      const Range bytes{place.offset, place.offset + operation.range.size() * size_of(place.dtype)};
      if (overwrites) {
        retire(place.rank, bytes);
        scratch[place.rank].assign(bytes, {span.start, span.end});
      } else {
        scratch[place.rank].each(
            bytes, [&](Index, Life& life) { life.end = std::max(life.end, span.end); });
      }
    };
    use(operation.from, false);
    for (const Place& to : operation.to) {
      use(to, operation.kind != OpKind::reduce && operation.kind != OpKind::divide);
    }
  }
  const std::vector<Index> set_aside = extra_bytes(run.job(), run.plan.schedule);
  for (Rank rank = 0; rank < std::ssize(run.ranks); ++rank) {
    retire(rank, {0, set_aside[rank]});
    run.ranks[rank].set_aside = set_aside[rank];
    run.ranks[rank].memory.add(0, run.trace.seconds, run.job().footprints[rank].staging_bytes);
    run.ranks[rank].memory.finish();
  }
}

void index_deliveries(Run& run) {
  struct Origin {
    Rank rank = 0;
    int reduced_in = -1;  // the round of the last reduction
  };
  const Demand& demand = run.job().demand;
  RangeMap<Origin> origins;
  for (const Operation& operation : run.plan.schedule.operations) {
    if (operation.kind != OpKind::reduce) continue;
    origins.assign(operation.range, {operation.from.rank, operation.round});
  }
  run.carries_terms.resize(run.trace.spans.size());
  for (int id = 0; id < std::ssize(run.trace.spans); ++id) {
    const Operation& operation = run.operation(id);
    Rank& first = run.origins.emplace_back(operation.from.rank);
    if (operation.kind == OpKind::library) {
      for (const Place& to : operation.to) run.ranks[to.rank].deliveries.push_back({{0, 1}, id});
    }
    if (operation.range.empty() || (!is_message(operation) && operation.kind != OpKind::copy)) {
      continue;
    }
    const Origin origin = origins.at(operation.range.begin);
    run.carries_terms[id] = is_message(operation) && operation.round <= origin.reduced_in;
    if (demand.has_value(demand.streams_in(operation.range).front(), first)) {
      if (is_message(operation)) origins.assign(operation.range, {first});
    } else if (!run.carries_terms[id]) {
      first = origin.rank;
    }
    for (const Place& to : operation.to) {
      if (to.space != Space::target) continue;
      run.ranks[to.rank].deliveries.push_back({operation.range, id});
    }
  }
}

void index_arrivals(Run& run) {
  const bool by_origin = run.job().workload().ranks.size() <= most_ranks_in_detail;
  for (Rank rank = 0; rank < std::ssize(run.ranks); ++rank) {
    RankActivity& activity = run.ranks[rank];
    double all = 0;
    for (const Delivery& delivery : activity.deliveries) all += delivery.range.size();
    for (const Delivery& delivery : activity.deliveries) {
      const Span& span = run.trace.spans[delivery.operation];
      const double start = std::min(span.start, span.end - instant_of(run));
      const double size = delivery.range.size() / all;
      activity.arriving.add(start, span.end, size / (span.end - start));
      if (!by_origin) continue;
      Portion& portion =
          activity.portions[run.plan.schedule.library ? rank : run.origins[delivery.operation]];
      portion.size += size;
      portion.arriving.add(start, span.end, size / (span.end - start));
    }
    activity.arriving.finish();
    for (auto& [origin, portion] : activity.portions) portion.arriving.finish();
  }
}

}  // namespace

double Run::load(LinkId link, double time) const {
  const double full = full_rate(links[link], job().topology.links()[link].bandwidth);
  return std::min(1.0, links[link].level(time) / full);
}

std::vector<Flow> Run::flows(double time) const {
  std::vector<Flow> found;
  std::unordered_map<Index, std::size_t> known;
  const auto idle = [time](const Span& span) { return time < span.start || time >= span.end; };
  for (int id = 0; id < std::ssize(trace.spans); ++id) {
    const Span& span = trace.spans[id];
    if (idle(blocks[id / block_operations])) id += block_operations - 1;
    if (idle(span)) continue;
    each_hop(operation(id), [&](Rank from, Rank to) {
      const Index gpus = std::ssize(ranks);
      const Index key = (from * gpus + to) * (gpus + 1) + (carries_terms[id] ? gpus : origins[id]);
      const auto [entry, fresh] = known.try_emplace(key, found.size());
      if (fresh) found.push_back({from, to, id, 0, carries_terms[id]});
      found[entry->second].rate += operation(id).bytes() / (span.end - span.start);
    });
  }
  return found;
}

int Run::common_node_size() const {
  int size = 0;
  for (const Cluster& pool : job().cluster().parts()) size = std::gcd(size, pool.gpus_per_node);
  return size;
}

bool Run::every_node_has(int gpus) const {
  return std::ranges::all_of(job().cluster().parts(),
                             [&](const Cluster& pool) { return pool.gpus_per_node == gpus; });
}

std::vector<SiteTraffic> Run::site_traffic() const {
  const Topology& topology = job().topology;
  std::vector<SiteTraffic> used;
  for (int from = 0; from < topology.sites(); ++from) {
    for (int to = 0; to < topology.sites(); ++to) {
      if (from == to || links[topology.bridge(from, to)].empty()) continue;
      used.push_back(
          {topology.bridge(from, to), topology.site_name(from) + " → " + topology.site_name(to)});
    }
  }
  return used;
}

bool Run::crosses(Rank from, Rank to, LinkId link) const {
  std::vector<LinkId> route;
  job().topology.append_route(from, to, route);
  return std::ranges::count(route, link) > 0;
}

const Cluster* Run::pool_of(int node) const {
  for (const Cluster& pool : job().cluster().pools) {
    node -= pool.nodes;
    if (node < 0) return &pool;
  }
  return nullptr;
}

Rank Run::rank_at(LinkId id) const {
  const Topology& topology = job().topology;
  const Link& link = topology.links()[id];
  if (link.kind == Link::Kind::bridge) return -1;
  if (link.kind == Link::Kind::pcie) return link.owner;
  for (const Rank rank : job().workload().ranks) {
    const int owner = link.kind == Link::Kind::nvlink ? rank
                      : link.kind == Link::Kind::nic  ? topology.port_of(rank)
                                                      : topology.leaf_of(rank);
    if (owner == link.owner) return rank;
  }
  return -1;
}

RunPtr index_run(Plan plan, Trace trace, Report report) {
  auto run = std::make_shared<Run>();
  run->plan = std::move(plan);
  run->trace = std::move(trace);
  run->report = std::move(report);
  // Where latency or host time rules, the report names that and not the busiest link.
  if (const std::optional<LinkId> link = run->report.busiest_link;
      link && run->simulated() &&
      run->report.bottleneck.find(run->job().topology.describe(*link)) != std::string::npos) {
    run->bottleneck = link;
  }
  run->ranks.resize(run->job().topology.gpus());
  const std::array passes{index_deliveries, index_arrivals, index_lanes, index_links,
                          index_work,       index_nodes,    index_memory};
  for (std::size_t i = 0; i < passes.size(); ++i) {
    report_progress("indexing the trace", static_cast<double>(i) / passes.size());
    passes[i](*run);
  }
  return run;
}

}  // namespace restitch::gui
