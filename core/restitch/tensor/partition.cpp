// A k-d tree: a region that some of its boxes fill only in part is cut at the median of their
// boundaries.

#include "restitch/tensor/partition.hpp"

#include <limits>
#include <numeric>

namespace restitch {
namespace {

bool partition_region(std::span<const Box> boxes, Box region, const std::vector<int>& inside,
                      const std::function<bool(const Box&, std::span<const int>)>& visit) {
  if (inside.empty()) return true;
  std::size_t dim = 0;
  std::vector<Index> cuts;  // of the dim that has most
  std::vector<Index> found;
  for (std::size_t d = 0; d < region.size(); ++d) {
    Range hull = boxes[inside.front()][d];
    for (const int id : inside)
      hull = {std::min(hull.begin, boxes[id][d].begin), std::max(hull.end, boxes[id][d].end)};
    region[d] = intersect(region[d], hull);
    found.clear();
    for (const int id : inside) {
      if (boxes[id][d].begin > region[d].begin) found.push_back(boxes[id][d].begin);
      if (boxes[id][d].end < region[d].end) found.push_back(boxes[id][d].end);
    }
    if (found.size() <= cuts.size()) continue;
    dim = d;
    cuts.swap(found);
  }
  if (cuts.empty()) return visit(region, inside);

  const auto median = cuts.begin() + std::ssize(cuts) / 2;
  std::ranges::nth_element(cuts, median);
  for (const Range half : {Range{region[dim].begin, *median}, Range{*median, region[dim].end}}) {
    std::vector<int> touching;
    for (const int id : inside) {
      if (!intersect(boxes[id][dim], half).empty()) touching.push_back(id);
    }
    Box part = region;
    part[dim] = half;
    if (!partition_region(boxes, std::move(part), touching, visit)) return false;
  }
  return true;
}

}  // namespace

void partition(std::span<const Box> boxes,
               const std::function<bool(const Box&, std::span<const int>)>& visit) {
  if (boxes.empty()) return;
  std::vector<int> all(boxes.size());
  std::iota(all.begin(), all.end(), 0);
  constexpr Range everywhere{std::numeric_limits<Index>::min(), std::numeric_limits<Index>::max()};
  partition_region(boxes, Box(boxes.front().size(), everywhere), all, visit);
}

std::optional<std::pair<int, int>> find_overlap(std::span<const Box> boxes) {
  const auto interleaved = [](const Box& a, const Box& b) {
    return a.empty() || b[0].begin < a[0].end;
  };
  if (std::ranges::adjacent_find(boxes, interleaved) == boxes.end()) return std::nullopt;
  std::optional<std::pair<int, int>> overlap;
  partition(boxes, [&](const Box&, std::span<const int> ids) {
    if (ids.size() > 1) overlap = {ids[0], ids[1]};
    return !overlap;
  });
  return overlap;
}

}  // namespace restitch
