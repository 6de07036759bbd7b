#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace restitch {

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);

/// Splits at `separator` outside any brackets, and trims each part.
std::vector<std::string> split(std::string_view text, char separator);

/// "did you mean 'x'? Known: a, b, x", or only the list where nothing is near.
std::string suggest(std::string_view word, std::span<const std::string> known);

/// Ranks as a scenario spells them: "0-3, 8".
std::string format_ranks(std::span<const int> ranks);

/// Aligned columns. The first `left_columns` and any column past the header's last are
/// left-aligned.
std::string format_table(const std::vector<std::vector<std::string>>& rows, int left_columns = 1);

}  // namespace restitch
