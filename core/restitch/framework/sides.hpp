#pragma once

#include <map>
#include <string>
#include <vector>

#include "restitch/family/model.hpp"
#include "restitch/layout/side.hpp"

// The sides of a `weight_sync` that name a framework.
namespace restitch::framework {

struct Placing {
  Placing() = default;
  explicit Placing(const family::Model& listed);

  std::string model;
  /// The name and size of each weight of the model.
  std::vector<std::pair<std::string, Index>> weights;
  /// The weight that a stored tensor is a part of, where their names differ.
  std::map<std::string, std::string> owners;
  std::vector<std::string> notes;
  bool asks_for_format = false;  // the config does, whether or not the target can hold it
};

/// Gives each side that names a framework its tensors. Both have their ranks, and a side from a
/// layout file its tensors too. Throws InputError.
Placing place_frameworks(const Node& section, const family::Checkpoint& checkpoint,
                         SideLayout& source, SideLayout& target);

/// Takes what `only` and `skip` leave out from both sides and from the weights. A quantised
/// weight's parts go with it. Throws InputError.
void select_tensors(const Node& section, SideLayout& source, SideLayout& target, Placing& placing);

/// Only a matrix is quantised on the way. Where FP8 is to be made of a stack of experts "w", both
/// sides get the tensors "w.0", "w.1" and so on in its place, and likewise for its scales.
void unstack_made_weights(SideLayout& source, SideLayout& target, Placing& placing);

}  // namespace restitch::framework
