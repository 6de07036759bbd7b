#pragma once

#include <vector>

#include "restitch/document/node.hpp"
#include "restitch/tensor/placement.hpp"

// Values that several kinds of document have in common.
namespace restitch {

/// Refuses a document whose optional `version` this release cannot read.
void check_version(const Node& document);
/// `8`, `0-15` or a list of either, in the order given. A rank from `gpus` up is refused.
std::vector<Rank> read_ranks(const Node& node, int gpus);
/// Numbers from 0 to `max`, spelled like ranks.
std::vector<int> read_numbers(const Node& node, int max);
/// A list of whole numbers from `min` up, also as a pasted tuple or `torch.Size([..])`.
Shape read_shape(const Node& node, Index min);
std::vector<Placement> read_placements(const Node& node);
DType read_dtype(const Node& node);

}  // namespace restitch
