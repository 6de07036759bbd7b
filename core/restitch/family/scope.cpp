// Expressions are a part of Python's: whole numbers, 'text', + - * / %, comparisons, `in`, `not`,
// `and`, `or`, `a if c else b`, list[index], len(list) and given(key). Division rounds down.

#include "restitch/family/scope.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"

namespace restitch::family {
namespace {

constexpr Index max_config_number = Index{1} << 24;
constexpr double max_result = 1e18;
constexpr int max_expression_depth = 100;

/// A list or a text counts as its length, so that it is true unless empty.
Index number_of(const Value& value) {
  if (const auto* number = std::get_if<Index>(&value)) return *number;
  if (const auto* text = std::get_if<std::string>(&value)) return std::ssize(*text);
  const Node& node = *std::get<const Node*>(value);
  if (node.kind != Node::Kind::scalar) return std::ssize(node.children);
  if (!node.scalar.empty() && std::isalpha(static_cast<unsigned char>(node.scalar[0])) != 0) {
    for (const char* word : {"true", "false", "yes", "no", "on", "off"}) {
      if (to_lower(node.scalar) == word) return node.boolean() ? 1 : 0;
    }
  }
  return node.integer(0, max_config_number);
}

std::string text_of(const Value& value) {
  if (const auto* number = std::get_if<Index>(&value)) return std::to_string(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return std::get<const Node*>(value)->text();
}

/// The items of a list, or null for a text.
const Node* list_of(const Value& value) {
  const auto* node = std::get_if<const Node*>(&value);
  return node != nullptr && (*node)->kind != Node::Kind::scalar ? *node : nullptr;
}

Index length_of(const Value& value) {
  const Node* list = list_of(value);
  return list != nullptr ? std::ssize(list->children) : std::ssize(text_of(value));
}

bool equal_values(const Value& a, const Value& b) {
  const bool as_text =
      std::holds_alternative<std::string>(a) || std::holds_alternative<std::string>(b);
  return as_text ? text_of(a) == text_of(b) : number_of(a) == number_of(b);
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
}

}  // namespace

/// Evaluates while it parses. With `live` false it only finds where a part ends.
class Scope::Parser {
 public:
  Parser(const Scope& scope, const Node& where, std::string_view text, int depth)
      : scope_(scope), where_(where), text_(text), rest_(text), depth_(depth) {}

  Value whole() {
    Value value = conditional(true);
    if (!trim(rest_).empty()) unreadable();
    return value;
  }

 private:
  [[noreturn]] void unreadable() const {
    where_.fail(fmt::format("cannot read the expression `{}` from '{}' on", text_, trim(rest_)));
  }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    const bool runs_on = is_name_character(token.back()) && rest_.size() > token.size() &&
                         is_name_character(rest_[token.size()]);
    if (!rest_.starts_with(token) || runs_on) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) unreadable();
  }

  std::string word() {
    rest_ = trim(rest_);
    std::string name(rest_.begin(), std::ranges::find_if_not(rest_, is_name_character));
    if (name.empty()) unreadable();
    rest_.remove_prefix(name.size());
    return name;
  }

  /// Each level of nesting passes through here, and a name's own expression starts deeper.
  Value conditional(bool live) {
    if (++depth_ > max_expression_depth) {
      where_.fail("this expression is defined by itself, or is nested too deeply");
    }
    const std::string_view start = rest_;
    Value value = either(false);
    const bool has_condition = take("if");
    const bool chosen = !has_condition || number_of(either(live)) != 0;
    if (has_condition) {
      expect("else");
      value = conditional(live && !chosen);
    }
    if (live && chosen) {
      const std::string_view end = std::exchange(rest_, start);
      value = either(true);
      rest_ = end;
    }
    --depth_;
    return value;
  }

  Value either(bool live) {
    Value value = both(live);
    while (take("or")) {
      const bool settled = number_of(value) != 0;
      Value other = both(live && !settled);
      if (!settled) value = std::move(other);
    }
    return value;
  }

  Value both(bool live) {
    Value value = negation(live);
    while (take("and")) {
      const bool settled = number_of(value) == 0;
      Value other = negation(live && !settled);
      if (!settled) value = std::move(other);
    }
    return value;
  }

  Value negation(bool live) {
    int count = 0;
    while (take("not")) ++count;
    const Value value = comparison(live);
    return count == 0 ? value : Value(Index{(number_of(value) == 0) == (count % 2 == 1)});
  }

  Value comparison(bool live) {
    Value left = sum(live);
    if (take("==")) return Index{equal_values(left, sum(live))};
    if (take("!=")) return Index{!equal_values(left, sum(live))};
    if (take("<=")) return Index{number_of(left) <= number_of(sum(live))};
    if (take(">=")) return Index{number_of(left) >= number_of(sum(live))};
    if (take("<")) return Index{number_of(left) < number_of(sum(live))};
    if (take(">")) return Index{number_of(left) > number_of(sum(live))};
    if (!take("in")) return left;
    const Value list = sum(live);
    if (!live) return Index{0};
    if (!std::holds_alternative<const Node*>(list)) where_.fail("`in` needs a list");
    return Index{std::ranges::any_of(std::get<const Node*>(list)->items(),
                                     [&](const Node& item) { return equal_values(left, &item); })};
  }

