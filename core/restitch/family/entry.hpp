#pragma once

#include <string>
#include <vector>

#include "restitch/family/model.hpp"
#include "restitch/family/scope.hpp"

namespace restitch::family {

/// An item of a block, as one framework sees it: the item's own keys, overridden by those under
/// the framework's name, and these by the framework's rules that match.
class Entry {
 public:
  /// Throws InputError for a key that this sort of item does not have.
  Entry(const Node& item, const std::vector<std::string>& views);

  /// With the rules that match a tensor's name.
  [[nodiscard]] Entry ruled(const Node* rules, const std::string& name) const;
  [[nodiscard]] const Node& item() const { return *layers_.front(); }
  /// "block", "tensor", "linear", "norm" or "that".
  [[nodiscard]] const std::string& sort() const { return sort_; }
  /// Null where no layer has the key.
  [[nodiscard]] const Node* find(std::string_view key) const;
  /// The framework's name for it. Null where that is the checkpoint's.
  [[nodiscard]] const Node* parameter() const { return name_ != nullptr ? name_ : find("name"); }

 private:
  std::string sort_;
  std::vector<const Node*> layers_;
  const Node* name_ = nullptr;
};

/// What a block passes on to the items in it.
struct Place {
  std::string name;
  std::string parameter;
  std::optional<int> layer;
  bool on_every_stage = false;
  Role role = Role::other;
  std::optional<bool> quantize;
  bool uncut = false;
  bool transposed = false;
  Index experts = 0;

  /// With the entry's own values of these keys.
  [[nodiscard]] Place under(const Entry& entry, const Scope& scope) const;
};

/// The form of a tensor, or with `bias` that of its module's bias. `place` has the tensor's name.
Form read_form(const Entry& entry, const Scope& scope, const Place& place, bool bias);

}  // namespace restitch::family
