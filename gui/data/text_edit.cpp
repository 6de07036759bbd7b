#include "gui/data/text_edit.hpp"

#include <algorithm>
#include <vector>

#include "restitch/base/text.hpp"

// Edits are proposed from a rough reading of the text, and one is taken only if the real parser
// then gives the intended document.
namespace restitch::gui {
namespace {

constexpr auto nowhere = std::string::npos;

bool is_vacant(const Node& node) {
  return node.kind != Node::Kind::scalar && node.children.empty();
}

bool same_values(const Node& a, const Node& b) {
  if (is_vacant(a) && is_vacant(b) && a.key.empty()) return true;  // an emptied document
  if (a.kind != b.kind || a.scalar != b.scalar || a.children.size() != b.children.size()) {
    return false;
  }
  for (std::size_t i = 0; i < a.children.size(); ++i) {
    const Node* twin = a.kind == Node::Kind::map ? b.find(a.children[i].key) : &b.children[i];
    if (twin == nullptr || !same_values(a.children[i], *twin)) return false;
  }
  return true;
}

std::size_t line_begin(const std::string& text, std::size_t at) {
  return at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
}

std::size_t line_end(const std::string& text, std::size_t at) {
  return std::min(text.find('\n', at), text.size());
}

/// Where `key: value` may stand.
struct KeySpan {
  std::size_t key = 0;
  std::size_t value = 0;
  std::size_t end = 0;
  bool in_braces = false;
};

/// The end of a value that begins on its key's line.
std::size_t inline_end(const std::string& text, std::size_t begin, bool in_braces) {
  int depth = 0;
  std::size_t end = begin;
  for (std::size_t at = begin; at < text.size(); ++at) {
    const char c = text[at];
    const bool closes = c == ')' || c == ']' || c == '}';
    const bool comment = c == '#' && text[at - 1] == ' ';
    if (depth == 0 && (c == '\n' || comment || (in_braces && (c == ',' || closes)))) break;
    if (c == '"' || (c == '\'' && at == begin))
      at = std::min(text.find(c, at + 1), text.size() - 1);
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (closes && depth > 0) --depth;
    if (c != ' ') end = at + 1;
  }
  return end;
}

/// The end of the lines that are nested under the key at `key`.
std::size_t nested_end(const std::string& text, std::size_t key) {
  const std::size_t indent = key - line_begin(text, key);
  std::size_t end = line_end(text, key);
  for (std::size_t at = end; at < text.size(); at = line_end(text, at + 1)) {
    const std::size_t first = text.find_first_not_of(' ', at + 1);
    if (first == nowhere) break;
    if (text[first] == '\n' || text[first] == '#') continue;
    const std::size_t depth = first - at - 1;
    if (depth < indent || (depth == indent && text[first] != '-')) break;
    end = line_end(text, first);
  }
  return end;
}

/// Readings of where a map's member stands, from the last few mentions of its key up to its line.
std::vector<KeySpan> key_spans(const std::string& text, const Node& member) {
  std::size_t at = 0;
  for (int line = 0; line < member.line && at < text.size(); ++line) at = line_end(text, at) + 1;
  std::vector<KeySpan> spans;
  while (at > 0 && spans.size() < 16 && (at = text.rfind(member.key, at - 1)) != nowhere) {
    const std::size_t quoted = at > 0 && text[at - 1] == '"' ? 1 : 0;
    const std::size_t colon = at + member.key.size() + quoted;
    if (colon >= text.size() || text[colon] != ':') continue;
    const std::size_t key = at - quoted;
    const std::size_t value = std::min(text.find_first_not_of(' ', colon + 1), text.size());
    if (value == text.size() || text[value] == '\n' || text[value] == '#') {
      spans.push_back({key, colon + 1, nested_end(text, key), false});
    } else {
      spans.push_back({key, value, inline_end(text, value, false), false});
      spans.push_back({key, value, inline_end(text, value, true), true});
    }
  }
  return spans;
}

std::string spliced(std::string text, std::size_t begin, std::size_t end, const std::string& with) {
  return text.replace(begin, end - begin, with);
}

std::vector<std::string> replacements(const std::string& text, const Node& member,
                                      const std::string& value) {
  std::vector<std::string> edits;
  for (const KeySpan& span : key_spans(text, member)) {
    const char* gap = text[span.value - 1] == ':' ? " " : "";
    edits.push_back(spliced(text, span.value, span.end, gap + value));
  }
  return edits;
}

std::vector<std::string> removals(const std::string& text, const Node& member) {
  std::vector<std::string> edits;
  for (const KeySpan& span : key_spans(text, member)) {
    if (!span.in_braces) {
      const std::size_t end = std::min(line_end(text, span.end) + 1, text.size());
      edits.push_back(spliced(text, line_begin(text, span.key), end, ""));
    } else if (span.end < text.size() && text[span.end] == ',') {
      edits.push_back(spliced(text, span.key, text.find_first_not_of(" \n", span.end + 1), ""));
    } else if (const std::size_t comma = text.rfind(',', span.key); comma != nowhere) {
      edits.push_back(spliced(text, comma, span.end, ""));
    }
  }
  return edits;
}

std::vector<std::string> insertions(const std::string& text, const Node& map,
                                    const std::string& entry) {
  std::vector<std::string> edits;
  if (map.kind == Node::Kind::map && !map.children.empty()) {
    for (const KeySpan& span : key_spans(text, map.children.back())) {
      const std::size_t at = span.in_braces ? span.end : line_end(text, span.end);
      std::string added = span.in_braces ? ", " : "\n";
      if (!span.in_braces) added.append(span.key - line_begin(text, span.key), ' ');
      edits.push_back(spliced(text, at, at, added + entry));
    }
  } else if (!map.key.empty()) {
    edits = replacements(text, map, '{' + entry + '}');
  }
  return edits;
}

std::string opening_comment(const std::string& text) {
  std::size_t end = 0;
  while (end < text.size() && text[end] == '#') end = line_end(text, end) + 1;
  return end > text.size() ? text + '\n' : text.substr(0, end);
}

std::string best_edit(const std::string& text, const std::vector<std::string>& edits,
                      const Node& wanted) {
  for (const std::string& edit : edits) {
    try {
      if (same_values(parse_document(edit, "text"), wanted)) return edit;
    } catch (const InputError&) {
      continue;  // a wrong reading of the text
    }
  }
  return opening_comment(text) + to_yaml_text(wanted);
}

/// Splits "a.b.c" into "a.b" and "c".
std::pair<std::string, std::string> split_last(const std::string& key) {
  const std::size_t dot = key.rfind('.');
  return {dot == nowhere ? "" : key.substr(0, dot), key.substr(dot + 1)};
}

}  // namespace

const Node* find_path(const Node& document, std::string_view dotted_key) {
  const Node* node = &document;
  if (dotted_key.empty()) return node;
  for (const std::string& name : split(dotted_key, '.')) {
    const Node* next = nullptr;
    for (std::size_t i = 0; i < node->children.size() && next == nullptr; ++i) {
      const Node& child = node->children[i];
      const bool listed = node->kind == Node::Kind::list;
      const Node* label = listed && child.kind == Node::Kind::map ? child.find("name") : nullptr;
      if (name == (listed ? std::to_string(i) : child.key) || (label && label->scalar == name))
        next = &child;
    }
    if (next == nullptr) return nullptr;
    node = next;
  }
  return node;
}

std::string field_text(const Node& node) {
  if (node.kind == Node::Kind::map) return to_json_text(node);
  std::string text = node.scalar;
  for (const Node& item : node.children) {
    if (!text.empty()) text += ", ";
    text += item.kind == Node::Kind::list ? '[' + field_text(item) + ']' : field_text(item);
  }
  return text;
}

std::string with_value(const std::string& text, const std::string& dotted_key,
                       const std::string& value) {
  const Node before = parse_document(text, "text");
  const Node* member = find_path(before, dotted_key);
  auto [parent, name] = split_last(dotted_key);
  Node after = before;
  std::vector<std::string> edits;
  if (value.empty()) {
    if (member == nullptr) return text;
    Node owner = *find_path(before, parent);
    if (owner.children.size() == 1 && !owner.key.empty()) return with_value(text, parent, "");
    owner.erase(name);
    if (parent.empty()) {
      after = std::move(owner);
    } else {
      after.set(parent, std::move(owner));
    }
    edits = removals(text, *member);
  } else if (member != nullptr) {
    apply_setting(after, dotted_key + '=' + value);
    if (!member->key.empty()) edits = replacements(text, *member, value);
  } else {
    apply_setting(after, dotted_key + '=' + value);
    std::string entry = name + ": " + value;
    while (find_path(before, parent) == nullptr) {
      std::tie(parent, name) = split_last(parent);
      entry = name.append(": {").append(entry).append("}");
    }
    edits = insertions(text, *find_path(before, parent), entry);
  }
  return best_edit(text, edits, after);
}

std::string with_item(const std::string& text, const std::string& dotted_key,
                      const std::string& item) {
  Node after = parse_document(text, "text");
  Node list = *find_path(after, dotted_key);
  std::vector<std::string> edits;
  for (const KeySpan& span : key_spans(text, list)) {
    if (const std::size_t dash = text.find("- ", span.value); dash < span.end) {
      const std::string indent(dash - line_begin(text, dash), ' ');
      edits.push_back(spliced(text, span.end, span.end, ('\n' + indent).append("- ").append(item)));
    }
    edits.push_back(spliced(text, span.end - 1, span.end - 1, ", " + item));
  }
  list.children.push_back(parse_document(item, "item"));
  after.set(dotted_key, std::move(list));
  return best_edit(text, edits, after);
}

}  // namespace restitch::gui
