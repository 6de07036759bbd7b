#pragma once

#include <span>
#include <string_view>

namespace restitch {

/// A file of scenarios/, built in. Its first line is a comment that describes it.
struct Example {
  std::string_view name;  // the path without its extension
  std::string_view text;
};

/// By name.
std::span<const Example> examples();

}  // namespace restitch
