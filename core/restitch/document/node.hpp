#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/base/error.hpp"

namespace restitch {

/// A YAML or JSON value that knows where it was written. Every accessor checks, and throws an
/// InputError of the form "file:line: dotted.key: cause and cure".
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string scalar;
  std::vector<Node> children;  // of a list or a map
  std::string key;             // in the parent map
  std::string path;            // from the root: "redistribute.tensors.0.shape"
  std::shared_ptr<const std::string> file;
  int line = 0;  // from 1; 0 where there is none

  [[noreturn]] void fail(std::string_view message) const;

  /// Calls `action`, and adds this node's position to an InputError from it.
  template <class Action>
  auto blame(Action&& action) const {
    try {
      return std::forward<Action>(action)();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  /// Requires a map with no other keys than these.
  void allow_keys(const std::vector<std::string>& known) const;
  /// Null where the key is absent.
  [[nodiscard]] const Node* find(std::string_view name) const;
  [[nodiscard]] const Node& at(std::string_view name) const;
  [[nodiscard]] std::span<const Node> items() const;

  [[nodiscard]] const std::string& text() const;
  /// The index of this word among `choices`, in any letter case and with - and _ alike.
  [[nodiscard]] int choice(const std::vector<std::string>& choices) const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::int64_t integer(
      std::int64_t min, std::int64_t max = std::numeric_limits<std::int64_t>::max()) const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::int64_t bytes() const;
  [[nodiscard]] double rate() const;
  [[nodiscard]] double seconds() const;

  /// Sets "a.b.0.c", creating maps on the way. A list item goes by its index or by its `name`.
  void set(std::string_view dotted_key, Node value);
  void erase(std::string_view name);
};

Node scalar_node(std::string text);

/// Parses YAML or JSON. `origin` stands in messages where a file's name would.
Node parse_document(std::string_view text, std::string_view origin);
Node load_document(const std::filesystem::path& path);

/// Applies "dotted.key=value", the value being YAML.
void apply_setting(Node& document, std::string_view setting);

/// Text that `parse_document` reads back to the same values. The JSON is one line.
std::string to_json_text(const Node& node);
std::string to_yaml_text(const Node& node);

}  // namespace restitch
