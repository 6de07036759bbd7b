#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "restitch/problem/problem.hpp"

// A problem as plan files hold it (docs/formats.md).
namespace restitch {

/// JSON with a line for each row of its tables. Equal problems give equal text. A plan's digest
/// follows from it, so a key that is added later is left out where it has its default.
std::string problem_text(const Problem& problem);

/// The result has not passed the door. Throws InputError, or the JSON library's exceptions.
Problem read_problem(const nlohmann::json& json);

}  // namespace restitch
