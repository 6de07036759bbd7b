#pragma once

#include <cstdint>

#include "hw/kernel/number.hpp"

namespace restitch::hw {

/// A pointer as a number, so that one task can reach buffers that were allocated apart.
using Address = std::int64_t;

RESTITCH_SHARED Address address_of(const void* data) { return reinterpret_cast<Address>(data); }
RESTITCH_SHARED char* memory_at(Address address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

struct Ends {
  std::int64_t from = 0;
  std::int64_t to = 0;
};

/// Visits the items of a strided box in two places at once. Dim 0 varies fastest.
struct Walk {
  static constexpr int dims = 4;
  /// So that a GPU can find an item with 32-bit divisions.
  static constexpr std::int64_t max_items = std::int64_t{1} << 30;

  Ends start;
  Ends step[dims] = {};
  std::uint32_t extent[dims] = {1, 1, 1, 1};

  [[nodiscard]] RESTITCH_SHARED std::uint32_t items() const {
    return extent[0] * extent[1] * extent[2] * extent[3];
  }

  [[nodiscard]] RESTITCH_SHARED Ends at(std::uint32_t item) const {
    Ends ends = start;
    for (int dim = 0; dim < dims; ++dim) {
      const std::uint32_t rest = item < extent[dim] ? 0 : item / extent[dim];
      const std::uint32_t index = item - rest * extent[dim];
      ends.from += index * step[dim].from;
      ends.to += index * step[dim].to;
      if (rest == 0) break;
      item = rest;
    }
    return ends;
  }
};

// One GPU launch serves many tasks. Each task is cut into chunks, and a thread block does a chunk.
inline constexpr std::uint32_t chunk_threads = 256;
inline constexpr std::uint32_t chunk_items = 8 * chunk_threads;
/// A thread issues this many loads before it uses the first, to hide the latency of memory.
inline constexpr std::uint32_t loads_in_flight = 4;

RESTITCH_SHARED std::uint32_t chunks_of(const Walk& walk) {
  return (walk.items() + chunk_items - 1) / chunk_items;
}

/// The task that has `chunk`, given each task's first chunk in ascending order.
RESTITCH_SHARED std::uint32_t task_of_chunk(const std::uint32_t* first_chunks, std::uint32_t tasks,
                                            std::uint32_t chunk) {
  std::uint32_t low = 0;
  for (std::uint32_t high = tasks; high - low > 1;) {
    const std::uint32_t middle = low + (high - low) / 2;
    if (first_chunks[middle] <= chunk) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace restitch::hw
