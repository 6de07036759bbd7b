#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "cli/command.hpp"
#include "cli/grid_text.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/text.hpp"

namespace restitch::cli {
namespace {

Json holding_json(const Holding& holding) {
  Json::object_t ranks;
  for (const Rank rank : holding.layout->ranks()) {
    const Shard& shard = *holding.layout->shard_of(rank);
    Json tiles = Json::array();
    for (const Tile& tile : shard.tiles) {
      Json box = Json::array();
      for (const Range range : tile.box) box.push_back({range.begin, range.end});
      tiles.push_back({{"box", box},
                       {"buffer", holding.buffer_prefix + shard.buffer_suffix},
                       {"offset", tile.offset},
                       {"strides", tile.strides}});
    }
    ranks.emplace_back(std::to_string(rank), std::move(tiles));
  }
  return ranks;
}

std::string holders_text(const Layout& layout, const Layout::Cell& cell) {
  std::vector<Rank> ranks;
  for (const Layout::TileRef tile : cell.tiles) {
    const std::vector<Rank>& members = layout.shards()[tile.shard].ranks;
    ranks.insert(ranks.end(), members.begin(), members.end());
  }
  std::ranges::sort(ranks);
  const std::string text = format_ranks(ranks);
  return text.size() <= 16 ? text
                           : fmt::format("{}, {}, ... ({})", ranks[0], ranks[1], ranks.size());
}

std::string holding_text(std::string_view side, const Holding& holding) {
  const Layout& layout = *holding.layout;
  std::string text = fmt::format("\n{}: {} on ranks {}", side, name_of(holding.dtype),
                                 format_ranks(layout.ranks()));
  if (layout.mesh()) {
    std::vector<std::string> placements;
    for (const Placement& placement : layout.mesh()->placements)
      placements.push_back(to_string(placement));
    text += fmt::format(", mesh [{}], [{}]", fmt::join(layout.mesh()->shape, ", "),
                        fmt::join(placements, ", "));
  }
  text += '\n';
  if (layout.cells().empty()) return text + "  The tensor has no elements.\n";

  std::vector<std::vector<Index>> cuts;
  for (std::size_t d = 0; d < layout.shape().size(); ++d) {
    std::set<Index> boundaries;
    for (const Layout::Cell& cell : layout.cells())
      boundaries.insert({cell.box[d].begin, cell.box[d].end});
    cuts.emplace_back(boundaries.begin(), boundaries.end());
  }
  while (cuts.size() > 2 && cuts.back().size() == 2) cuts.pop_back();
  text += draw_grid(cuts, [&](const std::vector<Index>& at) {
    Box part = whole_box(layout.shape());
    for (std::size_t d = 0; d < at.size(); ++d) part[d] = {cuts[d][at[d]], cuts[d][at[d] + 1]};
    return holders_text(layout,
                        *std::ranges::find_if(layout.cells(), [&](const Layout::Cell& cell) {
                          return contains(cell.box, part);
                        }));
  });

  std::vector<Rank> idle = layout.ranks();
  std::erase_if(idle, [&](Rank rank) { return !layout.shard_of(rank)->tiles.empty(); });
  if (!idle.empty()) text += fmt::format("  Holding nothing: {}\n", format_ranks(idle));
  if (layout.reduction().contributors > 1)
    text +=
        fmt::format("  Each cell is the reduction of {} terms.\n", layout.reduction().contributors);
  return text;
}

}  // namespace

Action declare_layout(Arguments& arguments) {
  struct Given {
    std::string file, tensor;
  };
  auto given = std::make_shared<Given>();
  arguments.text("file", given->file, "A scenario");
  arguments.text("--tensor", given->tensor, "Which tensor; the first by default");
  return [given](const Invocation& invocation) {
    const JobPtr job = obtain_job(given->file, invocation);
    const Tensor& tensor = job->workload().tensors[job->workload().find_tensor(given->tensor)];
    if (invocation.json) {
      print_json({{"tensor", tensor.name},
                  {"shape", tensor.shape()},
                  {"source", holding_json(tensor.source)},
                  {"target", holding_json(tensor.target)}});
    } else {
      print(fmt::format("{} [{}]: the ranks that hold each part\n{}{}", tensor.name,
                        fmt::join(tensor.shape(), ", "), holding_text("source", tensor.source),
                        holding_text("target", tensor.target)));
    }
    return 0;
  };
}

}  // namespace restitch::cli
