#pragma once

#include <optional>
#include <set>

#include "gui/data/run.hpp"

// Which operations carry a tensor, and which tensors an operation carries.
namespace restitch::gui {

/// One message on a trail. A broadcast is a hop for each rank of its chain.
struct Hop {
  int operation = 0;
  Rank from = 0;
  Rank to = 0;
  int depth = 0;    // how many hops the data has behind it
  Index bytes = 0;  // of what is followed, not of the whole message
};

/// Hops between groups of consecutive ranks, summed for each depth.
struct HopGraph {
  using Stop = std::pair<int, int>;  // a depth, and a group

  int group = 1;                                // ranks in each
  std::map<std::pair<Stop, Stop>, Hop> arrows;  // each names one of its hops
  std::vector<std::set<int>> columns;           // the groups, by depth

  [[nodiscard]] std::size_t tallest() const;
};

/// The way of a tensor, or of one box of it, through a run.
struct Trail {
  int tensor = 0;
  std::optional<Box> box;
  std::vector<int> operations;   // local ones too, by start
  std::vector<Hop> hops;         // by start
  std::vector<HopGraph> graphs;  // those with few enough arrows to draw, by ever larger groups
  std::vector<Rank> ranks;       // ascending
  Interval time;
  double longest = 0;  // of one operation, in seconds
};

using TrailPtr = std::shared_ptr<const Trail>;

/// Follows a box of the tensor's first copy, or else all that has the tensor's name.
TrailPtr follow(const Run& run, int tensor, const std::optional<Box>& box = std::nullopt);

/// What an operation carries of one tensor.
struct Cargo {
  int tensor = 0;
  Index bytes = 0;
  Box hull;  // the least box around it
  Index copies = 0;
};

/// In the order of the message.
std::vector<Cargo> cargo_of(const Run& run, int operation);

}  // namespace restitch::gui
