#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "restitch/calibrate/log_text.hpp"
#include "restitch/calibrate/node_shape.hpp"

namespace restitch {
namespace {

bool is_gpu_label(std::string_view word) {
  return word.starts_with("GPU") && log_number<int>(word.substr(3));
}

/// 0 within one tree of PCIe switches, and more the farther a path leads through the CPUs.
std::optional<int> pcie_distance(std::string_view cell) {
  if (cell == "PIX" || cell == "PXB") return 0;
  if (cell == "PHB" || cell == "NODE") return 1;
  if (cell == "SYS" || cell == "SOC") return 2;
  return std::nullopt;
}

/// The line's words from the first GPU on, so without a launcher's prefix.
std::vector<std::string_view> matrix_words(std::string_view line) {
  std::vector<std::string_view> words = log_words(line);
  words.erase(words.begin(), std::ranges::find_if(words, is_gpu_label));
  return words;
}

bool is_matrix_header(std::span<const std::string_view> words) {
  return words.size() > 1 && words[0] == "GPU0" &&
         (words[1] == "GPU1" || words[1] == "CPU" || words[1] == "NIC0" ||
          words[1].starts_with("mlx"));
}

}  // namespace

std::optional<NodeShape> parse_topology_matrix(std::string_view text, std::string_view origin) {
  const std::string plain = without_colours(text);
  const std::vector<std::string_view> lines = log_lines(plain);
  auto line = std::ranges::find_if(lines, is_matrix_header, matrix_words);
  if (line == lines.end()) return std::nullopt;
  std::vector<std::string_view> columns = matrix_words(*line);
  columns.erase(std::ranges::find(columns, "CPU"), columns.end());
  NodeShape shape{.origin = std::string(origin),
                  .gpus = static_cast<int>(std::ranges::count_if(columns, is_gpu_label))};
  std::vector<int> nic_distances(columns.size() - shape.gpus, 2);  // from the nearest GPU
  for (int gpu = 0; gpu < shape.gpus; ++gpu) {
    line = std::find_if(line + 1, lines.end(),
                        [](std::string_view each) { return !matrix_words(each).empty(); });
    const auto fail = [&](std::string_view cause) {
      throw InputError(fmt::format("{}:{}: {}; give the whole output of `nvidia-smi topo -m`",
                                   origin, std::min(line + 1, lines.end()) - lines.begin(), cause));
    };
    const auto cells = matrix_words(line == lines.end() ? "" : *line);
    if (cells.size() <= columns.size() || cells[0] != columns[gpu])
      fail(fmt::format("the row of {} is missing or too short", columns[gpu]));
    for (int column = 0; column < std::ssize(columns); ++column) {
      const std::string_view cell = cells[column + 1];
      if (column == gpu) continue;
      const auto links = cell.starts_with("NV") ? log_number<int>(cell.substr(2)) : std::nullopt;
      const std::optional<int> distance = pcie_distance(cell);
      if (!distance && (links.value_or(0) <= 0 || column >= shape.gpus))
        fail(fmt::format("'{}' is no kind of connection", cell));
      if (column < shape.gpus) {
        shape.nvlinks = std::min(shape.nvlinks.value_or(links.value_or(0)), links.value_or(0));
      } else {
        int& nearest = nic_distances[column - shape.gpus];
        nearest = std::min(nearest, *distance);
      }
    }
  }
  if (!nic_distances.empty())
    shape.nics =
        static_cast<int>(std::ranges::count(nic_distances, std::ranges::min(nic_distances)));
  shape.other_nics = static_cast<int>(nic_distances.size()) - shape.nics;
  return shape;
}

}  // namespace restitch
