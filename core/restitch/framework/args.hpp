#pragma once

#include <optional>
#include <string>
#include <vector>

#include "restitch/framework/framework.hpp"

namespace restitch::framework {

/// What launch flags say that no key of a side does.
struct Launch {
  std::optional<DType> dtype;  // of the weights that are not quantised
  std::string quantization;    // as --quantization names it
  std::string flags;           // those that say the two above
  std::vector<std::string> notes;
};

/// Adds to `side` the keys that its `args` stand for. Throws InputError for a flag that bears on
/// the layout and is not modelled, or that contradicts a key.
Launch expand_args(Node& side, const Framework& framework, Index layers, bool mtp);

}  // namespace restitch::framework
