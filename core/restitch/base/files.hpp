#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

#include "restitch/base/limits.hpp"

namespace restitch {

/// Turns bytes as editors save them (BOM, UTF-16, CRLF, no-break spaces) into plain UTF-8 with LF.
/// Throws InputError, naming `origin`, for anything else.
std::string decode_text(std::string bytes, std::string_view origin);

/// The decoded content of a file or pipe. Throws InputError.
std::string read_text(const std::filesystem::path& path,
                      std::int64_t max_bytes = limits::text_file_bytes);

/// Throws InputError if both paths lead to one file, by whatever names or links.
void refuse_overwriting(const std::filesystem::path& input, const std::filesystem::path& output);

/// From now on no file that this process reads may be replaced by it, by whatever name or link. A
/// command calls this first; a program that edits files does not, and the next two then do nothing.
void protect_inputs();
/// Says that a file or folder is read. `read_text` does so itself. Throws InputError if it is an
/// output.
void note_input(const std::filesystem::path& path);
/// Says that a file or folder will be written. `write_atomically` does so itself, and a command
/// does so before it reads, to be refused before it works. Throws InputError if it is an input.
void note_output(const std::filesystem::path& path);

/// The file gets all of the new content or keeps the old. Throws InputError.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::ostream&)>& write);
void write_atomically(const std::filesystem::path& path, std::string_view content);

}  // namespace restitch
