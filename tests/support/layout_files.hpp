#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "restitch/report/report.hpp"

namespace restitch::test {

/// For each rank, buffer and address: the buffer's dtype, the tensor, and the element's number.
using ElementMap =
    std::map<std::tuple<Rank, std::string, Index>, std::tuple<std::string, std::string, Index>>;

/// What a layout file says, element by element. It shares no code with the product's reader.
ElementMap elements_of_file(const Json& layout);

struct LayoutPair {
  Json source;
  Json target;
};

/// Small tensors with ragged cuts, transposes, stacks, partial overlaps, repeated copies, gaps and
/// mixed dtypes. The source holds all that the target needs.
LayoutPair random_layouts(int seed);

/// The files of real frameworks, in groups that have the same model.
std::vector<std::vector<std::filesystem::path>> reference_layouts();

}  // namespace restitch::test
