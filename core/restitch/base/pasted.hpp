#pragma once

#include <string>
#include <string_view>

// Text that people paste from Python, chats and documents, and that YAML alone would misread.
namespace restitch {

/// JSON writers spell a character beyond U+FFFF as two escapes, `\ud83d\ude00`, which YAML refuses.
/// Puts the character in their place, within double quotes.
std::string join_escaped_surrogates(std::string_view text);

/// Quotes a bare `torch.Size([..])`, whose brackets YAML would take for a list inside a flow map.
std::string quote_torch_sizes(std::string text);

/// Takes off a pair of typographic quotes around the whole text.
std::string_view without_curly_quotes(std::string_view text);

/// The likeliest cure for text that is not valid YAML.
std::string_view syntax_advice(std::string_view text);

/// Watches the unquoted items of a list for a comma that may be part of a number: `[1,5 GB]`, or
/// `[8,192, 1024]`, where other commas have a space after them.
class CommaWatch {
 public:
  /// Throws InputError.
  void add(const std::string& item, int line, int column);

 private:
  std::string last_;
  int line_ = -1;
  int end_ = 0;
  bool spaced_ = false;
  std::string thousands_;
};

}  // namespace restitch
