#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "restitch/tensor/geometry.hpp"

// Exact questions about boxes of one space, none of them empty.
namespace restitch {

/// Cuts the union of the boxes into disjoint parts, and calls `visit` with each part and the
/// ascending indices of the boxes that contain it, until that returns false. No other box touches
/// the part.
void partition(std::span<const Box> boxes,
               const std::function<bool(const Box&, std::span<const int>)>& visit);

/// The indices of two boxes that share an element, the lower first.
std::optional<std::pair<int, int>> find_overlap(std::span<const Box> boxes);

}  // namespace restitch
