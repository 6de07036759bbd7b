#include "restitch/document/node.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"

namespace restitch {
namespace {

std::string fold_word(std::string_view word) {
  std::string folded = to_lower(trim(word));
  std::erase_if(folded, [](char c) { return c == '_' || c == '-'; });
  return folded;
}

std::string describe_kind(const Node& node) {
  switch (node.kind) {
    case Node::Kind::scalar:
      return fmt::format("'{}'", node.scalar);
    case Node::Kind::list:
      return "a list";
    case Node::Kind::map:
      return "a map";
    default:
      return "nothing";
  }
}

std::string child_path(const Node& parent, std::string_view name) {
  return parent.path.empty() ? std::string(name) : fmt::format("{}.{}", parent.path, name);
}

void assign_paths(Node& node, std::string path) {
  node.path = std::move(path);
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    Node& child = node.children[i];
    assign_paths(child,
                 child_path(node, node.kind == Node::Kind::list ? std::to_string(i) : child.key));
  }
}

Node& list_item(Node& list, std::string_view name) {
  for (std::size_t i = 0; i < list.children.size(); ++i) {
    Node& item = list.children[i];
    const Node* label = item.kind == Node::Kind::map ? item.find("name") : nullptr;
    if (std::to_string(i) == name || (label != nullptr && label->scalar == name)) return item;
  }
  list.fail(fmt::format("the list has no item '{}'; name one, or count its {} items from 0", name,
                        list.children.size()));
}

template <class Parse>
auto parse_scalar(const Node& node, Parse parse) {
  const std::string& text = node.text();
  return node.blame([&] { return parse(text); });
}

}  // namespace

void Node::fail(std::string_view message) const {
  std::string where = file ? *file : "";
  if (file && line > 0) where += fmt::format(":{}", line);
  if (!where.empty()) where += ": ";
  throw InputError(fmt::format("{}{}{}{}", where, path, path.empty() ? "" : ": ", message));
}

void Node::allow_keys(const std::vector<std::string>& known) const {
  if (kind != Kind::map && kind != Kind::null)
    fail(fmt::format("expected keys and values, not {}; {}", describe_kind(*this),
                     suggest("", known)));
  for (const Node& child : children) {
    if (std::ranges::find(known, child.key) != known.end()) continue;
    if (child.key.find(':') != std::string::npos) child.fail("put a space after the colon");
    // In a flow map, YAML reads "a: 1,5 GB" as the two keys "a" and "5 GB".
    const bool after_comma = child.kind == Kind::null && !child.key.empty() &&
                             child.key[0] >= '0' && child.key[0] <= '9';
    child.fail(after_comma
                   ? fmt::format("a comma split the value before '{}'; write a decimal point, or "
                                 "put a list in [ ]",
                                 child.key)
                   : fmt::format("unknown key '{}'; {}", child.key, suggest(child.key, known)));
  }
}

const Node* Node::find(std::string_view name) const {
  if (kind != Kind::map && kind != Kind::null)
    fail(fmt::format("expected keys and values, not {}", describe_kind(*this)));
  const auto found = std::ranges::find(children, name, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

const Node& Node::at(std::string_view name) const {
  const Node* child = find(name);
  if (child == nullptr) fail(fmt::format("the key '{}' is missing; add it", name));
  return *child;
}

std::span<const Node> Node::items() const {
  if (kind != Kind::list) fail(fmt::format("expected a list in [ ], not {}", describe_kind(*this)));
  return children;
}

const std::string& Node::text() const {
  if (kind == Kind::null) fail("the value is missing; give one, or remove the key");
  if (kind != Kind::scalar)
    fail(fmt::format("expected a single value, not {}", describe_kind(*this)));
  return scalar;
}

int Node::choice(const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, fold_word(text()), fold_word);
  if (found == choices.end())
    fail(fmt::format("unknown value '{}'; {}", scalar, suggest(scalar, choices)));
  return static_cast<int>(found - choices.begin());
}

bool Node::boolean() const {
  const std::string word = fold_word(text());
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  fail(fmt::format("expected true or false, not '{}'", scalar));
}

std::int64_t Node::integer(std::int64_t min, std::int64_t max) const {
  const std::int64_t value = parse_scalar(*this, parse_integer);
  if (value < min) fail(fmt::format("{} is too small; it must be at least {}", value, min));
  if (value > max) fail(fmt::format("{} is too large; the limit is {}", value, max));
  return value;
}

double Node::number() const { return parse_scalar(*this, parse_number); }

std::int64_t Node::bytes() const {
  const std::int64_t value = parse_scalar(*this, parse_bytes);
  if (value < 0) fail(fmt::format("'{}' is negative; a size must be 0 or more", scalar));
  return value;
}

double Node::rate() const {
  const double value = parse_scalar(*this, parse_rate);
  if (value <= 0) fail(fmt::format("'{}' is zero or negative; a rate must be positive", scalar));
  if (value < 1 || value > 1e18)
    fail(fmt::format("'{}' is out of range; give a rate from 1 B/s to 1000 PB/s", scalar));
  return value;
}

double Node::seconds() const {
  const double value = parse_scalar(*this, parse_seconds);
  if (value < 0 || value > 3600)
    fail(fmt::format("'{}' is out of range; give a time from 0 s to 3600 s", scalar));
  return value;
}

void Node::set(std::string_view dotted_key, Node value) {
  const auto dot = dotted_key.find('.');
  const std::string_view part = dotted_key.substr(0, dot);
  const std::string name = kind == Kind::list ? std::string(part) : to_lower(part);
  if (name.empty()) fail("a part of the dotted key is empty");
  if (kind == Kind::scalar)
    fail(fmt::format("cannot set '{}' inside the single value '{}'", dotted_key, scalar));
  if (kind == Kind::null) kind = Kind::map;
  Node* child = nullptr;
  if (kind == Kind::list) {
    child = &list_item(*this, name);
  } else if (const auto found = std::ranges::find(children, name, &Node::key);
             found != children.end()) {
    child = &*found;
  } else {
    child = &children.emplace_back(
        Node{.key = name, .path = child_path(*this, name), .file = value.file, .line = value.line});
  }
  if (dot != std::string_view::npos)
    return child->set(dotted_key.substr(dot + 1), std::move(value));
  value.key = child->key;
  assign_paths(value, child->path);
  *child = std::move(value);
}

void Node::erase(std::string_view name) {
  std::erase_if(children, [&](const Node& child) { return child.key == name; });
}

Node scalar_node(std::string text) {
  return {.kind = Node::Kind::scalar, .scalar = std::move(text)};
}

}  // namespace restitch
