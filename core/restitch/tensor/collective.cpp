#include "restitch/tensor/collective.hpp"

#include <fmt/core.h>

#include <string>

#include "restitch/base/text.hpp"

namespace restitch {
namespace {

const std::vector<std::string>& collective_names() {
  static const std::vector<std::string> names{
      "all_reduce", "reduce_scatter", "all_gather", "all_to_all", "all_to_all_v", "broadcast",
      "reduce",     "gather",         "scatter",    "send_recv",  "barrier"};
  return names;
}

std::string bare_collective_name(std::string_view text) {
  std::string name = to_lower(trim(text));
  name.resize(std::min(name.size(), name.find("_perf")));
  std::erase_if(name, [](char letter) { return letter == '_' || letter == '-'; });
  return name;
}

}  // namespace

std::string_view name_of(CollectiveOp op) { return collective_names()[static_cast<int>(op)]; }

CollectiveOp parse_collective_op(std::string_view text) {
  const auto& names = collective_names();
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (bare_collective_name(names[i]) == bare_collective_name(text)) {
      return static_cast<CollectiveOp>(i);
    }
  }
  throw InputError(fmt::format("unknown collective '{}'; {}", text, suggest(text, names)));
}

bool reduces(CollectiveOp op) {
  using enum CollectiveOp;
  return op == all_reduce || op == reduce_scatter || op == reduce;
}

bool has_root(CollectiveOp op) {
  using enum CollectiveOp;
  return op == broadcast || op == reduce || op == gather || op == scatter;
}

bool is_point_to_point(CollectiveOp op) {
  using enum CollectiveOp;
  return op == all_to_all || op == all_to_all_v || op == gather || op == scatter || op == send_recv;
}

double bus_factor(CollectiveOp op, int ranks) {
  using enum CollectiveOp;
  if (op == broadcast || op == reduce || op == send_recv) return 1;
  return (op == all_reduce ? 2.0 : 1.0) * (ranks - 1) / ranks;
}

}  // namespace restitch
