#pragma once

#include <string>

#include "restitch/tensor/layout.hpp"

namespace restitch {

/// Where the ranks that quantise a weight put their scales: packed, in a buffer with the suffix
/// "_scale_inv". Throws InputError where a rank has part of a block.
LayoutPtr packed_scale_layout(const std::string& name, const Layout& weight, Index block);

}  // namespace restitch
