#include "restitch/problem/problem_json.hpp"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

using Row = nlohmann::json;

/// JSON has no infinity.
Row rate_row(double rate) { return rate == unlimited ? Row() : Row(rate); }
double read_rate_row(const Row& row) { return row.is_null() ? unlimited : row.get<double>(); }

std::string row_line(const Row& row) {
  return row.dump(-1, ' ', false, Row::error_handler_t::replace);
}

/// Rows by their number. `add` appends; `intern` finds an equal row first.
class Table {
 public:
  int add(const Row& row) { return append(row_line(row)); }
  int intern(const Row& row) {
    const auto [entry, is_new] = numbers_.try_emplace(row_line(row), rows_);
    return is_new ? append(entry->first) : entry->second;
  }
  [[nodiscard]] std::string member(std::string_view key) const {
    return fmt::format(",\n\"{}\": [{}]", key, text_);
  }

 private:
  int append(const std::string& line) {
    text_.append(rows_ > 0 ? ",\n" : "\n").append(line);
    return rows_++;
  }

  std::string text_;
  std::unordered_map<std::string, int> numbers_;
  int rows_ = 0;
};

/// Calls `visit(key, field)` for each cost. A key that a file lacks keeps its default, which
/// therefore must add nothing.
template <class Graph, class Visit>
void for_each_cost(Graph& graph, const Visit& visit) {
  visit("per_message", graph.host.per_message);
  visit("per_bucket", graph.host.per_bucket);
  visit("per_tensor", graph.host.per_tensor);
  visit("ll_efficiency", graph.nccl.ll_efficiency);
  visit("ll_nic_rate", graph.nccl.ll_nic_rate);
  visit("ll128_efficiency", graph.nccl.ll128_efficiency);
  visit("ll128_startup", graph.nccl.ll128_startup);
  visit("simple_startup", graph.nccl.simple_startup);
  visit("simple_nvlink_hop", graph.nccl.simple_nvlink_hop);
  visit("simple_nic_hop", graph.nccl.simple_nic_hop);
  visit("proxy_hop", graph.nccl.proxy_hop);
  visit("per_nic_peer", graph.nccl.per_nic_peer);
  visit("ramp", graph.nccl.ramp);
  visit("stall", graph.nccl.stall);
  visit("copy_efficiency", graph.nccl.copy_efficiency);
  visit("all_to_all_efficiency", graph.nccl.all_to_all_efficiency);
  visit("tree_efficiency", graph.nccl.tree_efficiency);
  visit("nvls_efficiency", graph.nccl.nvls_efficiency);
  visit("nvls_hop", graph.nccl.nvls_hop);
  visit("nvls_rate", graph.nccl.nvls_rate);
}

std::string links_text(const LinkGraph& graph) {
  Table wires;
  const auto wire = [&](const Wire& w) {
    return wires.intern({w.bandwidth, w.latency, w.efficiency, rate_row(w.pair_rate)});
  };
  Table gpus;
  for (const LinkGraph::Gpu& gpu : graph.gpus) {
    Row row{gpu.node,         gpu.domain, gpu.port,
            wire(gpu.nvlink), gpu.memory, rate_row(gpu.memory_bandwidth)};
    if (gpu.pcie != usual_pcie) row.push_back(wire(gpu.pcie));
    gpus.add(row);
  }
  Table ports;
  for (const LinkGraph::Port& port : graph.ports)
    ports.add({port.leaf, port.rail, wire(port.nic), port.nics, port.bandwidth});
  Table switches;
  for (const LinkGraph::Switch& each : graph.switches) {
    Row row{each.parent, wire(each.uplink), each.blocking, each.pod};
    if (!each.site.empty()) row.push_back(each.site);
    switches.add(row);
  }
  Table bridges;
  for (const LinkGraph::Bridge& bridge : graph.bridges)
    bridges.add({bridge.from, bridge.to, wire(bridge.wire)});
  Row costs{{"in_switch_reduction", graph.in_switch_reduction}};
  // These are left out at their defaults, so that a plan without them keeps its digest.
  if (graph.nccl.defaults) costs["nccl_defaults"] = true;
  if (graph.host.per_launch != 0) costs["per_launch"] = graph.host.per_launch;
  if (graph.quantize_efficiency != 1) costs["quantize_efficiency"] = graph.quantize_efficiency;
  for_each_cost(graph, [&](const char* key, double value) { costs[key] = rate_row(value); });
  return ",\n\"costs\": " + row_line(costs) + wires.member("wires") + gpus.member("gpus") +
         ports.member("ports") + switches.member("switches") + bridges.member("bridges");
}

