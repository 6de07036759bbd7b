#include "restitch/base/pasted.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch {
namespace {

bool is_only_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

[[noreturn]] void refuse_comma(std::string_view number) {
  throw InputError(fmt::format(
      "the comma in '{}' is ambiguous; write a decimal point, or _ between thousands, or a space "
      "after each comma of the list",
      number));
}

/// The unit of a `\uXXXX` at `at`, or 0.
char32_t escaped_unit(std::string_view text, std::size_t at) {
  if (at + 6 > text.size() || text.substr(at, 2) != "\\u") return 0;
  unsigned unit = 0;
  std::from_chars(text.data() + at + 2, text.data() + at + 6, unit, 16);
  return unit;
}

}  // namespace

std::string join_escaped_surrogates(std::string_view text) {
  std::string joined;
  std::size_t done = 0;
  char closer = 0;  // of the string or comment that `at` is in
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (closer == 0) {
      const char before = at == 0 ? ' ' : text[at - 1];
      const bool spaced = std::isspace(static_cast<unsigned char>(before)) != 0;
      const bool opens = spaced || std::string_view("{[,:").find(before) != std::string_view::npos;
      if (c == '#' && spaced) closer = '\n';
      if ((c == '"' || c == '\'') && opens) closer = c;
    } else if (closer == '"' && c == '\\') {
      if (const char32_t code =
              join_surrogates(escaped_unit(text, at), escaped_unit(text, at + 6))) {
        joined += text.substr(done, at - done);
        append_utf8(joined, code);
        done = at + 12;
        at += 10;
      }
      ++at;
    } else if (closer == '\'' && text.substr(at, 2) == "''") {
      ++at;
    } else if (c == closer) {
      closer = 0;
    }
  }
  return joined.append(text.substr(done));
}

std::string quote_torch_sizes(std::string text) {
  constexpr std::string_view opening = "torch.Size([";
  std::string quoted;
  std::size_t done = 0;
  for (auto at = text.find(opening); at != std::string::npos; at = text.find(opening, at + 1)) {
    const auto end = text.find_first_not_of("0123456789_,- ", at + opening.size());
    const auto before = at == 0 ? std::string::npos : text.find_last_not_of(' ', at - 1);
    const bool bare = before == std::string::npos ||
                      std::string_view(":,[").find(text[before]) != std::string::npos;
    if (!bare || end == std::string::npos || text.compare(end, 2, "])") != 0) continue;
    quoted += text.substr(done, at - done) + '"' + text.substr(at, end + 2 - at) + '"';
    done = end + 2;
  }
  return quoted + text.substr(done);
}

std::string_view without_curly_quotes(std::string_view text) {
  const bool quoted = (text.starts_with("\u201c") && text.ends_with("\u201d")) ||
                      (text.starts_with("\u2018") && text.ends_with("\u2019"));
  return quoted ? text.substr(3, text.size() - 6) : text;
}

std::string_view syntax_advice(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (has("```")) return "remove the ``` fence around it";
  if (trim(text).starts_with("//") || has("\n//") || has(" //")) return "comments begin with #";
  if (has("\n\t")) return "check for tabs, which YAML does not take as indentation";
  return "check brackets, quotes and indentation";
}

void CommaWatch::add(const std::string& item, int line, int column) {
  spaced_ = spaced_ || (line == line_ && column > end_ + 1);
  if (line == line_ && column == end_ + 1 && is_only_digits(last_) && last_.size() <= 3 &&
      is_only_digits(item.substr(0, 1))) {
    if (std::isalpha(static_cast<unsigned char>(item.back())) != 0)
      refuse_comma(last_ + "," + item);
    if (item.size() == 3 && is_only_digits(item)) thousands_ = last_ + "," + item;
  }
  if (spaced_ && !thousands_.empty()) refuse_comma(thousands_);
  last_ = item;
  line_ = line;
  end_ = column + static_cast<int>(item.size());
}

}  // namespace restitch
