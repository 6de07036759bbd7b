// A tree can be grown one site at a time, and what the next costs depends only on the set reached.
// So the search keeps the cheapest tree for each set, size by size, and only the best sets.

#include "restitch/planner/auto/site_tree.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

namespace restitch {
namespace {

constexpr std::size_t sets_kept = 20;  // all that six sites can form of one size

struct PartialTree {
  SiteSet reached = 0;
  SiteTree tree;
};

void offer_extensions(const PartialTree& from, const std::vector<std::vector<double>>& costs,
                      double to_beat, std::map<SiteSet, SiteTree>& larger) {
  for (int to = 0; to < std::ssize(costs); ++to) {
    for (int site = 0; site < std::ssize(costs) && (from.reached >> to & 1) == 0; ++site) {
      const double cost = from.tree.cost + costs[site][to];
      if ((from.reached >> site & 1) == 0 || cost >= to_beat) continue;
      SiteTree& known = larger[from.reached | 1U << to];
      if (cost >= known.cost) continue;
      known = {from.tree.edges, cost};
      known.edges.push_back({site, to});
    }
  }
}

void drop_dead_ends(SiteSet needed, std::vector<SiteTree::Edge>& edges) {
  for (const SiteTree::Edge edge : edges | std::views::reverse) {
    if ((needed >> edge.to & 1) != 0) needed |= 1U << edge.from;
  }
  std::erase_if(edges, [&](SiteTree::Edge edge) { return (needed >> edge.to & 1) == 0; });
}

}  // namespace

SiteTree cheapest_site_tree(SiteSet have, SiteSet want,
                            const std::vector<std::vector<double>>& costs) {
  SiteTree best;
  for (std::vector<PartialTree> trees{{have, {.cost = 0}}}; !trees.empty();) {
    std::map<SiteSet, SiteTree> larger;
    for (const PartialTree& each : trees) {
      if ((want & ~each.reached) != 0) {
        offer_extensions(each, costs, best.cost, larger);
      } else if (each.tree.cost < best.cost) {
        best = each.tree;
      }
    }
    trees.clear();
    for (auto& [reached, tree] : larger) trees.push_back({reached, std::move(tree)});
    std::ranges::stable_sort(trees, {}, [&](const PartialTree& each) {
      return std::pair{std::popcount(want & ~each.reached), each.tree.cost};
    });
    trees.resize(std::min(trees.size(), sets_kept));
  }
  drop_dead_ends(want, best.edges);
  return best;
}

}  // namespace restitch