LinkGraph read_links(const Row& json) {
  const auto wire = [&](const Row& number) {
    const Row& row = json.at("wires").at(number.get<std::size_t>());
    return Wire{row.at(0), row.at(1), row.at(2), read_rate_row(row.at(3))};
  };
  const Row& costs = json.at("costs");
  LinkGraph graph{.in_switch_reduction = costs.at("in_switch_reduction")};
  graph.nccl.defaults = costs.value("nccl_defaults", false);
  graph.host.per_launch = costs.value("per_launch", 0.0);
  graph.quantize_efficiency = costs.value("quantize_efficiency", 1.0);
  for_each_cost(graph, [&](const char* key, double& value) {
    if (costs.contains(key)) value = read_rate_row(costs.at(key));
  });
  for (const Row& row : json.at("gpus")) {
    graph.gpus.push_back(
        {row.at(0), row.at(1), row.at(2), wire(row.at(3)), row.at(4), read_rate_row(row.at(5))});
    if (row.size() > 6) graph.gpus.back().pcie = wire(row.at(6));
  }
  for (const Row& row : json.at("ports"))
    graph.ports.push_back({row.at(0), row.at(1), wire(row.at(2)), row.at(3), row.at(4)});
  for (const Row& row : json.at("switches")) {
    graph.switches.push_back({row.at(0), wire(row.at(1)), row.at(2), row.at(3)});
    if (row.size() > 4) graph.switches.back().site = row.at(4).get<std::string>();
  }
  for (const Row& row : json.at("bridges"))
    graph.bridges.push_back({row.at(0), row.at(1), wire(row.at(2))});
  return graph;
}

Row ranges_row(const std::vector<Range>& ranges) {
  Row row = Row::array();
  for (const Range range : ranges) row.push_back({range.begin, range.end});
  return row;
}

std::vector<Range> read_ranges_row(const Row& row) {
  std::vector<Range> ranges;
  for (const Row& range : row) ranges.push_back({range.at(0), range.at(1)});
  return ranges;
}

/// Numbers layouts, and the lists of ranks in them, by their content.
struct LayoutTables {
  Table groups;
  Table layouts;
  std::map<const Layout*, int> numbers;

  Row holding_row(const Holding& holding) {
    const auto [entry, is_new] = numbers.try_emplace(holding.layout.get());
    if (is_new) entry->second = layouts.intern(layout_row(*holding.layout));
    return {entry->second, name_of(holding.dtype), holding.buffer_prefix};
  }

  Row layout_row(const Layout& layout) {
    Row row{layout.shape(), Row::array(), nullptr, nullptr};
    for (const Shard& shard : layout.shards()) {
      Row tiles = Row::array();
      for (const Tile& tile : shard.tiles)
        tiles.push_back({ranges_row(tile.box), tile.offset, tile.strides});
      row[1].push_back({groups.intern(shard.ranks), shard.buffer_suffix, shard.buffer_elements,
                        shard.buffer_shape, shard.contributor, ranges_row(shard.padding),
                        std::move(tiles)});
    }
    if (const Reduction& r = layout.reduction(); r != Reduction{})
      row[2] = {name_of(r.op), r.contributors, r.divisor};
    if (const std::optional<Mesh>& mesh = layout.mesh()) {
      std::vector<std::string> placements;
      for (const Placement& placement : mesh->placements)
        placements.push_back(to_string(placement));
      row[3] = {mesh->shape, groups.intern(mesh->ranks),
                fmt::format("{}", fmt::join(placements, ", "))};
    }
    return row;
  }
};

LayoutPtr read_layout_row(const Row& row, const Row& groups) {
  const auto group = [&](const Row& number) {
    return groups.at(number.get<std::size_t>()).get<std::vector<Rank>>();
  };
  std::vector<Shard> shards;
  for (const Row& shard : row.at(1)) {
    shards.push_back({.ranks = group(shard.at(0)),
                      .buffer_elements = shard.at(2),
                      .buffer_suffix = shard.at(1),
                      .padding = read_ranges_row(shard.at(5)),
                      .contributor = shard.at(4),
                      .buffer_shape = shard.at(3)});
    for (const Row& tile : shard.at(6))
      shards.back().tiles.push_back({read_ranges_row(tile.at(0)), tile.at(1), tile.at(2)});
  }
  Reduction reduction;
  if (const Row& r = row.at(2); !r.is_null())
    reduction = {parse_reduce_op(r.at(0).get<std::string>()), r.at(1), r.at(2)};
  std::optional<Mesh> mesh;
  if (const Row& m = row.at(3); !m.is_null())
    mesh = {m.at(0), group(m.at(1)), parse_placements(m.at(2).get<std::string>())};
  const auto shape = row.at(0).get<Shape>();
  if (!mesh && reduction == Reduction{}) return Layout::partial(shape, std::move(shards));
  return std::make_shared<Layout>(shape, std::move(shards), reduction, std::move(mesh));
}

