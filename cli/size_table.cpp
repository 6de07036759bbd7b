#include "cli/size_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/points.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::cli {
namespace {

constexpr const char* size_key = "collective.size";
constexpr const char* size_columns =
    "{}{:>12} {:>13} {:>9} {:>6} {:>5} {:>11} {:>8} {:>8} {:>10}  {}\n";

std::string size_title(const Scenario& scenario, const Json& result) {
  const Collective& collective = *scenario.workload.collective;
  std::string title =
      fmt::format("# {} on {} ranks of {}, strategy {}, {}\n", name_of(collective.op),
                  collective.ranks.size(), scenario.cluster.preset,
                  result.at("strategy").get<std::string>(), result.at("origin").get<std::string>());
  for (const auto& [key, value] : result.at("point").items()) {
    if (key == size_key) continue;
    title +=
        fmt::format("# {}: {}\n", key, value.is_string() ? value.get<std::string>() : value.dump());
  }
  return title + "#\n" +
         fmt::format(size_columns, "#", "size", "count", "type", "redop", "root", "time", "algbw",
                     "busbw", "vs floor", "method") +
         fmt::format(size_columns, "#", "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)",
                     "", "");
}

std::string_view nccl_type_name(DType dtype) {
  switch (dtype) {
    case DType::float64:
      return "double";
    case DType::float32:
      return "float";
    case DType::float16:
      return "half";
    case DType::float8_e4m3fn:
      return "f8e4m3";
    case DType::float8_e5m2:
      return "f8e5m2";
    default:
      return name_of(dtype);
  }
}

std::string size_row(const Collective& collective, const Json& result) {
  using enum CollectiveOp;
  const CollectiveOp op = collective.op;
  const bool counts_whole = op == all_reduce || op == broadcast || op == reduce || op == send_recv;
  const Index elements = collective.bytes / size_of(collective.dtype);
  const auto figure = [&](const char* key, double unit) {
    return fmt::format("{:.2f}", result.value(key, 0.0) / unit);
  };
  const Json& ratio = result.at("ratio_to_floor");
  return fmt::format(
      size_columns, " ", collective.bytes,
      counts_whole ? elements : ceil_div(elements, std::ssize(collective.ranks)),
      nccl_type_name(collective.dtype), reduces(op) ? name_of(collective.reduce) : "none",
      has_root(op) ? collective.root : -1, figure("time_s", 1e-6), figure("algbw_bytes_per_s", 1e9),
      figure("busbw_bytes_per_s", 1e9), ratio.is_null() ? "-" : figure("ratio_to_floor", 1) + "x",
      result.at("method").get<std::string>());
}

}  // namespace

std::optional<std::string> size_tables(const Sweep& sweep, const Json& results,
                                       const std::filesystem::path& origin) {
  if (!std::all_of(results.begin(), results.end(), [](const Json& result) {
        return result.at("point").contains(size_key) && status_of(result) == 0;
      })) {
    return std::nullopt;
  }
  Json tables = Json::object();  // by title, in the order of the sweep
  for (Index point = 0; point < sweep.size(); ++point) {
    const Scenario scenario = read_scenario(sweep.document(point), origin);
    tables[size_title(scenario, results[point])].push_back(
        size_row(*scenario.workload.collective, results[point]));
  }
  std::string text;
  for (const auto& [title, rows] : tables.items()) {
    text += (text.empty() ? "" : "\n") + title;
    for (const Json& row : rows) text += row.get<std::string>();
  }
  return text;
}

}  // namespace restitch::cli
