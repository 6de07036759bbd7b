// Double binary trees: two trees, each for half the data, in which the leaves of one are the inner
// nodes of the other. As in NCCL, they join domains, a pair for each NIC, and a chain runs through
// each domain. Within a single domain they join its ranks.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/collective/group.hpp"
#include "restitch/planner/collective/spread.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {
namespace {

/// One binary tree over `nodes`. They have labels from 1, and the odd labels are the leaves.
struct BinaryTree {
  std::span<const Domain> nodes;
  int twin = 0;  // 1 shifts the labels by one
  int stripe = 0;

  [[nodiscard]] int top() const { return static_cast<int>(std::bit_floor(nodes.size())); }
  [[nodiscard]] const Domain& node(int label) const {
    return nodes[(label - 1 + twin) % nodes.size()];
  }
  [[nodiscard]] Rank gateway(int label) const { return node(label).gateway(stripe); }

  /// Spreads below `label`, which has the range by `round`.
  void descend(Spread& spread, int round, int label, Range range) const {
    spread_along(spread, round, node(label).starting_at(gateway(label)), range);
    const int reach = (label & -label) / 2;
    int right = reach;
    while (label + right > std::ssize(nodes)) right /= 2;
    for (const int child : {label - reach, label + right}) {
      if (child == label) continue;
      spread.move(round, gateway(label), gateway(child), range);
      descend(spread, round + 1, child, range);
    }
  }
};

/// The nodes of the trees, that of `root` first.
std::vector<Domain> tree_nodes(const Job& job, Rank root) {
  std::vector<Domain> domains = domains_from(job.topology, job.workload().ranks, root);
  if (domains.size() > 1) return domains;
  std::vector<Domain> singles;
  for (const Rank rank : domains.front().starting_at(root)) singles.push_back({{rank}, {rank}});
  return singles;
}

/// The root's node stands above both trees, so that it sends its data only once.
void spread_from_root(Spread& spread, const Domain& home, Rank root, const BinaryTree& tree,
                      Range range) {
  const Rank gateway = home.gateway(tree.stripe);
  std::vector<Rank> chain = home.starting_at(gateway);
  std::erase(chain, root);
  chain.insert(chain.begin(), root);
  spread_along(spread, 0, chain, range);
  const int round = gateway == root ? 0 : 1;
  spread.move(round, gateway, tree.gateway(tree.top()), range);
  tree.descend(spread, round + 1, tree.top(), range);
}

}  // namespace

Schedule plan_tree(const Job& job, Index max_operations) {
  const Collective& collective = *job.workload().collective;
  const bool rooted = has_root(collective.op);
  const std::vector<Domain> nodes = tree_nodes(job, collective.root);
  const int pairs = stripe_count(nodes);
  const auto spread = [&](Chunk chunk) {
    Spread result;
    if (nodes.size() == 1) return result;
    for (int i = 0; i < 2 * pairs; ++i) {
      const Range range = even_part(chunk.of({0, job.demand.positions()}), 2 * pairs, i);
      const BinaryTree tree{std::span(nodes).subspan(rooted ? 1 : 0), i % 2, i / 2};
      result.origins.push_back({range, rooted ? collective.root : tree.gateway(tree.top())});
      if (rooted) {
        spread_from_root(result, nodes.front(), collective.root, tree, range);
      } else {
        tree.descend(result, 0, tree.top(), range);
      }
    }
    return result;
  };
  const auto depth = static_cast<int>(std::bit_width(nodes.size()) + nodes[0].members.size()) - 2;
  return schedule_of(
      job, max_operations, {.spread = spread, .fill = rooted ? depth : 2 * depth},
      pairs == 1 ? "a double binary tree" : fmt::format("{} double binary trees", pairs));
}

}  // namespace restitch::collective
