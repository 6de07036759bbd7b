#include "gui/data/trail.hpp"

#include <algorithm>

#include "gui/data/range_map.hpp"
#include "restitch/demand/locate.hpp"

namespace restitch::gui {
namespace {

constexpr std::size_t most_arrows = 300;

/// The positions that one tensor has in a piece.
struct Stretch {
  Range range;
  const Box* box = nullptr;
};

/// By position.
std::vector<Stretch> stretches_of(const Job& job, int tensor, bool first_copy_only) {
  const std::vector<Tensor>& tensors = job.workload().tensors;
  std::vector<std::vector<Range>> copies;  // by family
  for (const Family& family : job.demand.families) {
    std::vector<Range>& own = copies.emplace_back();
    for (std::size_t i = 0; i < family.tensors.size(); ++i) {
      const int member = family.tensors[i];
      if (first_copy_only ? member != tensor : tensors[member].name != tensors[tensor].name)
        continue;
      const Index first = family.first_copy[i];
      own.push_back({first, first_copy_only ? first + 1 : family.first_copy[i + 1]});
    }
  }
  std::vector<Stretch> stretches;
  for (const Piece& piece : job.demand.pieces) {
    const Index size = volume(piece.box);
    for (const Range own : copies[piece.family]) {
      stretches.push_back(
          {{piece.range.begin + own.begin * size, piece.range.begin + own.end * size}, &piece.box});
    }
  }
  return stretches;
}

Index elements_in(const Stretch& stretch, Range part, const Box& box) {
  Index elements = 0;
  const Index first = stretch.range.begin;
  for (const Box& slice : slice_row_major(*stretch.box, {part.begin - first, part.end - first})) {
    const Box common = intersect(slice, box);
    if (std::ranges::none_of(common, &Range::empty)) elements += volume(common);
  }
  return elements;
}

HopGraph hop_graph(const std::vector<Hop>& hops, int group) {
  HopGraph graph{group};
  for (const Hop& hop : hops) {
    const HopGraph::Stop from{hop.depth, hop.from / group};
    const HopGraph::Stop to{hop.depth + 1, hop.to / group};
    graph.columns.resize(std::max<std::size_t>(graph.columns.size(), hop.depth + 2));
    for (const auto& [depth, index] : {from, to}) graph.columns[depth].insert(index);
    const auto [arrow, fresh] = graph.arrows.try_emplace({from, to}, hop);
    if (!fresh) arrow->second.bytes += hop.bytes;
  }
  return graph;
}

void summarise(const Run& run, Trail& trail) {
  const auto start_of = [&](int id) { return run.trace.spans[id].start; };
  std::ranges::stable_sort(trail.operations, {}, start_of);
  std::ranges::stable_sort(trail.hops, {}, [&](const Hop& hop) { return start_of(hop.operation); });
  std::set<Rank> ranks;
  if (!trail.operations.empty()) trail.time.begin = start_of(trail.operations.front());
  for (const int id : trail.operations) {
    const Span& span = run.trace.spans[id];
    trail.time.end = std::max(trail.time.end, span.end);
    trail.longest = std::max(trail.longest, span.end - span.start);
    ranks.insert(run.operation(id).from.rank);
  }
  for (const Hop& hop : trail.hops) ranks.insert(hop.to);
  std::vector<Hop> hops = trail.hops;
  for (int group = 1; !hops.empty();
       group = group < run.common_node_size() ? run.common_node_size() : 2 * group) {
    HopGraph graph = hop_graph(hops, group);
    hops.clear();
    for (const auto& [ends, hop] : graph.arrows) hops.push_back(hop);
    if (graph.tallest() == 1) hops.clear();
    if (hops.size() <= most_arrows) trail.graphs.push_back(std::move(graph));
  }
  trail.ranks.assign(ranks.begin(), ranks.end());
}

}  // namespace

std::size_t HopGraph::tallest() const {
  return std::ranges::max_element(columns, {}, &std::set<int>::size)->size();
}

TrailPtr follow(const Run& run, int tensor, const std::optional<Box>& box) {
  auto trail = std::make_shared<Trail>(Trail{tensor, box});
  const std::vector<Stretch> stretches = stretches_of(run.job(), tensor, box.has_value());
  std::vector<RangeMap<int>> depths(run.ranks.size());
  for (int id = 0; id < std::ssize(run.trace.spans); ++id) {
    const Operation& operation = run.operation(id);
    if (operation.range.empty()) continue;
    Index elements = 0;
    int depth = 0;
    auto stretch = std::ranges::partition_point(
        stretches, [&](const Stretch& s) { return s.range.end <= operation.range.begin; });
    for (; stretch != stretches.end() && stretch->range.begin < operation.range.end; ++stretch) {
      const Range part = intersect(stretch->range, operation.range);
      const Index carried = box ? elements_in(*stretch, part, *box) : part.size();
      elements += carried;
      if (carried == 0 || operation.from.space == Space::source) continue;
      depths[operation.from.rank].each(part, [&](Index, int at) { depth = std::max(depth, at); });
    }
    if (elements == 0) continue;
    trail->operations.push_back(id);
    each_hop(operation, [&](Rank from, Rank to) {
      trail->hops.push_back({id, from, to, depth++, elements * size_of(operation.from.dtype)});
      depths[to].assign(operation.range, depth);
    });
  }
  summarise(run, *trail);
  return trail;
}

std::vector<Cargo> cargo_of(const Run& run, int operation) {
  const Operation& carrier = run.operation(operation);
  std::vector<Cargo> cargo;
  if (carrier.range.empty()) return cargo;
  std::map<int, std::size_t> listed;
  std::set<std::pair<int, Index>> copies;
  for (const Extent& extent : extents_of(run.job().demand, carrier.range)) {
    const auto [at, fresh] = listed.try_emplace(extent.tensor, cargo.size());
    if (fresh) cargo.push_back({.tensor = extent.tensor, .hull = extent.box});
    Cargo& item = cargo[at->second];
    item.bytes += volume(extent.box) * size_of(carrier.from.dtype);
    item.copies += copies.emplace(extent.tensor, extent.copy).second ? 1 : 0;
    for (std::size_t dim = 0; dim < item.hull.size(); ++dim) {
      item.hull[dim] = {std::min(item.hull[dim].begin, extent.box[dim].begin),
                        std::max(item.hull[dim].end, extent.box[dim].end)};
    }
  }
  return cargo;
}

}  // namespace restitch::gui
