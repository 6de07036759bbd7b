// Reads and writes the `cluster` section as a whole: its pools, and the links between their sites.

#include <fmt/core.h>

#include <set>

#include "restitch/base/limits.hpp"
#include "restitch/base/text.hpp"
#include "restitch/scenario/cluster_keys.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

/// Keys beside `pools` hold for each pool that does not give them itself.
Cluster read_pool(const Node& item, const Node& section, const std::filesystem::path& folder) {
  const bool has_base = item.find("preset") != nullptr || item.find("from") != nullptr;
  Cluster pool = base_cluster(has_base ? item : section, folder);
  apply_cluster_keys(section, pool, {"pools", "links"});
  apply_cluster_keys(item, pool, {"name"});
  settle_cluster(item, pool);
  if (const Node* name = item.find("name")) pool.name = name->text();
  return pool;
}

Cluster read_pools(const Node& section, const std::filesystem::path& folder) {
  const Node& list = section.at("pools");
  if (list.items().empty()) list.fail("there is no pool; list one, or remove this key");
  if (const Node* nodes = section.find("nodes"))
    nodes->fail("with pools, each has its own `nodes`; move this key there");
  Cluster cluster;
  std::set<std::string> names;
  std::set<std::string> presets;
  for (const Node& item : list.items()) {
    Cluster& pool = cluster.pools.emplace_back(read_pool(item, section, folder));
    if (pool.name.empty()) pool.name = fmt::format("pool{}", names.size());
    if (!names.insert(pool.name).second)
      item.fail(fmt::format("two pools are named '{}'; rename one", pool.name));
    if (pool.nodes == 0 && &item != &list.items().back())
      item.fail("give `nodes`; only the last pool can grow with the ranks");
    if (cluster.gpus() > limits::ranks)
      item.fail(fmt::format("the pools are beyond the limit of {} ranks", limits::ranks));
    if (presets.insert(pool.preset).second)
      cluster.preset += (presets.size() > 1 ? " + " : "") + pool.preset;
    cluster.nodes += pool.nodes;
  }
  if (cluster.pools.back().nodes == 0) cluster.nodes = 0;
  if (const Node* faults = section.find("faults")) add_faults(*faults, cluster.pools);
  return cluster;
}

std::vector<SiteLink> read_site_links(const Node& list, const std::vector<std::string>& sites) {
  std::vector<SiteLink> links;
  std::set<std::pair<std::string, std::string>> joined;
  for (const Node& item : list.items()) {
    item.allow_keys({"between", "bandwidth", "latency", "efficiency", "pair_rate"});
    const Node& between = item.at("between");
    if (between.kind != Node::Kind::list || between.items().size() != 2)
      between.fail("a link joins two sites, such as [east, west]");
    for (const Node& end : between.items()) {
      if (std::ranges::count(sites, end.text()) > 0) continue;
      end.fail(fmt::format("no pool is in the site '{}'; {}", end.text(),
                           sites.empty() ? "give the pools a `site`" : suggest(end.text(), sites)));
    }
    const SiteLink& link = links.emplace_back(
        SiteLink{between.items()[0].text(), between.items()[1].text(), read_wire(item)});
    if (link.from == link.to)
      between.fail("pools of one site already share a spine; name two different sites");
    if (!joined.insert(std::minmax(link.from, link.to)).second) {
      between.fail(fmt::format(
          "'{}' and '{}' are joined twice; give one link with the sum of the bandwidths", link.from,
          link.to));
    }
  }
  return links;
}

}  // namespace

