#pragma once

#include <map>
#include <string>
#include <variant>

#include "restitch/family/family.hpp"
#include "restitch/tensor/geometry.hpp"

namespace restitch::family {

/// A number, a text, or a value of a document that is read as whichever its use asks for.
using Value = std::variant<Index, std::string, const Node*>;

/// Evaluates the expressions of a family file for one config. A name is, in this order, a bound
/// variable, one of the family's `values`, or one of its `keys`. Only what is used is evaluated,
/// so a config needs only the keys that its own layers read. Everything throws InputError.
class Scope {
 public:
  Scope(const Family& family, const Node& config) : family_(&family), config_(&config) {}

  [[nodiscard]] Scope with(const std::string& name, Value value) const;

  [[nodiscard]] Value evaluate(const Node& expression) const { return evaluate(expression, 0); }
  [[nodiscard]] Index number(const Node& expression) const;
  [[nodiscard]] bool holds(const Node& expression) const { return number(expression) != 0; }
  /// Replaces each {expression}. {expert}, {local_expert} and {local_layer} are left for later.
  [[nodiscard]] std::string fill(const Node& text) const;
  /// The config's value for a dotted key. Null where it is absent or null.
  [[nodiscard]] const Node* given(std::string_view key) const;

 private:
  class Parser;

  [[nodiscard]] Value evaluate(const Node& expression, int depth) const;
  [[nodiscard]] Value look_up(const std::string& name, const Node& where, int depth) const;

  const Family* family_;
  const Node* config_;
  std::map<std::string, Value> bound_;
  mutable std::map<std::string, Value> known_;
};

}  // namespace restitch::family
