#include "cli/grid_text.hpp"

#include <fmt/format.h>

namespace restitch::cli {
namespace {

constexpr Index most_rows = 16;
constexpr Index most_columns = 8;
constexpr Index most_planes = 4;

std::string boxed(const std::vector<std::vector<std::string>>& rows) {
  std::size_t margin = 0;
  std::size_t width = 0;
  for (const auto& row : rows) {
    margin = std::max(margin, row[0].size());
    for (std::size_t c = 1; c < row.size(); ++c) width = std::max(width, row[c].size());
  }
  std::string rule = std::string(margin + 3, ' ') + '+';
  for (std::size_t c = 1; c < rows[0].size(); ++c) rule += std::string(width + 2, '-') + '+';
  std::string text;
  for (const auto& row : rows) {
    const char bar = text.empty() ? ' ' : '|';
    std::string line = fmt::format("  {:>{}} {}", row[0], margin, bar);
    for (std::size_t c = 1; c < row.size(); ++c)
      line += fmt::format(" {:^{}} {}", row[c], width, bar);
    text +=
        line.substr(0, line.find_last_not_of(' ') + 1) + '\n' + (text.empty() ? rule + '\n' : "");
  }
  return text + rule + '\n';
}

}  // namespace

std::string draw_grid(const std::vector<std::vector<Index>>& cuts,
                      const std::function<std::string(const std::vector<Index>&)>& label) {
  Shape grid;
  for (const auto& dim : cuts) grid.push_back(std::ssize(dim) - 1);
  const auto span = [&](std::size_t dim, Index i) {
    return dim < cuts.size() ? fmt::format("{}:{}", cuts[dim][i], cuts[dim][i + 1]) : "";
  };
  const Index rows = grid.empty() ? 1 : grid[0];
  const Index columns = grid.size() < 2 ? 1 : grid[1];
  const Shape planes(grid.begin() + std::min<Index>(2, std::ssize(grid)), grid.end());

  std::string text;
  for (Index plane = 0; plane < std::min(volume(planes), most_planes); ++plane) {
    std::vector<Index> cell{0, 0};
    for (const Index i : unravel(plane, planes)) {
      text += fmt::format("  dim {} = {}", cell.size(), span(cell.size(), i));
      cell.push_back(i);
    }
    if (!planes.empty()) text += '\n';
    std::vector<std::vector<std::string>> table{{""}};
    for (Index c = 0; c < std::min(columns, most_columns); ++c) table[0].push_back(span(1, c));
    for (cell[0] = 0; cell[0] < std::min(rows, most_rows); ++cell[0]) {
      table.push_back({span(0, cell[0])});
      for (cell[1] = 0; cell[1] < std::min(columns, most_columns); ++cell[1])
        table.back().push_back(label({cell.begin(), cell.begin() + std::ssize(grid)}));
    }
    text += boxed(table);
  }
  if (rows > most_rows || columns > most_columns || volume(planes) > most_planes) {
    text += fmt::format("  (a corner of {} cells; --json has all)\n", fmt::join(grid, " x "));
  }
  return text;
}

}  // namespace restitch::cli
