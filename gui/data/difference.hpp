#pragma once

#include <array>
#include <string>
#include <vector>

#include "gui/data/run.hpp"

namespace restitch::gui {

/// One thing in which the inputs of two runs differ.
struct Difference {
  std::string key;  // empty where the values speak for themselves
  std::array<std::string, 2> values;

  bool operator==(const Difference&) const = default;
};

/// What matters most comes first. What only follows from another preset or model is left out.
std::vector<Difference> differences_of(const Run& a, const Run& b);

/// "target.tp" for "weight_sync.target.tp"
std::string brief_key(const std::string& dotted_key);

}  // namespace restitch::gui
