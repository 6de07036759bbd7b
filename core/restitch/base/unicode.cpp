#include "restitch/base/unicode.hpp"

#include <fmt/core.h>

#include <array>

namespace restitch {
namespace {

/// C0, DEL and C1, and the two further characters that XML forbids.
bool is_unprintable(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0xFFFE || code == 0xFFFF;
}

std::string spell_unprintable(std::string_view text, bool keep_line_feeds) {
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    char32_t code = 0;
    const std::size_t length = read_utf8(text, code);
    if (length == 0) {
      shown += "\uFFFD";
    } else if (is_unprintable(code) && (code != '\n' || !keep_line_feeds)) {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return shown;
}

}  // namespace

void append_utf8(std::string& text, char32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<unsigned, 4> lead{0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(lead[tail] | (code >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
}

std::size_t read_utf8(std::string_view text, char32_t& code) {
  const auto lead = static_cast<unsigned char>(text[0]);
  code = lead;
  if (lead < 0x80) return 1;
  const std::size_t length = lead >= 0xF5   ? 0
                             : lead >= 0xF0 ? 4
                             : lead >= 0xE0 ? 3
                             : lead >= 0xC2 ? 2
                                            : 0;
  if (length == 0 || length > text.size()) return 0;
  code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return overlong || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0 : length;
}

char32_t join_surrogates(char32_t high, char32_t low) {
  const bool pair = (high & 0xFC00) == 0xD800 && (low & 0xFC00) == 0xDC00;
  return pair ? 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF) : 0;
}

std::string printable(std::string_view text) { return spell_unprintable(text, false); }

std::string printable_lines(std::string_view text) { return spell_unprintable(text, true); }

}  // namespace restitch
