#include "restitch/framework/flags.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "restitch/base/text.hpp"

namespace restitch::framework {
namespace {

bool is_blank(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

/// A backslash before a blank continues the line, also where YAML has folded the line break.
void split_words(const Node& node, std::vector<std::string>& words) {
  const std::string_view text = trim(node.text());
  std::optional<std::string> word;
  const auto end_word = [&] {
    if (word) words.push_back(*std::exchange(word, std::nullopt));
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (is_blank(c) || (c == '\\' && (at + 1 == text.size() || is_blank(text[at + 1])))) {
      end_word();
    } else if (c == '#' && !word) {
      const std::size_t end = std::min(text.find('\n', at), text.size());
      if (text.find('\n') == std::string_view::npos &&
          text.find(" -", at + 2) != std::string_view::npos) {
        node.fail("flags follow a # comment on the same line; write `args: |` to keep line breaks");
      }
      at = end;
    } else if (c == '"' || c == '\'') {
      if (!word) word.emplace();
      for (++at; at < text.size() && text[at] != c; ++at) {
        if (c == '"' && text[at] == '\\' && at + 1 < text.size()) ++at;
        *word += text[at];
      }
      if (at == text.size()) node.fail("a quote is not closed");
    } else {
      if (!word) word.emplace();
      *word += text[c == '\\' ? ++at : at];
    }
  }
  end_word();
}

bool is_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

}  // namespace

Flags::Flags(const Node& args) {
  std::vector<std::string> pasted;
  for (const Node& text : args.kind == Node::Kind::list ? args.items() : std::span(&args, 1)) {
    split_words(text, pasted);
  }
  // Scripts keep flags in a quoted variable or in an array: ARGS="--a 1 --b 2", ARGS=(--a 1).
  std::vector<std::string> words;
  for (std::string& word : pasted) {
    const std::size_t equals = word.find('=');
    if (!is_flag(word) && equals != std::string::npos) {
      const std::size_t start = word.find_first_not_of("( \n", equals + 1);
      if (start != std::string::npos && word.compare(start, 2, "--") == 0) word.erase(0, start);
    }
    if (word.ends_with(')') && word.find('(') == std::string::npos) word.pop_back();
    if (is_flag(word) && word.find_first_of(" \n") < word.find('=')) {
      Node inner = args;
      inner.kind = Node::Kind::scalar;
      inner.scalar = word;
      split_words(inner, words);
    } else if (!word.empty()) {
      words.push_back(std::move(word));
    }
  }
  for (std::size_t w = 0; w < words.size(); ++w) {
    const std::string& word = words[w];
    if (word.ends_with("[@]}") || word.ends_with("[*]}")) arrays_.push_back(word);
    const std::size_t equals = word.find('=');
    if (!is_flag(word) && equals == std::string::npos) continue;
    Flag flag{word.substr(0, equals)};
    if (equals != std::string::npos) {
      flag.value = word.substr(equals + 1);
    } else if (w + 1 < words.size() && !is_flag(words[w + 1])) {
      flag.value = words[w + 1];
    }
    if (is_flag(word)) std::ranges::replace(flag.name, '_', '-');
    flags_.push_back(std::move(flag));
  }
}

std::optional<Flags::Flag> Flags::take(std::initializer_list<std::string_view> names) {
  std::optional<Flag> last;
  std::erase_if(flags_, [&](const Flag& flag) {
    // slime and miles pass SGLang's flags on under a prefix.
    const bool prefixed = flag.name.starts_with("--sglang-");
    if (std::ranges::count(names, prefixed ? "-" + flag.name.substr(8) : flag.name) == 0)
      return false;
    last = flag;
    return true;
  });
  return last;
}

}  // namespace restitch::framework
