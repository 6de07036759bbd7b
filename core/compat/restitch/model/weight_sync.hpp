#pragma once

#include <filesystem>

#include "restitch/scenario/node.hpp"
#include "restitch/tensor/workload.hpp"

namespace restitch {

/// Reads a `weight_sync` section, and writes its model out in place so that the section names no
/// file. Paths count from `folder`; a rank from `gpus` up is refused. Throws InputError.
Workload read_weight_sync(Node& section, const std::filesystem::path& folder, int gpus);

}  // namespace restitch
