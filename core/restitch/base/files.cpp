#include "restitch/base/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>

#include "restitch/base/draft.hpp"
#include "restitch/base/error.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch {
namespace {

std::string from_utf16(std::string_view bytes, bool big_endian, std::string_view origin) {
  if (bytes.size() % 2 != 0)
    throw InputError(fmt::format("{}: the UTF-16 text is cut short", origin));
  const auto unit = [&](std::size_t i) {
    const auto first = static_cast<unsigned char>(bytes[i]);
    const auto second = static_cast<unsigned char>(bytes[i + 1]);
    return static_cast<char32_t>(big_endian ? first << 8 | second : second << 8 | first);
  };
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    char32_t code = unit(i);
    if (const char32_t joined = i + 2 < bytes.size() ? join_surrogates(code, unit(i + 2)) : 0) {
      i += 2;
      code = joined;
    }
    append_utf8(text, code);
  }
  return text;
}

bool is_odd_space(char32_t code) {
  return code == 0xA0 || (code >= 0x2000 && code <= 0x200A) || code == 0x202F || code == 0x3000;
}

bool is_invisible(char32_t code) { return code == 0xFEFF || code == 0x200B || code == 0x2060; }

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace

std::string decode_text(std::string bytes, std::string_view origin) {
  if (bytes.size() >= 2) {
    const bool big = bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0);
    const bool little = bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0);
    if (big || little) bytes = from_utf16(bytes, big, origin);
  }
  // The text never grows, so it is rewritten in place, from the first byte that may change.
  std::size_t size =
      std::ranges::find_if(bytes, [](signed char byte) { return byte <= 0 || byte == '\r'; }) -
      bytes.begin();
  for (std::size_t i = size; i < bytes.size();) {
    const char byte = bytes[i];
    char32_t code = static_cast<unsigned char>(byte);
    const std::size_t length = code < 0x80 ? 1 : read_utf8(std::string_view(bytes).substr(i), code);
    if (length == 0 || code == 0) {
      const auto line = 1 + std::count(bytes.data(), bytes.data() + size, '\n');
      throw InputError(fmt::format(
          "{}:{}: this is not UTF-8 or UTF-16 text; save the file as UTF-8", origin, line));
    }
    if (byte == '\r') {
      if (i + 1 == bytes.size() || bytes[i + 1] != '\n') bytes[size++] = '\n';
    } else if (is_odd_space(code)) {
      bytes[size++] = ' ';
    } else if (code == 0x2212) {  // the typographic minus
      bytes[size++] = '-';
    } else if (!is_invisible(code)) {
      for (std::size_t k = 0; k < length; ++k) bytes[size++] = bytes[i + k];
    }
    i += length;
  }
  bytes.resize(size);
  return bytes;
}

std::string read_text(const std::filesystem::path& path, std::int64_t max_bytes) {
  const std::string name = path.string();
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    throw InputError(fmt::format("{}: this is a folder, not a file", name));
  }
  note_input(path);
  std::ifstream in(path, std::ios::binary);
  if (!in) throw InputError(fmt::format("{}: cannot read it: {}", name, last_system_error()));
  const auto refuse_beyond_limit = [&](std::uintmax_t size) {
    if (size > static_cast<std::uintmax_t>(max_bytes)) {
      throw InputError(
          fmt::format("{}: the file is beyond the limit of {} MiB", name, max_bytes >> 20));
    }
  };
  std::string bytes;
  if (const auto size = std::filesystem::file_size(path, error); !error) {
    refuse_beyond_limit(size);
    bytes.reserve(size);
  }
  std::array<char, 65536> block{};
  while (in.read(block.data(), block.size()) || in.gcount() > 0) {
    bytes.append(block.data(), in.gcount());
    refuse_beyond_limit(bytes.size());
  }
  if (in.bad()) throw InputError(fmt::format("{}: cannot read it: {}", name, last_system_error()));
  return decode_text(std::move(bytes), name);
}

void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::ostream&)>& write) {
  namespace fs = std::filesystem;
  note_output(path);
  const auto fail = [&](const std::string& cause) {
    throw InputError(fmt::format("{}: cannot write it: {}", path.string(), cause));
  };
  const auto write_to = [&](const fs::path& file) {
    std::ofstream out(file, std::ios::binary);
    if (out) write(out);
    out.close();
    if (!out) fail(last_system_error());
  };
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  // A device or pipe must not be replaced by a file, and a symbolic link keeps pointing at its
  // file.
  if (fs::exists(status) && !fs::is_regular_file(status)) return write_to(path);
  try {
    Draft draft(fs::exists(status) ? fs::canonical(path) : path);
    write_to(draft.path());
    if (fs::exists(status)) fs::permissions(draft.path(), status.permissions(), error);
    draft.commit();
  } catch (const std::system_error& failure) {
    fail(failure.code().message());
  }
}

void write_atomically(const std::filesystem::path& path, std::string_view content) {
  write_atomically(path, [&](std::ostream& out) { out << content; });
}

}  // namespace restitch
