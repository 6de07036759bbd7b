#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace restitch {

/// Walks JSON text value by value, and builds nothing. A layout file may have millions of pieces:
/// a tree of them would not fit in memory, and the JSON library's events come several times more
/// slowly. Every function throws an InputError of the form "file:line: cause".
class JsonCursor {
 public:
  JsonCursor(std::string_view text, std::string origin) : text_(text), origin_(std::move(origin)) {}

  /// Calls `member(key)` for each member of an object, which must read the value. The key is valid
  /// until then.
  template <class Member>
  void object(const Member& member) {
    sequence('{', '}', [&] {
      const std::string_view key = string();
      expect(':');
      member(key);
    });
  }
  template <class Item>
  void array(const Item& item) {
    sequence('[', ']', item);
  }

  /// As `object`, but passes over one whose text is `last`. Keeps the text of any other there.
  template <class Member>
  void object_unless_repeated(std::string& last, const Member& member) {
    peek();
    const std::size_t begin = at_;
    if (!last.empty() && text_.substr(begin).starts_with(last)) {
      at_ += last.size();
      return;
    }
    object(member);
    last = text_.substr(begin, at_ - begin);
  }

  /// Valid until the next string is read.
  std::string_view string();
  std::int64_t integer();
  /// Reads a `null` if one comes next.
  bool null();
  void skip(int depth = 0);
  /// Requires that only white space is left.
  void finish();

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  template <class Item>
  void sequence(char open, char close, const Item& item) {
    expect(open);
    if (take(close)) return;
    do {
      item();
    } while (take(','));
    expect(close);
  }

  /// The next character that is not white space, or 0 at the end.
  char peek() {
    for (; at_ < text_.size(); ++at_) {
      const char next = text_[at_];
      if (next != ' ' && next != '\n' && next != '\t') return next;
    }
    return 0;
  }
  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }
  void expect(char wanted) {
    if (!take(wanted)) fail_expecting(std::string{'\'', wanted, '\''});
  }
  [[noreturn]] void fail_expecting(std::string_view wanted);

  std::string_view text_;
  std::string origin_;
  std::size_t at_ = 0;
  std::string unescaped_;
};

}  // namespace restitch
