#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/document/node.hpp"

namespace restitch {

/// What a description of a node's topology says. A figure is 0 where it does not say.
struct NodeShape {
  std::string origin;
  std::string preset;  // of its GPU, where that is known
  int gpus = 0;
  int nics = 0;        // those that serve the GPUs
  int other_nics = 0;  // farther from every GPU, or slower
  double nic_bandwidth = 0;
  double pcie_bandwidth = 0;
  std::optional<int> nvlinks;  // between the two GPUs that have the fewest
};

// Each gives nothing for a text of another kind, and throws InputError for a broken one of its own.

/// The XML that NCCL reads from NCCL_TOPO_FILE and writes to NCCL_TOPO_DUMP_FILE.
std::optional<NodeShape> parse_topology_xml(std::string_view text, std::string_view origin);
/// What `nvidia-smi topo -m` prints.
std::optional<NodeShape> parse_topology_matrix(std::string_view text, std::string_view origin);

/// Adds the shapes' keys to a cluster section, but for those that it has. Where it names no GPU, it
/// gets `preset`, or if that is empty the shapes'. Throws InputError for shapes that disagree.
void add_node_shapes(std::span<const NodeShape> shapes, std::string preset, Node& section,
                     std::vector<std::string>& notes);

}  // namespace restitch