Workload read_workload_rows(const Row& json) {
  std::vector<LayoutPtr> layouts;
  for (const Row& row : json.at("layouts"))
    layouts.push_back(read_layout_row(row, json.at("groups")));
  const auto dtype = [](const Row& name) { return parse_dtype(name.get<std::string>()); };
  const auto holding = [&](const Row& row) {
    return Holding{layouts.at(row.at(0).get<std::size_t>()), dtype(row.at(1)), row.at(2)};
  };
  Workload workload{.ranks = json.at("ranks"),
                    .notes = json.at("notes"),
                    .source_ranks = json.at("source_ranks"),
                    .target_ranks = json.at("target_ranks")};
  workload.waves = json.value("waves", 1);
  for (const Row& row : json.at("tensors")) {
    workload.tensors.push_back(
        {row.at(0), row.at(1), holding(row.at(3)), holding(row.at(4)), row.at(2)});
    if (workload.waves == 1) continue;
    workload.tensors.back().wave = row.at(5);
    workload.tensors.back().gathers = row.at(6);
  }
  for (const Row& row : json.at("quantizations")) {
    workload.quantizations.push_back(
        {row.at(0), row.at(1) == "source" ? Side::source : Side::target, dtype(row.at(2)),
         row.at(3), holding(row.at(4)), row.at(5), row.at(6),
         row.at(7).is_null() ? Holding{} : holding(row.at(7)), row.at(8)});
  }
  workload.source_on_host = json.value("source_on_host", false);
  workload.target_on_host = json.value("target_on_host", false);
  workload.source_reserved = json.value("source_reserved", Index{0});
  workload.target_reserved = json.value("target_reserved", Index{0});
  if (const auto c = json.find("collective"); c != json.end()) {
    workload.collective = {parse_collective_op(c->at("op").get<std::string>()),
                           c->at("ranks"),
                           c->at("bytes"),
                           dtype(c->at("dtype")),
                           parse_reduce_op(c->at("reduce").get<std::string>()),
                           c->at("root"),
                           c->at("counts")};
  }
  if (const auto model = json.find("model"); model != json.end())
    workload.model = {model->at("name"), model->at("parameters"), model->at("tensors")};
  return workload;
}

}  // namespace

std::string problem_text(const Problem& problem) {
  const Workload& workload = problem.workload;
  const Options& options = problem.options;
  Row head{{"name", problem.name},
           {"ranks", workload.ranks},
           {"source_ranks", workload.source_ranks},
           {"target_ranks", workload.target_ranks},
           {"notes", workload.notes},
           {"options",
            {{"strategy", options.strategy},
             {"extra_memory", options.extra_memory ? Row(*options.extra_memory) : Row()},
             {"bucket", options.bucket},
             {"broadcast_all_nics", options.broadcast_all_nics}}}};
  if (workload.source_on_host) head["source_on_host"] = true;
  if (workload.target_on_host) head["target_on_host"] = true;
  if (workload.source_reserved > 0) head["source_reserved"] = workload.source_reserved;
  if (workload.target_reserved > 0) head["target_reserved"] = workload.target_reserved;
  if (workload.waves > 1) head["waves"] = workload.waves;
  if (const std::optional<Collective>& c = workload.collective) {
    head["collective"] = {{"op", name_of(c->op)},
                          {"ranks", c->ranks},
                          {"bytes", c->bytes},
                          {"dtype", name_of(c->dtype)},
                          {"reduce", name_of(c->reduce)},
                          {"root", c->root},
                          {"counts", c->counts}};
  }
  if (const std::optional<ModelSummary>& m = workload.model)
    head["model"] = {{"name", m->name}, {"parameters", m->parameters}, {"tensors", m->tensors}};

  LayoutTables tables;
  Table tensors;
  for (const Tensor& t : workload.tensors) {
    const Row source = tables.holding_row(t.source);
    Row row{t.name, t.count, t.stage, source, tables.holding_row(t.target)};
    if (workload.waves > 1) row.insert(row.end(), {t.wave, t.gathers});
    tensors.add(row);
  }
  Table quantizations;
  for (const Quantization& q : workload.quantizations) {
    const Row scales = tables.holding_row(q.scales);
    quantizations.add({q.tensor, q.side == Side::source ? "source" : "target", name_of(q.stored),
                       q.block, scales, q.block_columns, q.scales_name,
                       q.kept.layout ? tables.holding_row(q.kept) : Row(), q.gather});
  }
  std::string text = row_line(head);
  text.pop_back();
  return text + links_text(problem.links) + tables.groups.member("groups") +
         tables.layouts.member("layouts") + tensors.member("tensors") +
         quantizations.member("quantizations") + "}";
}

Problem read_problem(const nlohmann::json& json) {
  const Row& options = json.at("options");
  Problem problem{json.at("name"), read_workload_rows(json), read_links(json),
                  Options{.strategy = options.at("strategy"),
                          .bucket = options.at("bucket"),
                          .broadcast_all_nics = options.at("broadcast_all_nics")}};
  if (const Row& cap = options.at("extra_memory"); !cap.is_null())
    problem.options.extra_memory = cap.get<Index>();
  return problem;
}

}  // namespace restitch
