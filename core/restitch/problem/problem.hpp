#pragma once

#include <optional>
#include <string>

#include "restitch/base/error.hpp"
#include "restitch/cluster/link_graph.hpp"
#include "restitch/tensor/workload.hpp"

namespace restitch {

struct Options {
  std::string strategy = "auto";
  std::optional<Index> extra_memory;
  Index bucket = Index{256} << 20;
  bool broadcast_all_nics = false;  // gather-broadcast: the root's node-mates send too

  bool operator==(const Options&) const = default;
};

/// The core's only input, as plain data: explicit layouts, a graph of links, and limits. Meshes,
/// model presets, collectives and layout files each produce one, and a saved plan holds it.
struct Problem {
  std::string name;
  Workload workload;
  LinkGraph links;
  Options options;
};

/// What is wrong with what one rank stores. A front end that knows the rank's file names that.
struct LayoutError : InputError {
  LayoutError(Side on_side, Rank on_rank, const std::string& cause);

  Side side;
  Rank rank;
  std::string fault;  // "buffer 'qk': ..."
};

/// Checks exactly that every tile lies within its tensor and its buffer, that no two elements share
/// an address, that both sides agree on shapes, and that the source holds all that the target
/// needs. Throws LayoutError, or InputError where no one rank is at fault.
void check_layouts(const Workload& workload);

/// The door: the layouts, the links, the limits, and that they fit each other. Throws InputError.
void check_problem(const Problem& problem);

}  // namespace restitch
