#pragma once

#include <filesystem>
#include <string>

#include "restitch/report/report.hpp"
#include "restitch/scenario/sweep.hpp"

namespace restitch::cli {

/// One point of a sweep as `run` and `batch` report it: a run object, or {"scenario", "error",
/// "status"} with the exit status that it would have had alone; either with "point". An empty
/// `strategy` means the point's own.
Json run_point(const Sweep& sweep, Index point, const std::filesystem::path& origin,
               const std::string& strategy);

/// 0, or the exit status that the result calls for.
int status_of(const Json& result);

}  // namespace restitch::cli
