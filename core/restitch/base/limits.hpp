#pragma once

#include <cstdint>

/// Bounds on input, each well above real use. Past one, input is refused before any work is done.
namespace restitch::limits {

inline constexpr int ranks = 65'536;
inline constexpr int sites = 16;  // the floor tries every set of them
inline constexpr int tensor_dims = 8;

inline constexpr std::int64_t tensors = 1'000'000;
inline constexpr std::int64_t tiles = 4'000'000;   // of one layout
inline constexpr std::int64_t pieces = 4'000'000;  // overlaps of distinct source and target tiles
inline constexpr std::int64_t operations = 8'000'000;  // a broadcast counts once per receiver
inline constexpr std::int64_t total_bytes = std::int64_t{1} << 47;
inline constexpr int nesting = 32;
inline constexpr std::int64_t document_nodes = 2'000'000;  // after YAML aliases are expanded
inline constexpr std::int64_t text_file_bytes = std::int64_t{64} << 20;
inline constexpr std::int64_t plan_file_bytes = std::int64_t{4} << 30;
inline constexpr std::int64_t sweep_points = 100'000;

}  // namespace restitch::limits
