#pragma once

#include <string_view>

namespace restitch::cli {

/// From the second second on, keeps a progress line on standard error if that is a terminal. With
/// RESTITCH_PROGRESS=lines it prints "progress <fraction> <activity>" lines for a program to read.
void show_progress();
void clear_progress();

/// Writes to standard output, after clearing the progress line, with control characters spelt out.
/// Throws InputError if that fails.
void print(std::string_view text);
void print_error(std::string_view message);

}  // namespace restitch::cli
