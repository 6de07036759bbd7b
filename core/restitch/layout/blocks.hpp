#pragma once

#include <string>

#include "restitch/layout/side.hpp"

// Layouts of a matrix that is quantised in blocks.
namespace restitch {

/// "rank 3 would hold the 96 rows from 288 to 384", or nothing if every rank has whole blocks. With
/// `own_scales`, a rank may have any part of a block that spans a whole dim, and scales that part
/// by itself.
std::string find_split_block(const Layout& weight, const Scaling& scaling, bool own_scales);

/// Every block whole on one of the ranks that have a part of it. Which one rotates with `turn`.
LayoutPtr whole_block_layout(const Layout& weight, const Scaling& scaling, int turn);

/// Where ranks that have whole blocks put their scales: packed, in a buffer with the suffix
/// "_scale_inv". `shape` is that of the scales, which is the grid of blocks but for dims of size 1.
LayoutPtr packed_scale_layout(const Layout& weight, const Scaling& scaling, const Shape& shape);

}  // namespace restitch
