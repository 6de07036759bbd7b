#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "cli/command.hpp"
#include "cli/grid_text.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch::cli {
namespace {

constexpr std::size_t max_listed_tiles = 32;

/// A tile, and the buffer that it is in on each of the shard's ranks.
struct StoredTile {
  const Shard* shard = nullptr;
  std::string buffer;
  Tile tile;
};

/// A box that a target rank needs, and every place where the source has it.
struct Fill {
  StoredTile to;
  std::vector<StoredTile> from;
};

StoredTile stored_tile(const Holding& holding, const Shard& shard, Tile tile) {
  return {&shard, holding.buffer_prefix + shard.buffer_suffix, std::move(tile)};
}

/// In the order of the rank's buffer.
std::vector<Fill> fills_of(const Tensor& tensor, Rank rank) {
  const Shard* needer = tensor.target.layout->shard_of(rank);
  if (needer == nullptr) return {};
  std::vector<Fill> fills;
  for (const Tile& tile : needer->tiles) {
    for (const Layout::Cell& cell : tensor.source.layout->cells()) {
      const Box box = intersect(tile.box, cell.box);
      if (std::ranges::any_of(box, &Range::empty)) continue;
      Fill& fill = fills.emplace_back(Fill{stored_tile(tensor.target, *needer, tile.narrow(box))});
      for (const Layout::TileRef held : cell.tiles) {
        const Shard& holder = tensor.source.layout->shards()[held.shard];
        fill.from.push_back(
            stored_tile(tensor.source, holder, holder.tiles[held.tile].narrow(box)));
      }
    }
  }
  std::ranges::sort(fills, {}, [](const Fill& fill) { return fill.to.tile.offset; });
  return fills;
}

std::vector<Range> padding_of(const Tensor& tensor, Rank rank) {
  const Shard* shard = tensor.target.layout->shard_of(rank);
  return shard != nullptr ? shard->padding : std::vector<Range>{};
}

/// The ranks that have a part in any tensor: a model's tensor is on one pipeline stage only.
std::vector<Rank> ranks_on(const Workload& workload, Side side) {
  std::set<const Layout*> layouts;
  std::set<Rank> ranks;
  for (const Tensor& tensor : workload.tensors) {
    if (!layouts.insert(tensor.on(side).layout.get()).second) continue;
    for (const Shard& shard : tensor.on(side).layout->shards()) {
      ranks.insert(shard.ranks.begin(), shard.ranks.end());
    }
  }
  return {ranks.begin(), ranks.end()};
}

Json ranges_json(const std::vector<Range>& ranges) {
  Json list = Json::array();
  for (const Range range : ranges) list.push_back({range.begin, range.end});
  return list;
}

Json tile_json(const StoredTile& stored) {
  return {{"box", ranges_json(stored.tile.box)},
          {"buffer", stored.buffer},
          {"offset", stored.tile.offset},
          {"strides", stored.tile.strides}};
}

Json holding_json(const Holding& holding, const std::vector<Rank>& side_ranks) {
  Json::object_t ranks;
  for (const Rank rank : side_ranks) {
    Json tiles = Json::array();
    if (const Shard* shard = holding.layout->shard_of(rank)) {
      for (const Tile& tile : shard->tiles)
        tiles.push_back(tile_json(stored_tile(holding, *shard, tile)));
    }
    ranks.emplace_back(std::to_string(rank), std::move(tiles));
  }
  return ranks;
}

Json fills_json(const std::vector<Fill>& fills) {
  Json list = Json::array();
  for (const Fill& fill : fills) {
    Json entry = tile_json(fill.to);
    for (const StoredTile& from : fill.from) {
      entry["from"].push_back({{"ranks", from.shard->ranks},
                               {"buffer", from.buffer},
                               {"offset", from.tile.offset},
                               {"strides", from.tile.strides},
                               {"contributor", from.shard->contributor}});
    }
    list.push_back(std::move(entry));
  }
  return list;
}

std::string short_ranks(std::vector<Rank> ranks) {
  std::ranges::sort(ranks);
  const std::string text = format_ranks(ranks);
  return text.size() <= 16 ? text
                           : fmt::format("{}, {}, ... ({})", ranks[0], ranks[1], ranks.size());
}

std::string holders_text(const Layout& layout, const Layout::Cell& cell) {
  std::vector<Rank> ranks;
  for (const Layout::TileRef tile : cell.tiles) {
    const std::vector<Rank>& members = layout.shards()[tile.shard].ranks;
    ranks.insert(ranks.end(), members.begin(), members.end());
  }
  return short_ranks(std::move(ranks));
}

std::string strides_text(const Tile& tile) {
  return fmt::format("[{}]", fmt::join(tile.strides, ", "));
}

/// Where the parts lie in buffers that a framework names, fuses or pads.
std::string buffers_text(const Holding& holding) {
  std::vector<std::vector<std::string>> rows{{"  ranks", "box", "buffer", "offset", "strides"}};
  std::size_t tiles = 0;
  for (const Shard& shard : holding.layout->shards()) {
    for (const Tile& tile : shard.tiles) {
      if (++tiles > max_listed_tiles) continue;
      rows.push_back({"  " + short_ranks(shard.ranks), to_string(tile.box),
                      holding.buffer_prefix + shard.buffer_suffix, std::to_string(tile.offset),
                      strides_text(tile)});
    }
  }
  return format_table(rows, 3) +
         (tiles > max_listed_tiles
              ? fmt::format("  and {} more, which --json lists\n", tiles - max_listed_tiles)
              : "");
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

std::string layout_text(const Tensor& tensor, bool with_buffers) {
  std::string text = fmt::format("{} [{}]: the ranks that hold each part\n", printable(tensor.name),
                                 fmt::join(tensor.shape(), ", "));
  for (const Side side : {Side::source, Side::target}) {
    text += holding_text(side == Side::source ? "source" : "target", tensor.on(side));
    if (with_buffers) text += buffers_text(tensor.on(side));
  }
  return text;
}

std::string fills_text(const Tensor& tensor, Rank rank) {
  std::string text =
      fmt::format("{} [{}]: ", printable(tensor.name), fmt::join(tensor.shape(), ", "));
  const Shard* shard = tensor.target.layout->shard_of(rank);
  if (shard == nullptr || (shard->tiles.empty() && shard->padding.empty())) {
    return text + fmt::format("rank {} needs none of it\n", rank);
  }
  text += fmt::format("what fills rank {}'s {} ({} elements)\n\n", rank,
                      tensor.target.buffer_prefix + shard->buffer_suffix, shard->buffer_elements);
  std::vector<std::vector<std::string>> rows{
      {"box", "offset", "strides", "from ranks", "buffer", "offset", "strides"}};
  for (const Fill& fill : fills_of(tensor, rank)) {
    std::vector<std::string> row{to_string(fill.to.tile.box), std::to_string(fill.to.tile.offset),
                                 strides_text(fill.to.tile)};
    for (const StoredTile& from : fill.from) {
      row.insert(row.end(), {short_ranks(from.shard->ranks), from.buffer,
                             std::to_string(from.tile.offset), strides_text(from.tile)});
      rows.push_back(std::exchange(row, std::vector<std::string>(3)));
    }
  }
  if (rows.size() > 1) text += format_table(rows, 7);
  for (const Range zeros : shard->padding) {
    text +=
        fmt::format("Offsets {} to {} are padding, filled with zeros.\n", zeros.begin, zeros.end);
  }
  if (const int terms = tensor.source.layout->reduction().contributors; terms > 1) {
    text += fmt::format("Each box is the reduction of {} terms.\n", terms);
  }
  return text;
}

Rank read_target_rank(const std::string& text, const std::vector<Rank>& targets) {
  const auto found =
      std::ranges::find(targets, trim(text), [](Rank rank) { return std::to_string(rank); });
  if (found == targets.end()) {
    throw InputError(fmt::format("--rank {} is not a rank of the target, which has {}", text,
                                 format_ranks(targets)));
  }
  return *found;
}

}  // namespace

Action declare_layout(Arguments& arguments) {
  struct Given {
    std::string file, tensor, rank;
  };
  auto given = std::make_shared<Given>();
  arguments.text("file", given->file, "A scenario");
  arguments.text("--tensor", given->tensor, "Which tensor; the first by default");
  arguments.text("--rank", given->rank,
                 "Show which source ranks and offsets fill this target rank");
  return [given](const Invocation& invocation) {
    const JobPtr job = obtain_job(given->file, invocation);
    const Workload& workload = job->workload();
    const Tensor& tensor = workload.tensors[workload.find_tensor(given->tensor)];
    const std::vector<Rank> targets = ranks_on(workload, Side::target);
    std::optional<Rank> rank;
    if (!given->rank.empty()) rank = read_target_rank(given->rank, targets);
    if (!invocation.json) {
      print(rank ? fills_text(tensor, *rank) : layout_text(tensor, workload.model.has_value()));
      return 0;
    }
    Json document{{"tensor", tensor.name},
                  {"shape", tensor.shape()},
                  {"source", holding_json(tensor.source, ranks_on(workload, Side::source))},
                  {"target", holding_json(tensor.target, targets)}};
    if (rank) {
      document["rank"] = *rank;
      document["fills"] = fills_json(fills_of(tensor, *rank));
      document["zero_filled"] = ranges_json(padding_of(tensor, *rank));
    }
    print_json(document);
    return 0;
  };
}

}  // namespace restitch::cli
