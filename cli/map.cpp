#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/command.hpp"
#include "cli/grid_text.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/stamps/stamp_map.hpp"

namespace restitch::cli {
namespace {

/// Written by hand, since a stamp can be wider than any integer of the JSON library.
std::string nested_stamps(const StampMap& map, std::size_t dim, Index& cell) {
  if (dim == map.grid.size()) {
    const std::string stamp = map.stamp(map.origin(map.view_of_target[0], cell++));
    return stamp.empty() ? "null" : stamp;
  }
  std::string text = "[";
  for (Index i = 0; i < map.grid[dim]; ++i)
    text += (i > 0 ? "," : "") + nested_stamps(map, dim + 1, cell);
  return text + "]";
}

std::string map_json(const Tensor& tensor, const StampMap& map) {
  const auto cell_json = [](const LocalCell& cell) { return Json::array({cell.rank, cell.at}); };
  Json routes = Json::array();
  for (const Route& route : map.routes) {
    Json receivers = Json::array();
    for (const LocalCell& to : route.to) receivers.push_back(cell_json(to));
    routes.push_back({{"from", cell_json(route.from)}, {"to", receivers}});
  }
  std::string text = Json{
      {"tensor", tensor.name},
      {"grid", map.grid},
      {"cuts", map.cuts},
      {"base", map.base},
      {"source_slicers", map.source_slicers},
      {"target_slicers", map.target_slicers},
      {"routes", routes}}.dump();
  text.pop_back();
  Index cell = 0;
  return text + ",\"stamps\":" + nested_stamps(map, 0, cell) + "}\n";
}

std::string cell_text(const LocalCell& cell) {
  return cell.rank == no_rank ? "" : fmt::format("{} ({})", cell.rank, fmt::join(cell.at, ","));
}

std::string arithmetic_of(const StampMap& map, const LocalCell& cell) {
  std::string text = std::to_string(cell.rank);
  for (std::size_t d = 0; d < cell.at.size(); ++d)
    text = fmt::format(fmt::runtime(d == 0 ? "{}*{} + {}" : "({})*{} + {}"), text, map.base,
                       cell.at[d]);
  return fmt::format("rank {}'s cell ({}) is {} = {}", cell.rank, fmt::join(cell.at, ","), text,
                     map.stamp(cell));
}

/// The first lines of a list, indented.
std::string listing(std::size_t count, const std::function<std::string(std::size_t)>& line) {
  constexpr std::size_t most_lines = 16;
  std::string text;
  for (std::size_t i = 0; i < std::min(count, most_lines); ++i) text += "  " + line(i) + '\n';
  return count > most_lines ? text + fmt::format("  ... and {} more\n", count - most_lines) : text;
}

std::string map_text(const Tensor& tensor, const StampMap& map) {
  const int view = map.view_of_target[0];
  const std::vector<Index> strides = row_major_strides(map.grid);
  const auto grid_of = [&](const std::function<std::string(const LocalCell&)>& label) {
    return draw_grid(map.cuts, [&](const std::vector<Index>& at) {
      return label(
          map.origin(view, std::inner_product(at.begin(), at.end(), strides.begin(), Index{0})));
    });
  };
  Index last = map.cells() - 1;  // of the cells that the source holds
  while (map.origin(view, last).rank == no_rank) --last;
  std::string text =
      fmt::format("{} [{}]\n", printable(tensor.name), fmt::join(tensor.shape(), ", "));
  text += fmt::format(
      "\n1. Align: the common grid is {}, {}.\n   A source shard is {} cells, and a target shard "
      "{}.\n",
      fmt::join(map.grid, " x "),
      map.uniform ? "the lcm of the shard counts" : "cut at both sides' boundaries",
      fmt::join(map.source_slicers, " x "), fmt::join(map.target_slicers, " x "));
  text += fmt::format(
      "\n2. Stamp: each source rank labels its cells with rank (cell), in base {}:\n   {}.\n",
      map.base, arithmetic_of(map, map.origin(view, last)));
  text += grid_of(cell_text);
  text += fmt::format(
      "\n3. Gather: each source rank gets the whole grid of its own replica ({} in all). The "
      "first:\n",
      map.views.size());
  text += grid_of([&](const LocalCell& cell) { return map.stamp(cell); });
  text += "\n4. Send: the i-th target rank gets the grid from the (i mod M)-th source rank.\n";
  text += listing(map.targets.size(), [&](std::size_t i) {
    return fmt::format("{} -> {}", map.sources[map.sender_of_target[i]].rank, map.targets[i].rank);
  });
  text += "\n5. Decode: each target rank reads rank (cell) from the stamps of its own part.\n";
  text += listing(map.targets.size(), [&](std::size_t i) {
    const CellBlock& block = map.targets[i];
    constexpr std::size_t most_stamps = 4;
    std::vector<std::string> stamps;
    for (Index k = 0; k < volume(block.shape()) && stamps.size() <= most_stamps; ++k) {
      const Coordinates at = block.global(unravel(k, block.shape()));
      const Index cell = std::inner_product(at.begin(), at.end(), strides.begin(), Index{0});
      if (!block.holds(cell)) continue;
      const LocalCell from = map.origin(map.view_of_target[i], cell);
      stamps.push_back(stamps.size() == most_stamps
                           ? "..."
                           : fmt::format("{} = {}", map.stamp(from), cell_text(from)));
    }
    return fmt::format("{}: {}", block.rank,
                       stamps.empty() ? "nothing" : fmt::format("{}", fmt::join(stamps, ", ")));
  });
  text += "\n6. All-gather: every rank learns every route.\n";
  return text + listing(map.routes.size(), [&](std::size_t i) {
           const Route& route = map.routes[i];
           constexpr std::size_t most_receivers = 6;
           std::vector<std::string> receivers;
           for (const LocalCell& to :
                std::span(route.to).first(std::min(route.to.size(), most_receivers)))
             receivers.push_back(cell_text(to));
           return fmt::format(
               "{} -> {}{}", cell_text(route.from),
               route.to.empty() ? "reduces only" : fmt::format("{}", fmt::join(receivers, ", ")),
               route.to.size() > most_receivers ? ", ..." : "");
         });
}

}  // namespace

Action declare_map(Arguments& arguments) {
  struct Given {
    std::string file, tensor;
  };
  auto given = std::make_shared<Given>();
  arguments.text("file", given->file, "A scenario");
  arguments.text("--tensor", given->tensor, "Which tensor; the first by default");
  return [given](const Invocation& invocation) {
    const JobPtr job = obtain_job(given->file, invocation);
    const Tensor& tensor = job->workload().tensors[job->workload().find_tensor(given->tensor)];
    const StampMap map = make_stamp_map(tensor);
    print(invocation.json ? map_json(tensor, map) : map_text(tensor, map));
    return 0;
  };
}

}  // namespace restitch::cli
