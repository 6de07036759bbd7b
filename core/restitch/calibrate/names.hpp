#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "restitch/tensor/workload.hpp"

// What the names of files and devices tell.
namespace restitch {

/// The one collective that a name such as "logs/a2a_16n.log:5" mentions, folders aside.
std::optional<CollectiveOp> op_in_file_name(std::string_view origin);

/// The preset for a device such as "NVIDIA H100 80GB HBM3". Empty for a GPU that has none.
std::string preset_of_gpu(std::string_view gpu);

}  // namespace restitch
