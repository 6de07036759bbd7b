#pragma once

#include <string>
#include <vector>

#include "restitch/report/report.hpp"

// Results as rows of CSV and HTML. A name is never taken for a formula or for markup, and its
// control characters are spelt out. `swept` lists the swept keys of the whole batch, each of which
// has a column.
namespace restitch::cli {

/// The error or the unmet expectations; empty for a point that passed.
std::string problem_of(const Json& result);
/// A string without its quotes, and any other value as JSON.
std::string plain_text(const Json& value);

std::string csv_head(const std::vector<std::string>& swept);
std::string csv_row(const std::vector<std::string>& swept, const Json& result);

std::string html_head(const std::vector<std::string>& swept);
std::string html_row(const std::vector<std::string>& swept, const Json& result);
std::string html_tail(Index pending);

}  // namespace restitch::cli
