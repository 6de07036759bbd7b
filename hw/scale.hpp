#pragma once

#include <string_view>
#include <variant>

#include "restitch/problem/scenario.hpp"

namespace restitch::hw {

/// The share of the bytes to keep, or what the sources and targets of all ranks may add up to.
using Scale = std::variant<double, Index>;

/// "0.001", "1/64", "256 MiB", or "auto", which is `automatic` bytes. Throws InputError.
Scale parse_scale(std::string_view text, Index automatic);

/// The bytes of all ranks' sources and targets, without padding.
Index held_bytes(const Workload& workload);

/// The same scenario with about `factor` of the bytes: the same ranks and placements, dims that
/// divide or do not as before, and the bucket and the memory cap in proportion.
Scenario shrink_scenario(const Scenario& scenario, double factor);

}  // namespace restitch::hw
