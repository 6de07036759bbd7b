#pragma once

#include <optional>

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

/// The way of a tensor, or of one box of it, through a run.
struct Trail {
  int tensor = 0;
  std::optional<Box> box;
  std::vector<int> operations;  // local ones too, by start
  std::vector<Hop> hops;        // by start
  std::vector<Hop> legs;        // the hops with one depth and pair of ranks, summed
  std::vector<Rank> ranks;      // ascending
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
