#pragma once

#include <vector>

#include "restitch/cluster/topology.hpp"

namespace restitch {

struct SiteTree {
  struct Edge {
    int from = 0;
    int to = 0;
  };

  std::vector<Edge> edges;  // each after the one that feeds it
  double cost = unlimited;  // where there is no tree
};

/// The cheapest way to bring something from the sites that have it to those that want it, through
/// any others, entering each once. `costs[from][to]` is positive. It is exact up to seven sites.
SiteTree cheapest_site_tree(SiteSet have, SiteSet want,
                            const std::vector<std::vector<double>>& costs);

}  // namespace restitch