Cluster read_cluster(const Node& section, const std::filesystem::path& folder) {
  if (const Node* from = section.find("from");
      from != nullptr && section.find("pools") == nullptr) {
    const std::filesystem::path path = folder / from->text();
    if (Node inner = load_cluster_file(*from, path); inner.find("pools") != nullptr) {
      for (const Node& key : section.children) {
        if (&key != from) inner.set(key.key, key);
      }
      return read_cluster(inner, path.parent_path());
    }
  }
  Cluster cluster;
  if (section.find("pools") != nullptr) {
    cluster = read_pools(section, folder);
  } else {
    cluster = base_cluster(section, folder);
    apply_cluster_keys(section, cluster, {"pools", "links"});
    settle_cluster(section, cluster);
  }
  std::set<std::string> sites;
  for (const Cluster& pool : cluster.parts()) sites.insert(pool.site);
  if (sites.size() > limits::sites)
    section.fail(fmt::format("{} sites are beyond the limit of {}", sites.size(), limits::sites));
  sites.erase("");
  if (const Node* links = section.find("links"))
    cluster.links = read_site_links(*links, {sites.begin(), sites.end()});
  return cluster;
}

Node write_cluster(const Cluster& cluster) {
  if (cluster.pools.empty()) return write_cluster_keys(cluster);
  Node pools{.kind = Node::Kind::list};
  for (const Cluster& pool : cluster.pools) pools.children.push_back(write_cluster_keys(pool));
  Node links{.kind = Node::Kind::list};
  for (const SiteLink& link : cluster.links) {
    Node& item = links.children.emplace_back();
    item.set("between", {.kind = Node::Kind::list,
                         .children = {scalar_node(link.from), scalar_node(link.to)}});
    write_wire(link.wire, item);
  }
  Node section;
  section.set("pools", std::move(pools));
  if (!cluster.links.empty()) section.set("links", std::move(links));
  return section;
}

int gpu_limit(const Cluster& cluster) { return cluster.nodes > 0 ? cluster.gpus() : limits::ranks; }

void fit_cluster(const Node& section, Rank highest, Cluster& cluster) {
  if (cluster.nodes == 0) {
    int given = 0;
    for (const Cluster& pool : cluster.pools) given += pool.nodes;
    cluster.nodes = std::max(given, cluster.node_of(highest)) + 1;
    if (!cluster.pools.empty()) cluster.pools.back().nodes = cluster.nodes - given;
  }
  for (const Cluster& pool : cluster.parts()) {
    for (const NicFault& fault : pool.faults) {
      if (fault.node < pool.nodes) continue;
      section.fail(fmt::format("a fault names node {}{}, but the nodes are 0-{}", fault.node,
                               pool.name.empty() ? "" : " of pool '" + pool.name + "'",
                               pool.nodes - 1));
    }
  }
}

Rank first_rank_of(const Node& side, const Cluster& cluster, Rank otherwise, bool colocated) {
  const Node* name = side.kind == Node::Kind::map ? side.find("pool") : nullptr;
  if (name == nullptr) return otherwise;
  if (cluster.pools.empty()) name->fail("the cluster has no pools; list them in cluster.pools");
  std::vector<std::string> names;
  Rank begin = 0;
  for (const Cluster& pool : cluster.pools) {
    names.push_back(pool.name);
    const Rank end = pool.nodes > 0 ? begin + pool.gpus() : limits::ranks;
    if (pool.name != name->text()) {
      begin = end;
      continue;
    }
    const auto refuse = [&](std::string_view cause) {
      name->fail(
          fmt::format("pool '{}' has ranks {}-{}, but {}", pool.name, begin, end - 1, cause));
    };
    const auto inside = [&](Rank rank) { return begin <= rank && rank < end; };
    if (const Node* listed = side.find("ranks")) {
      if (!inside(read_ranks(*listed, gpu_limit(cluster)).front()))
        refuse(
            "`ranks`, which count through the whole cluster, start elsewhere; keep one of the two");
    } else if (colocated && !inside(otherwise)) {
      refuse("a colocated target starts where the source does; remove `pool` or `colocated`");
    } else if (otherwise == end) {
      refuse("the source leaves none of them free; add nodes, or let the sides share ranks");
    }
    return inside(otherwise) ? otherwise : begin;
  }
  name->fail(fmt::format("there is no pool '{}'; {}", name->text(), suggest(name->text(), names)));
}

}  // namespace restitch
