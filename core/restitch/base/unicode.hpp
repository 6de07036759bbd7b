#pragma once

#include <string>
#include <string_view>

namespace restitch {

void append_utf8(std::string& text, char32_t code);
/// Decodes the character at the start of `text`. Returns its length, or 0 if it is malformed.
std::size_t read_utf8(std::string_view text, char32_t& code);
/// The character that two units of UTF-16 stand for, or 0 if they are no pair.
char32_t join_surrogates(char32_t high, char32_t low);

/// Text that is safe for a terminal and for XML. A control character is spelt as JSON and YAML
/// would, `\u001b`, so a JSON document keeps its meaning. A byte that is not UTF-8 becomes U+FFFD.
std::string printable(std::string_view text);
/// The same, but line feeds stay.
std::string printable_lines(std::string_view text);

}  // namespace restitch
