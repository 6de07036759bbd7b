#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "cli/command.hpp"
#include "cli/grid_text.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/layout/layout_file.hpp"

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

/// The entries of one tensor: several, where its buffers differ in dtype.
using Entries = std::span<const Tensor>;

Entries entries_of(const Workload& workload, const std::string& name) {
  const auto first = workload.tensors.begin() + workload.find_tensor(name);
  return {first, std::find_if(first, workload.tensors.end(),
                              [&](const Tensor& next) { return next.name != first->name; })};
}

/// Without repeats, and without those that only say that the side has nothing.
std::vector<const Holding*> holdings_of(Entries entries, Side side) {
  std::vector<const Holding*> holdings;
  for (const Tensor& tensor : entries) {
    const Holding& holding = tensor.on(side);
    const auto same = [&](const Holding* other) {
      return other->layout == holding.layout && other->buffer_prefix == holding.buffer_prefix;
    };
    if (!holding.layout->shards().empty() && std::ranges::none_of(holdings, same))
      holdings.push_back(&holding);
  }
  return holdings;
}

/// In the order of the buffer.
std::vector<Fill> fills_of(const Tensor& tensor, const Shard& needer) {
  std::vector<Fill> fills;
  for (const Tile& tile : needer.tiles) {
    for (const Layout::Cell& cell : tensor.source.layout->cells()) {
      const Box box = intersect(tile.box, cell.box);
      if (std::ranges::any_of(box, &Range::empty)) continue;
      Fill& fill = fills.emplace_back(Fill{stored_tile(tensor.target, needer, tile.narrow(box))});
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

std::vector<Rank> ranks_on(const Workload& workload, Side side) {
  std::vector<Rank> ranks = ranks_of_side(workload, side);
  std::ranges::sort(ranks);
  return ranks;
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

Json side_json(Entries entries, Side side, const std::vector<Rank>& side_ranks) {
  const std::vector<const Holding*> holdings = holdings_of(entries, side);
  Json::object_t ranks;
  for (const Rank rank : side_ranks) {
    Json tiles = Json::array();
    for (const Holding* holding : holdings) {
      for (const Shard* shard : holding->layout->shards_of(rank)) {
        for (const Tile& tile : shard->tiles)
          tiles.push_back(tile_json(stored_tile(*holding, *shard, tile)));
      }
    }
    ranks.emplace_back(std::to_string(rank), std::move(tiles));
  }
  return ranks;
}

void add_fills_json(Entries entries, Rank rank, Json& document) {
  Json fills = Json::array();
  std::vector<Range> zeros;
  for (const Tensor& tensor : entries) {
    for (const Shard* shard : tensor.target.layout->shards_of(rank)) {
      zeros.insert(zeros.end(), shard->padding.begin(), shard->padding.end());
      for (const Fill& fill : fills_of(tensor, *shard)) {
        Json& entry = fills.emplace_back(tile_json(fill.to));
        for (const StoredTile& from : fill.from) {
          entry["from"].push_back({{"ranks", from.shard->ranks},
                                   {"buffer", from.buffer},
                                   {"offset", from.tile.offset},
                                   {"strides", from.tile.strides},
                                   {"contributor", from.shard->contributor}});
        }
      }
    }
  }
  document["rank"] = rank;
  document["fills"] = std::move(fills);
  document["zero_filled"] = ranges_json(zeros);
}

std::string short_ranks(std::vector<Rank> ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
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
                      printable(holding.buffer_prefix + shard.buffer_suffix),
                      std::to_string(tile.offset), strides_text(tile)});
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
    std::set<Index> boundaries{0, layout.shape()[d]};
    for (const Layout::Cell& cell : layout.cells())
      boundaries.insert({cell.box[d].begin, cell.box[d].end});
    cuts.emplace_back(boundaries.begin(), boundaries.end());
  }
  while (cuts.size() > 2 && cuts.back().size() == 2) cuts.pop_back();
  text += draw_grid(cuts, [&](const std::vector<Index>& at) {
    Box part = whole_box(layout.shape());
    for (std::size_t d = 0; d < at.size(); ++d) part[d] = {cuts[d][at[d]], cuts[d][at[d] + 1]};
    const auto held = std::ranges::find_if(
        layout.cells(), [&](const Layout::Cell& cell) { return contains(cell.box, part); });
    return held == layout.cells().end() ? "-" : holders_text(layout, *held);
  });

  std::vector<Rank> idle = layout.ranks();
  std::erase_if(idle, [&](Rank rank) { return !layout.shard_of(rank)->tiles.empty(); });
  if (!idle.empty()) text += fmt::format("  Holding nothing: {}\n", format_ranks(idle));
  if (layout.reduction().contributors > 1)
    text +=
        fmt::format("  Each cell is the reduction of {} terms.\n", layout.reduction().contributors);
  return text;
}

std::string title_of(Entries entries) {
  return fmt::format("{} [{}]: ", printable(entries[0].name), fmt::join(entries[0].shape(), ", "));
}

std::string layout_text(Entries entries, bool with_buffers) {
  std::string text = title_of(entries) + "the ranks that hold each part\n";
  for (const Side side : {Side::source, Side::target}) {
    const char* name = side == Side::source ? "source" : "target";
    const std::vector<const Holding*> holdings = holdings_of(entries, side);
    if (holdings.empty()) text += fmt::format("\n{}: no rank has any of it\n", name);
    for (const Holding* holding : holdings)
      text += holding_text(name, *holding) + (with_buffers ? buffers_text(*holding) : "");
  }
  return text;
}

std::string buffer_fills_text(const Tensor& tensor, const Shard& shard, Rank rank) {
  std::string text = fmt::format("what fills rank {}'s {} ({} elements)\n\n", rank,
                                 printable(tensor.target.buffer_prefix + shard.buffer_suffix),
                                 shard.buffer_elements);
  std::vector<std::vector<std::string>> rows{
      {"box", "offset", "strides", "from ranks", "buffer", "offset", "strides"}};
  for (const Fill& fill : fills_of(tensor, shard)) {
    std::vector<std::string> row{to_string(fill.to.tile.box), std::to_string(fill.to.tile.offset),
                                 strides_text(fill.to.tile)};
    for (const StoredTile& from : fill.from) {
      row.insert(row.end(), {short_ranks(from.shard->ranks), printable(from.buffer),
                             std::to_string(from.tile.offset), strides_text(from.tile)});
      rows.push_back(std::exchange(row, std::vector<std::string>(3)));
    }
  }
  if (rows.size() > 1) text += format_table(rows, 7);
  for (const Range zeros : shard.padding) {
    text +=
        fmt::format("Offsets {} to {} are padding, filled with zeros.\n", zeros.begin, zeros.end);
  }
  if (const int terms = tensor.source.layout->reduction().contributors; terms > 1) {
    text += fmt::format("Each box is the reduction of {} terms.\n", terms);
  }
  return text;
}

std::string fills_text(Entries entries, Rank rank) {
  std::string text;
  for (const Tensor& tensor : entries) {
    for (const Shard* shard : tensor.target.layout->shards_of(rank)) {
      if (shard->tiles.empty() && shard->padding.empty()) continue;
      text += (text.empty() ? "" : "\n") + buffer_fills_text(tensor, *shard, rank);
    }
  }
  return title_of(entries) +
         (text.empty() ? fmt::format("rank {} needs none of it\n", rank) : text);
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

struct LayoutArguments {
  std::string file, tensor, rank, side, output;
};

void show_layout(const LayoutArguments& given, const Invocation& invocation) {
  const JobPtr job = obtain_job(given.file, invocation);
  Workload workload = job->workload();
  // The dtypes shown are those that travel, unless a staging copy has a layout of its own.
  if (workload.waves > 1) workload.tensors = workload.stored_tensors();
  const Entries entries = entries_of(workload, given.tensor);
  const std::vector<Rank> targets = ranks_on(workload, Side::target);
  std::optional<Rank> rank;
  if (!given.rank.empty()) rank = read_target_rank(given.rank, targets);
  if (!invocation.json)
    return print(rank ? fills_text(entries, *rank)
                      : layout_text(entries, workload.model.has_value()));
  Json document{{"tensor", entries[0].name},
                {"shape", entries[0].shape()},
                {"source", side_json(entries, Side::source, ranks_on(workload, Side::source))},
                {"target", side_json(entries, Side::target, targets)}};
  if (rank) add_fills_json(entries, *rank, document);
  print_json(document);
}

void save_layout(const LayoutArguments& given, const Invocation& invocation) {
  const std::string side = to_lower(given.side);
  if ((side != "source" && side != "target") || given.output.empty())
    throw InputError("to write a layout file, give both --side source|target and -o FILE");
  if (!given.tensor.empty() || !given.rank.empty())
    throw InputError("a layout file holds a whole side, so --tensor and --rank do not apply");
  note_output(given.output);
  const JobPtr job = obtain_job(given.file, invocation);
  const SideLayout layout =
      side_of(job->workload(), side == "source" ? Side::source : Side::target);
  const Json origin{{"scenario", job->name()}, {"side", side}};
  write_atomically(given.output, [&](std::ostream& out) {
    write_layout(out, layout, origin.dump(-1, ' ', false, Json::error_handler_t::replace));
  });
  if (invocation.json) {
    print_json({{"scenario", job->name()},
                {"side", side},
                {"ranks", layout.ranks.size()},
                {"layout", given.output}});
  } else {
    print(fmt::format("{}: the {} of {}, on {} ranks.\n", given.output, side,
                      printable(job->name()), layout.ranks.size()));
  }
}

}  // namespace

Action declare_layout(Arguments& arguments) {
  auto given = std::make_shared<LayoutArguments>();
  arguments.text("file", given->file, "A scenario");
  arguments.text("--tensor", given->tensor, "Which tensor; the first by default");
  arguments.text("--rank", given->rank,
                 "Show which source ranks and offsets fill this target rank");
  arguments.text("--side", given->side, "Write the source or the target as a layout file");
  arguments.text("-o,--output", given->output, "The layout file to write");
  return [given](const Invocation& invocation) {
    (given->side.empty() && given->output.empty() ? show_layout : save_layout)(*given, invocation);
    return 0;
  };
}

}  // namespace restitch::cli
