#pragma once

#include <string>
#include <string_view>

#include "restitch/program/program.hpp"

// A program as compact bytes, which is how it reaches the process that runs it.
namespace restitch::program {

std::string encode(const Program& program);

/// Throws InputError for bytes that are cut short or are of another version.
Program decode(std::string_view bytes);

}  // namespace restitch::program
