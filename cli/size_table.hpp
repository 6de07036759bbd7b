#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "restitch/report/report.hpp"
#include "restitch/scenario/sweep.hpp"

namespace restitch::cli {

/// A sweep of `collective.size` as nccl-tests prints one, with a table for each combination of the
/// other swept keys. Nothing for any other sweep, or where a point failed.
std::optional<std::string> size_tables(const Sweep& sweep, const Json& results,
                                       const std::filesystem::path& origin);

}  // namespace restitch::cli
