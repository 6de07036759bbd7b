#pragma once

#include <string>
#include <vector>

#include "restitch/cluster/cluster.hpp"

namespace restitch {

/// A built-in cluster, and where its constants come from. The shape, the bandwidths and the memory
/// are from data sheets. A constant that is neither that nor fitted is assumed.
struct Preset {
  std::string name;
  Cluster (*make)() = nullptr;
  std::vector<std::string> gpus;  // the word of a device's name that chooses it, in lower case
  std::string fitted_to;
  std::vector<std::string> fitted;  // dotted keys, or a whole group of keys
  std::string assumed_from;         // the presets that lend the other constants
};

/// In the order of `preset_names`.
const std::vector<Preset>& presets();

}  // namespace restitch
