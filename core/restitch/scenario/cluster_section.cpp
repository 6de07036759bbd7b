#include <fmt/core.h>

#include <map>
#include <set>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/document/values.hpp"
#include "restitch/scenario/cluster_keys.hpp"

namespace restitch {
namespace {

/// In the usual unit where that reads back to the same bits, and otherwise in the base unit.
std::string exact_quantity(double value, double scale, std::string_view unit,
                           std::string_view base_unit, double (*parse)(std::string_view)) {
  const std::string usual = fmt::format("{:.6g} {}", value / scale, unit);
  return parse(usual) == value ? usual : fmt::format("{} {}", value, base_unit);
}

// The kinds of value. Each knows how to read and how to write the field that it wraps.
struct CountKey {
  int& value;
  void read(const Node& node) const { value = static_cast<int>(node.integer(1, limits::ranks)); }
  [[nodiscard]] std::string text() const { return std::to_string(value); }
};
struct FlagKey {
  bool& value;
  void read(const Node& node) const { value = node.boolean(); }
  [[nodiscard]] std::string text() const { return value ? "true" : "false"; }
};
struct SizeKey {
  Index& value;
  void read(const Node& node) const { value = node.bytes(); }
  [[nodiscard]] std::string text() const { return std::to_string(value); }
};
struct TimeKey {
  double& value;
  void read(const Node& node) const { value = node.seconds(); }
  [[nodiscard]] std::string text() const {
    return exact_quantity(value, 1e-6, "us", "s", parse_seconds);
  }
};
struct RateKey {
  double& value;
  bool may_be_unlimited = false;
  void read(const Node& node) const {
    value = may_be_unlimited && to_lower(node.text()) == "unlimited" ? unlimited : node.rate();
  }
  [[nodiscard]] std::string text() const {
    return value == unlimited ? "unlimited" : exact_quantity(value, 1e9, "GB/s", "B/s", parse_rate);
  }
};
struct RatioKey {
  double& value;
  double min;
  double max;
  void read(const Node& node) const {
    value = node.number();
    if (value < min || value > max)
      node.fail(fmt::format("{} is out of range; give a number from {} to {}", value, min, max));
  }
  [[nodiscard]] std::string text() const { return fmt::format("{}", value); }
};

template <class Visit>
void for_each_wire_key(Wire& wire, Visit visit) {
  visit("bandwidth", RateKey{wire.bandwidth});
  visit("latency", TimeKey{wire.latency});
  visit("efficiency", RatioKey{wire.efficiency, 0.001, 1});
  visit("pair_rate", RateKey{wire.pair_rate, true});
}

/// Calls `visit(group, key, kind)` for every plain key. The one list keeps reading and writing in
/// step.
template <class Visit>
void for_each_cluster_key(Cluster& c, Visit visit) {
  visit("", "nodes", CountKey{c.nodes});
  visit("", "gpus_per_node", CountKey{c.gpus_per_node});
  visit("", "nodes_per_domain", CountKey{c.nodes_per_domain});
  for (const auto& group : {std::pair{"nvlink", &c.nvlink}, std::pair{"nic", &c.nic}})
    for_each_wire_key(*group.second, [&](auto key, auto kind) { visit(group.first, key, kind); });
  visit("nvlink", "in_switch_reduction", FlagKey{c.in_switch_reduction});
  visit("pcie", "bandwidth", RateKey{c.pcie.bandwidth});
  visit("pcie", "efficiency", RatioKey{c.pcie.efficiency, 0.001, 1});
  visit("nic", "per_node", CountKey{c.nics_per_node});
  visit("fabric", "nodes_per_leaf", CountKey{c.nodes_per_leaf});
  visit("fabric", "oversubscription", RatioKey{c.oversubscription, 1, 1000});
  visit("gpu", "memory", SizeKey{c.gpu_memory});
  visit("gpu", "memory_bandwidth", RateKey{c.memory_bandwidth, true});
  visit("gpu", "quantize_efficiency", RatioKey{c.quantize_efficiency, 0.001, 1});
  visit("host", "per_message", TimeKey{c.host.per_message});
  visit("host", "per_bucket", TimeKey{c.host.per_bucket});
  visit("host", "per_tensor", TimeKey{c.host.per_tensor});
  visit("host", "per_launch", TimeKey{c.host.per_launch});
  NcclCosts& nccl = c.nccl;
  visit("nccl", "ll_efficiency", RatioKey{nccl.ll_efficiency, 0.001, 1});
  visit("nccl", "ll_nic_rate", RateKey{nccl.ll_nic_rate, true});
  visit("nccl", "ll128_efficiency", RatioKey{nccl.ll128_efficiency, 0.001, 1});
  visit("nccl", "ll128_startup", TimeKey{nccl.ll128_startup});
  visit("nccl", "simple_startup", TimeKey{nccl.simple_startup});
  visit("nccl", "simple_nvlink_hop", RatioKey{nccl.simple_nvlink_hop, 0, 1000});
  visit("nccl", "simple_nic_hop", RatioKey{nccl.simple_nic_hop, 0, 1000});
  visit("nccl", "proxy_hop", RatioKey{nccl.proxy_hop, 0, 1});
  visit("nccl", "per_nic_peer", TimeKey{nccl.per_nic_peer});
  visit("nccl", "ramp", TimeKey{nccl.ramp});
  visit("nccl", "stall", RatioKey{nccl.stall, 0, 1});
  visit("nccl", "copy_efficiency", RatioKey{nccl.copy_efficiency, 0.001, 1});
  visit("nccl", "all_to_all_efficiency", RatioKey{nccl.all_to_all_efficiency, 0.001, 1});
  visit("nccl", "tree_efficiency", RatioKey{nccl.tree_efficiency, 0.001, 1});
  visit("nccl", "nvls_efficiency", RatioKey{nccl.nvls_efficiency, 0.001, 1});
  visit("nccl", "nvls_hop", RatioKey{nccl.nvls_hop, 0, 1000});
  visit("nccl", "nvls_rate", RateKey{nccl.nvls_rate, true});
  visit("nccl", "defaults", FlagKey{nccl.defaults});
}

void check_cluster_keys(const Node& section, Cluster& cluster, std::vector<std::string> others) {
  others.insert(others.begin(), {"preset", "from", "faults", "site"});
  std::map<std::string, std::vector<std::string>> known{{"", std::move(others)}};
  for_each_cluster_key(cluster,
                       [&](const std::string& group, const std::string& key, auto /*kind*/) {
                         if (!known.contains(group)) known[""].push_back(group);
                         known[group].push_back(key);
                       });
  for (const auto& [group, keys] : known) {
    const Node* node = group.empty() ? &section : section.find(group);
    if (node != nullptr) node->allow_keys(keys);
  }
}

Cluster named_preset(const Node& section) {
  const Node* preset = section.find("preset");
  return cluster_preset(preset != nullptr ? preset_names()[preset->choice(preset_names())]
                                          : "h100");
}

}  // namespace

void apply_cluster_keys(const Node& section, Cluster& cluster, std::vector<std::string> others) {
  check_cluster_keys(section, cluster, std::move(others));
  for_each_cluster_key(cluster, [&](const std::string& group, const std::string& key, auto kind) {
    const Node* parent = group.empty() ? &section : section.find(group);
    if (const Node* node = parent != nullptr ? parent->find(key) : nullptr) kind.read(*node);
  });
  if (const Node* site = section.find("site")) cluster.site = site->text();
}

Node load_cluster_file(const Node& from, const std::filesystem::path& path) {
  const Node file = from.blame([&] { return load_document(path); });
  file.allow_keys({"version", "cluster"});
  check_version(file);
  const Node& inner = file.at("cluster");
  if (const Node* again = inner.find("from"))
    again->fail("a cluster file cannot name another; copy its keys here");
  return inner;
}

Cluster base_cluster(const Node& section, const std::filesystem::path& folder) {
  const Node* from = section.find("from");
  if (from == nullptr) return named_preset(section);
  if (section.find("preset") != nullptr) from->fail("give either 'from' or 'preset', not both");
  const Node inner = load_cluster_file(*from, folder / from->text());
  if (const Node* pools = inner.find("pools"))
    pools->fail("a pool's cluster file must describe one kind of node");
  Cluster cluster = named_preset(inner);
  apply_cluster_keys(inner, cluster, {});
  if (const Node* faults = inner.find("faults")) add_faults(*faults, {&cluster, 1});
  return cluster;
}

void add_faults(const Node& list, std::span<Cluster> pools) {
  std::set<std::tuple<std::size_t, int, int>> named;
  for (std::size_t p = 0; p < pools.size(); ++p) {
    for (const NicFault& fault : pools[p].faults) named.emplace(p, fault.node, fault.nic);
  }
  for (const Node& item : list.items()) {
    item.allow_keys({"node", "nic", "bandwidth"});
    const Node& bandwidth = item.at("bandwidth");
    const double rate = to_lower(bandwidth.text()) == "dead" ? 0 : bandwidth.rate();
    for (int node : read_numbers(item.at("node"), limits::ranks)) {
      std::size_t p = 0;
      for (; p + 1 < pools.size() && node >= pools[p].nodes; ++p) node -= pools[p].nodes;
      Cluster& pool = pools[p];
      const int nics = pool.nics_per_node > 0 ? pool.nics_per_node : pool.gpus_per_node;
      for (const int nic : read_numbers(item.at("nic"), nics - 1)) {
        if (!named.emplace(p, node, nic).second)
          item.fail("this NIC is named twice; keep one entry");
        if (std::ssize(named) > limits::ranks)
          item.fail(fmt::format("the faults are beyond the limit of {} NICs", limits::ranks));
        pool.faults.push_back({node, nic, rate});
      }
    }
  }
}

void settle_cluster(const Node& section, Cluster& cluster) {
  if (cluster.nics_per_node == 0) cluster.nics_per_node = cluster.gpus_per_node;
  if (cluster.nics_per_node > cluster.gpus_per_node &&
      cluster.nics_per_node % cluster.gpus_per_node != 0) {
    section.fail(
        fmt::format("{} NICs cannot be dealt evenly to {} GPUs; make nic.per_node a multiple of "
                    "gpus_per_node, or at most that",
                    cluster.nics_per_node, cluster.gpus_per_node));
  }
  if (Index{cluster.nodes} * cluster.gpus_per_node > limits::ranks) {
    section.fail(fmt::format("{} nodes of {} GPUs are beyond the limit of {} ranks", cluster.nodes,
                             cluster.gpus_per_node, limits::ranks));
  }
  if (cluster.nics_per_node > 64 * cluster.gpus_per_node)
    section.fail("nic.per_node is beyond the limit of 64 NICs for each GPU");
  if (const Node* faults = section.find("faults")) {
    cluster.faults.clear();
    add_faults(*faults, {&cluster, 1});
  }
}

Wire read_wire(const Node& node) {
  Wire wire{.bandwidth = node.at("bandwidth").rate()};
  for_each_wire_key(wire, [&](const char* key, auto kind) {
    if (const Node* given = node.find(key)) kind.read(*given);
  });
  return wire;
}

void write_wire(Wire wire, Node& node) {
  for_each_wire_key(wire,
                    [&](const char* key, auto kind) { node.set(key, scalar_node(kind.text())); });
}

Node write_cluster_keys(const Cluster& cluster) {
  Node section;
  if (!cluster.name.empty()) section.set("name", scalar_node(cluster.name));
  if (!cluster.site.empty()) section.set("site", scalar_node(cluster.site));
  section.set("preset", scalar_node(cluster.preset));
  Cluster copy = cluster;
  for_each_cluster_key(copy, [&](const std::string& group, const std::string& key, auto kind) {
    section.set(group.empty() ? key : group + "." + key, scalar_node(kind.text()));
  });
  if (cluster.nodes == 0) section.erase("nodes");
  Node faults{.kind = Node::Kind::list};
  for (NicFault fault : cluster.faults) {
    Node& item = faults.children.emplace_back();
    item.set("node", scalar_node(std::to_string(fault.node)));
    item.set("nic", scalar_node(std::to_string(fault.nic)));
    item.set("bandwidth",
             scalar_node(fault.bandwidth == 0 ? "dead" : RateKey{fault.bandwidth}.text()));
  }
  if (!cluster.faults.empty()) section.set("faults", faults);
  return section;
}

}  // namespace restitch
