#pragma once

#include <string_view>

#include "restitch/problem/scenario.hpp"
#include "restitch/schedule/schedule.hpp"

// The migration of plan and trace files of format 1. core/compat defines it.
namespace restitch {

/// Reads the scenario in a file of format 1 as the release that wrote it did, whatever today's
/// presets say. Throws InputError.
Scenario read_format1_scenario(Node document, std::string_view origin);

bool format1_timed_as_library(std::string_view strategy, const Schedule& schedule);

}  // namespace restitch
