#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace restitch {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::size_t display_width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') ++depth;
    if (text[i] == ')' || text[i] == ']') --depth;
    if (text[i] == separator && depth == 0) {
      parts.emplace_back(trim(text.substr(start, i - start)));
      start = i + 1;
    }
  }
  parts.emplace_back(trim(text.substr(start)));
  return parts;
}

std::string suggest(std::string_view word, std::span<const std::string> known) {
  constexpr std::size_t most_listed = 20;
  const std::string lower = to_lower(word.substr(0, 200));
  const std::string* nearest = nullptr;
  std::size_t best = std::max<std::size_t>(3, lower.size() / 2 + 1);
  for (const std::string& candidate : known) {
    const std::size_t distance = edit_distance(lower, to_lower(candidate));
    if (distance < best ||
        (distance == best && nearest != nullptr && candidate.starts_with(word.substr(0, 2)) &&
         !nearest->starts_with(word.substr(0, 2)))) {
      best = distance;
      nearest = &candidate;
    }
  }
  const auto listed =
      known.first(std::min(known.size(), known.size() > most_listed ? 3 : most_listed));
  return fmt::format(
      "{}{}{}",
      nearest != nullptr ? fmt::format("did you mean '{}'? Known: ", *nearest) : "known: ",
      fmt::join(listed, ", "), listed.size() < known.size() ? ", ..." : "");
}

std::string format_ranks(std::span<const int> ranks) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

std::string format_table(const std::vector<std::vector<std::string>>& rows, int left_columns) {
  std::vector<std::vector<std::string>> shown = rows;
  for (auto& row : shown) std::ranges::transform(row, row.begin(), printable);
  const std::size_t columns = rows.empty() ? 0 : rows.front().size();
  const auto runs_on = [&](const auto& row, std::size_t column) {
    return column >= columns || (column + 1 == row.size() && row.size() < columns);
  };
  std::vector<std::size_t> widths(columns);
  for (const auto& row : shown) {
    for (std::size_t c = 0; c < row.size() && !runs_on(row, c); ++c) {
      widths[c] = std::max(widths[c], display_width(row[c]));
    }
  }
  std::string text;
  for (const auto& row : shown) {
    std::string line;
    for (std::size_t c = 0; c < row.size(); ++c) {
      const std::string gap(runs_on(row, c) ? 0 : widths[c] - display_width(row[c]), ' ');
      line += (static_cast<int>(c) < left_columns ? row[c] + gap : gap + row[c]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace restitch
