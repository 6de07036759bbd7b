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

/// The file gets all of the new content or keeps the old. Throws InputError.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::ostream&)>& write);
void write_atomically(const std::filesystem::path& path, std::string_view content);

}  // namespace restitch
