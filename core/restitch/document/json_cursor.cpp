#include "restitch/document/json_cursor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"

namespace restitch {

std::string_view JsonCursor::string() {
  if (peek() != '"') fail_expecting("text in double quotes");
  const std::size_t open = at_;
  std::size_t close = text_.find('"', open + 1);
  if (const std::string_view plain = text_.substr(open + 1, close - open - 1);
      close != std::string_view::npos && plain.find('\\') == std::string_view::npos) {
    at_ = close + 1;
    return plain;
  }
  for (close = open + 1; close < text_.size() && text_[close] != '"'; ++close) {
    if (text_[close] == '\\') ++close;
  }
  if (close >= text_.size()) fail("a text has no closing quote; the file may be cut short");
  const auto parsed = nlohmann::json::parse(text_.substr(open, close + 1 - open), nullptr, false);
  if (!parsed.is_string()) fail("a text has an escape that JSON does not know");
  at_ = close + 1;
  return unescaped_ = parsed.get<std::string>();
}

std::int64_t JsonCursor::integer() {
  peek();
  std::int64_t value = 0;
  const char* const end = text_.data() + text_.size();
  const auto [next, error] = std::from_chars(text_.data() + at_, end, value);
  if (error != std::errc{} || (next != end && (*next == '.' || *next == 'e' || *next == 'E')))
    fail_expecting("a whole number");
  at_ = next - text_.data();
  return value;
}

bool JsonCursor::null() {
  if (peek() != 'n' || text_.substr(at_, 4) != "null") return false;
  at_ += 4;
  return true;
}

void JsonCursor::skip(int depth) {
  if (depth > limits::nesting)
    fail(fmt::format("nesting is beyond the limit of {} levels", limits::nesting));
  if (peek() == '{') return object([&](std::string_view) { skip(depth + 1); });
  if (peek() == '[') return array([&] { skip(depth + 1); });
  if (peek() == '"') {
    string();
    return;
  }
  const std::size_t end = std::min(text_.find_first_of(",]} \n\t", at_), text_.size());
  if (end == at_) fail_expecting("a value");
  at_ = end;
}

void JsonCursor::finish() {
  if (peek() != 0) fail_expecting("the end of the file");
}

void JsonCursor::fail(std::string_view cause) const {
  const auto line = 1 + std::ranges::count(text_.substr(0, at_), '\n');
  throw InputError(fmt::format("{}:{}: {}", origin_, line, cause));
}

void JsonCursor::fail_expecting(std::string_view wanted) {
  if (peek() == 0) fail(fmt::format("expected {}, but the file is cut short", wanted));
  const std::string_view rest = text_.substr(at_, 24);
  fail(fmt::format("expected {} at `{}`", wanted, rest.substr(0, rest.find('\n'))));
}

}  // namespace restitch
