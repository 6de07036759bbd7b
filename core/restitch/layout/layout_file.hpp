#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <vector>

#include "restitch/layout/side.hpp"

// Layout files say what each rank of one side holds (docs/layouts.md).
namespace restitch {

struct LayoutFile {
  SideLayout side;                 // its ranks count from 0
  std::vector<std::string> files;  // by rank
};

/// Reads a file, or the *.json of a folder. What only the whole problem can show is left to the
/// door. Throws InputError.
LayoutFile load_layout(const std::filesystem::path& path);

/// Numbers the ranks from 0, in the side's order. `origin` is JSON. Padding is written as elements
/// that no piece fills. Throws InputError.
void write_layout(std::ostream& out, const SideLayout& side, std::string_view origin = "{}");

}  // namespace restitch
