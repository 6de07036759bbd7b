#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/demand/job.hpp"

// The part of a plan file that says what the plan is for.
namespace restitch {

/// The members `scenario`, `problem`, `checksum` and `positions`, each opened by `,\n`.
std::string job_members(const Job& job);

/// `file` is a plan file of any version without its long tables, and `scenario` the text of that
/// member, with its keys in their order. Throws InputError, or the JSON library's exceptions.
JobPtr read_job(const nlohmann::json& file, std::string_view scenario, std::string_view origin,
                const std::vector<std::string>& settings);

}  // namespace restitch
