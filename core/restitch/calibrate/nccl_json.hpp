#pragma once

#include <string_view>

#include "restitch/calibrate/nccl_log.hpp"

// The file that nccl-tests writes with -J.
namespace restitch {

bool is_nccl_json(std::string_view text);
/// Throws InputError.
LogRun parse_nccl_json(std::string_view text, std::string_view origin);

}  // namespace restitch
