#include "restitch/cluster/cluster.hpp"

namespace restitch {

int Cluster::gpus() const {
  int sum = 0;
  for (const Cluster& part : parts()) sum += part.nodes * part.gpus_per_node;
  return sum;
}

int Cluster::domains() const {
  int sum = 0;
  for (const Cluster& part : parts())
    sum += static_cast<int>(ceil_div(part.nodes, part.nodes_per_domain));
  return sum;
}

// A rank beyond the end counts as one of the last pool, which may still grow.

int Cluster::node_of(Rank rank) const {
  int before = 0;
  for (const Cluster& part : parts().first(parts().size() - 1)) {
    if (rank < part.gpus()) return before + part.node_of(rank);
    rank -= part.gpus();
    before += part.nodes;
  }
  return before + rank / parts().back().gpus_per_node;
}

int Cluster::domain_of(Rank rank) const {
  int before = 0;
  for (const Cluster& part : parts().first(parts().size() - 1)) {
    if (rank < part.gpus()) return before + part.domain_of(rank);
    rank -= part.gpus();
    before += part.domains();
  }
  return before + parts().back().node_of(rank) / parts().back().nodes_per_domain;
}

}  // namespace restitch