  Value sum(bool live) {
    Value value = product(live);
    for (Index sign = 0; (sign = take("+") ? 1 : -Index{take("-")}) != 0;) {
      value = number_of(value) + sign * number_of(product(live));
      require_bounded(static_cast<double>(number_of(value)));
    }
    return value;
  }

  Value product(bool live) {
    Value value = indexed(live);
    while (true) {
      const bool times = take("*");
      const bool over = !times && take("/");
      if (!times && !over && !take("%")) return value;
      const Index a = number_of(value);
      const Index b = number_of(indexed(live));
      if (!live) continue;
      if (times) require_bounded(static_cast<double>(a) * static_cast<double>(b));
      if (!times && b == 0) scope_.config_->fail(fmt::format("`{}` divides by 0", text_));
      value = times ? a * b : (over ? a / b : a % b);
    }
  }

  void require_bounded(double result) const {
    if (std::abs(result) > max_result) {
      scope_.config_->fail(fmt::format("`{}` is over the limit of {}", text_, max_result));
    }
  }

  Value indexed(bool live) {
    Value value = atom(live);
    if (!take("[")) return value;
    const Index at = number_of(conditional(live));
    expect("]");
    if (!live) return Index{0};
    if (at < 0 || at >= length_of(value)) {
      const auto* node = std::get_if<const Node*>(&value);
      (node != nullptr ? *node : &where_)
          ->fail(fmt::format("this has {} entries, but entry {} is needed, counting from 0",
                             length_of(value), at));
    }
    const Node* list = list_of(value);
    return list != nullptr ? Value(&list->children[at]) : Value(text_of(value).substr(at, 1));
  }

  Value atom(bool live) {
    if (take("(")) return closed(conditional(live));
    if (take("len(")) return length_of(closed(conditional(live)));
    if (take("given(")) return closed(Index{scope_.given(word()) != nullptr});
    if (take("'")) {
      const std::size_t end = rest_.find('\'');
      if (end == std::string_view::npos) unreadable();
      std::string text(rest_.substr(0, end));
      rest_.remove_prefix(end + 1);
      return text;
    }
    const std::string name = word();
    if (!live) return Index{0};
    if (name == "true" || name == "false") return Index{name == "true"};
    if (std::isdigit(static_cast<unsigned char>(name[0])) == 0) {
      return scope_.look_up(name, where_, depth_);
    }
    const Index number = where_.blame([&] { return parse_integer(name); });
    require_bounded(static_cast<double>(number));
    return number;
  }

  Value closed(Value value) {
    expect(")");
    return value;
  }

  const Scope& scope_;
  const Node& where_;
  std::string_view text_;
  std::string_view rest_;
  int depth_;
};

Scope Scope::with(const std::string& name, Value value) const {
  Scope inner(*family_, *config_);
  inner.bound_ = bound_;
  inner.bound_[name] = std::move(value);
  return inner;
}

Index Scope::number(const Node& expression) const { return number_of(evaluate(expression)); }

Value Scope::evaluate(const Node& expression, int depth) const {
  if (expression.kind == Node::Kind::list) return &expression;
  return Parser(*this, expression, expression.text(), depth).whole();
}

std::string Scope::fill(const Node& text) const {
  std::string filled;
  std::string_view rest = text.text();
  for (std::size_t open = 0; (open = rest.find('{')) != std::string_view::npos;) {
    const std::size_t close = rest.find('}', open);
    if (close == std::string_view::npos) text.fail("a { is not closed");
    const std::string_view inner = rest.substr(open + 1, close - open - 1);
    const bool later = inner == "expert" || inner == "local_expert" || inner == "local_layer";
    filled += rest.substr(0, later ? close + 1 : open);
    if (!later) filled += text_of(Parser(*this, text, inner, 0).whole());
    rest.remove_prefix(close + 1);
  }
  return filled += rest;
}

const Node* Scope::given(std::string_view key) const {
  const Node* node = config_;
  for (const std::string& part : split(key, '.')) {
    node = node->find(part);
    if (node == nullptr || node->kind == Node::Kind::null) return nullptr;
  }
  return node;
}

Value Scope::look_up(const std::string& name, const Node& where, int depth) const {
  if (const auto found = bound_.find(name); found != bound_.end()) return found->second;
  if (const auto found = known_.find(name); found != known_.end()) return found->second;
  if (const Node* value = family_->entry("values", name)) {
    return known_[name] = evaluate(*value, depth);
  }
  const Node* fallback = family_->entry("keys", name);
  if (fallback == nullptr) {
    where.fail(fmt::format("'{}' is not defined; add it to `keys` or `values`", name));
  }
  if (const Node* node = given(name)) return known_[name] = node;
  if (fallback->kind == Node::Kind::null) {
    config_->fail(fmt::format("the key '{}' is missing; add it", name));
  }
  return known_[name] = evaluate(*fallback, depth);
}

}  // namespace restitch::family
