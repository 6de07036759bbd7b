#pragma once

#include <string_view>

#include "restitch/problem/scenario.hpp"

namespace restitch {

/// Reads the scenario in a file of format 1 as the release that wrote it did, whatever today's
/// presets say. core/compat defines it. Throws InputError.
Scenario read_format1_scenario(Node document, std::string_view origin);

}  // namespace restitch
