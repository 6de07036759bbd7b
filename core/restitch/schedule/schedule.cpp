#include "restitch/schedule/schedule.hpp"

#include <fmt/core.h>

#include <array>

namespace restitch {

std::vector<Index> scratch_bytes(const Schedule& schedule, int gpus) {
  std::vector<Index> bytes(gpus);
  for (const Operation& operation : schedule.operations) {
    const auto touch = [&](const Place& place) {
      if (place.space != Space::scratch) return;
      bytes[place.rank] =
          std::max(bytes[place.rank], place.offset + operation.range.size() * size_of(place.dtype));
    };
    touch(operation.from);
    for (const Place& place : operation.to) touch(place);
  }
  return bytes;
}

std::string_view name_of(Lane lane) {
  return std::array{"pack", "network", "nvlink", "local"}[static_cast<int>(lane)];
}

std::string_view name_of(Space space) {
  return std::array{"source", "target", "scratch"}[static_cast<int>(space)];
}

std::string_view name_of(OpKind kind) {
  return std::array{"transfer", "broadcast", "signal",   "copy",   "reduce",
                    "divide",   "zero_fill", "quantize", "library"}[static_cast<int>(kind)];
}

std::string to_string(const Operation& operation) {
  std::string ends = fmt::format("on rank {}", operation.from.rank);
  if (operation.to.size() > 1) {
    ends = fmt::format("{} -> {} ranks", operation.from.rank, operation.to.size());
  } else if (is_communication(operation.lane) && !operation.to.empty()) {
    ends = fmt::format("{} -> {}", operation.from.rank, operation.to[0].rank);
  }
  return fmt::format("{} {} in round {}", name_of(operation.kind), ends, operation.round);
}

}  // namespace restitch
