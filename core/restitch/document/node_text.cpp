// Nodes from and to YAML and JSON text.

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "restitch/base/files.hpp"
#include "restitch/base/limits.hpp"
#include "restitch/base/pasted.hpp"
#include "restitch/base/text.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/document/node.hpp"

namespace restitch {
namespace {

/// yaml-cpp gives the escapes `\N` and `\_` as single bytes of Latin-1.
std::string stray_bytes_to_utf8(std::string_view text) {
  std::string mended;
  while (!text.empty()) {
    char32_t code = 0;
    const std::size_t length = read_utf8(text, code);
    append_utf8(mended, length > 0 ? code : static_cast<unsigned char>(text[0]));
    text.remove_prefix(length > 0 ? length : 1);
  }
  return mended;
}

/// Builds Nodes from parser events, which lets it refuse a deep or exploding document as it
/// arrives.
class NodeAssembler : public YAML::EventHandler {
 public:
  explicit NodeAssembler(std::string_view origin)
      : file_(std::make_shared<const std::string>(origin)) {
    root.file = file_;
  }

  Node root;

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    complete(begin(mark, Node::Kind::null), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = begin(mark, Node::Kind::scalar);
    const bool plain = tag == "?";
    node.scalar = plain ? without_curly_quotes(value) : stray_bytes_to_utf8(value);
    if (plain && !open_.empty() && open_.back().node.kind == Node::Kind::list) {
      Open& list = open_.back();
      list.node.blame([&] { list.commas.add(value, mark.line, mark.column); });
    }
    complete(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Node node = begin(mark, Node::Kind::null);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) node.fail("this alias refers to itself");
    copy_content(found->second, node, open_.size());
    complete(std::move(node), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({begin(mark, Node::Kind::list), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({begin(mark, Node::Kind::map), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;  // of a map, while its value is awaited
    std::set<std::string> keys;
    CommaWatch commas;  // of a list
  };

  void count(const Node& node, std::size_t depth) {
    if (depth > limits::nesting)
      node.fail(fmt::format("nesting is beyond the limit of {} levels", limits::nesting));
    if (++nodes_ > limits::document_nodes || text_bytes_ > 4 * limits::text_file_bytes) {
      node.fail(fmt::format(
          "with aliases expanded, the document is beyond the limit of {} values or {} MiB",
          limits::document_nodes, 4 * limits::text_file_bytes >> 20));
    }
  }

  void name_child(const Node& parent, Node& child) {
    const std::string name =
        parent.kind == Node::Kind::list ? std::to_string(parent.children.size()) : child.key;
    child.path = parent.path.empty() ? name : parent.path + "." + name;
    text_bytes_ += std::ssize(child.path);
  }

  Node begin(const YAML::Mark& mark, Node::Kind kind) {
    Node node{.kind = kind, .file = file_, .line = mark.line + 1};
    if (!open_.empty()) {
      const Open& parent = open_.back();
      if (parent.key) {
        node.key = parent.key->key;
        node.line = parent.key->line;
      }
      name_child(parent.node, node);
    }
    count(node, open_.size());
    return node;
  }

  void copy_content(const Node& from, Node& to, std::size_t depth) {
    to.kind = from.kind;
    to.scalar = from.scalar;
    text_bytes_ += std::ssize(from.scalar);
    for (const Node& original : from.children) {
      Node child{.key = original.key, .file = file_, .line = original.line};
      name_child(to, child);
      count(child, depth + 1);
      copy_content(original, child, depth + 1);
      to.children.push_back(std::move(child));
    }
  }

  /// YAML's `<<: *alias`: the map's own keys win.
  void apply_merge_key(Open& map) {
    const auto found = std::ranges::find(map.node.children, "<<", &Node::key);
    if (found == map.node.children.end()) return;
    const Node merged = std::move(*found);
    map.node.children.erase(found);
    for (const Node& other :
         merged.kind == Node::Kind::list ? merged.items() : std::span(&merged, 1)) {
      if (other.kind != Node::Kind::map) other.fail("only keys and values can be merged");
      for (const Node& original : other.children) {
        if (!map.keys.insert(original.key).second) continue;
        Node child{.key = original.key, .file = file_, .line = original.line};
        name_child(map.node, child);
        copy_content(original, child, open_.size() + 1);
        map.node.children.push_back(std::move(child));
      }
    }
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    apply_merge_key(closed);
    complete(std::move(closed.node), closed.anchor);
  }

  /// YAML reads `{mesh: (2, 4)}` as "mesh: (2" and then a key "4)" with no value.
  static bool rejoin_tuple(Open& map) {
    if (map.node.children.empty()) return false;
    std::string& value = map.node.children.back().scalar;
    if (std::ranges::count(value, '(') <= std::ranges::count(value, ')')) return false;
    value += ", " + map.key->scalar;
    map.keys.erase(map.key->key);
    map.key.reset();
    return true;
  }

  void complete(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      root = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.key && node.kind == Node::Kind::null && rejoin_tuple(parent)) return;
    if (parent.node.kind == Node::Kind::list || parent.key) {
      parent.node.children.push_back(std::move(node));
      parent.key.reset();
      return;
    }
    // A dotted key may hold a tensor's name, whose case counts.
    node.key = trim(node.scalar);
    if (node.key.find_first_of(". ") == std::string::npos) node.key = to_lower(node.key);
    name_child(parent.node, node);
    if (node.kind != Node::Kind::scalar) node.fail("a key must be a plain word");
    if (!parent.keys.insert(node.key).second) {
      node.fail(fmt::format("duplicate key '{}', first given on line {}; keep one", node.key,
                            parent.node.at(node.key).line));
    }
    parent.key = std::move(node);
  }

  std::shared_ptr<const std::string> file_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::int64_t nodes_ = 0;
  std::int64_t text_bytes_ = 0;
};

/// Whether JSON reads the text, unquoted, as a number or a boolean.
bool is_json_literal(std::string_view text) {
  if (text == "true" || text == "false") return true;
  if (text.starts_with('-')) text.remove_prefix(1);
  const auto is_digits = [](std::string_view part) {
    return !part.empty() && part.size() < 19 &&
           part.find_first_not_of("0123456789") == std::string_view::npos;
  };
  const auto point = text.find('.');
  const std::string_view integer = text.substr(0, point);
  return is_digits(integer) && (integer == "0" || integer[0] != '0') &&
         (point == std::string_view::npos || is_digits(text.substr(point + 1)));
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return printable(quoted) + '"';
}

std::string yaml_string(std::string_view text) {
  const bool plain = !text.empty() && text == trim(text) && to_lower(text) != "null" &&
                     (text[0] != '-' || is_json_literal(text)) &&
                     std::ranges::all_of(text, [](char c) {
                       return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                              std::string_view("_-./()=+ ").find(c) != std::string_view::npos;
                     });
  return plain ? std::string(text) : json_string(text);
}

std::string flow_text(const Node& node, bool json) {
  const auto quote = json ? json_string : yaml_string;
  if (node.kind == Node::Kind::null) return "null";
  if (node.kind == Node::Kind::scalar)
    return is_json_literal(node.scalar) ? node.scalar : quote(node.scalar);
  const bool map = node.kind == Node::Kind::map;
  std::string text = map ? "{" : "[";
  for (const Node& child : node.children) {
    if (text.size() > 1) text += ", ";
    text += (map ? quote(child.key) + ": " : "") + flow_text(child, json);
  }
  return text + (map ? "}" : "]");
}

void append_block(const Node& node, std::size_t indent, std::string& text) {
  constexpr std::size_t line_width = 100;
  for (const Node& child : node.children) {
    const std::string head = std::string(indent, ' ') +
                             (node.kind == Node::Kind::map ? yaml_string(child.key) + ":" : "-");
    const std::string flow = flow_text(child, false);
    if (child.children.empty() || (indent > 0 && head.size() + flow.size() < line_width)) {
      text += fmt::format("{} {}\n", head, flow);
    } else {
      text += head + '\n';
      append_block(child, indent + 2, text);
    }
  }
}

/// Erases the empty value that came from this very `origin`, however its key was spelled.
void erase_empty_value(Node& node, const std::string* origin) {
  std::erase_if(node.children, [&](const Node& child) {
    return child.kind == Node::Kind::null && child.file.get() == origin;
  });
  for (Node& child : node.children) erase_empty_value(child, origin);
}

void forget_lines(Node& node) {
  node.line = 0;
  for (Node& child : node.children) forget_lines(child);
}

}  // namespace

Node parse_document(std::string_view text, std::string_view origin) {
  std::istringstream in(quote_torch_sizes(join_escaped_surrogates(text)));
  NodeAssembler first(origin);
  NodeAssembler second(origin);
  try {
    YAML::Parser parser(in);
    if (parser.HandleNextDocument(first) && parser.HandleNextDocument(second) &&
        second.root.kind != Node::Kind::null) {
      second.root.fail("a second document starts here; keep one to a file");
    }
  } catch (const YAML::Exception& error) {
    const bool half = error.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE);
    throw InputError(
        fmt::format("{}:{}: not valid YAML or JSON: {}; {}", origin, error.mark.line + 1, error.msg,
                    half ? "this escape is no whole character; write the character itself"
                         : syntax_advice(text)));
  }
  return std::move(first.root);
}

Node load_document(const std::filesystem::path& path) {
  return parse_document(read_text(path), path.string());
}

void apply_setting(Node& document, std::string_view setting) {
  const auto equals = setting.find('=');
  if (equals == std::string_view::npos) {
    throw InputError(fmt::format("--set {}: write it as dotted.key=value", setting));
  }
  const std::string_view key = trim(setting.substr(0, equals));
  if (std::ranges::count(key, '.') >= limits::nesting) {
    throw InputError(
        fmt::format("--set: nesting is beyond the limit of {} levels", limits::nesting));
  }
  Node value =
      parse_document(decode_text(std::string(setting.substr(equals + 1)), "--set"), "--set");
  forget_lines(value);
  const bool removes = value.kind == Node::Kind::null;
  const auto origin = std::make_shared<const std::string>("--set");
  if (removes) value.file = origin;
  document.set(key, std::move(value));
  if (removes) erase_empty_value(document, origin.get());
}

std::string to_json_text(const Node& node) { return flow_text(node, true); }

std::string to_yaml_text(const Node& node) {
  if (node.kind != Node::Kind::map || node.children.empty()) return flow_text(node, false);
  std::string text;
  append_block(node, 0, text);
  return text;
}

}  // namespace restitch
