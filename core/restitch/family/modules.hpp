#pragma once

#include <memory>
#include <string>

#include "restitch/document/node.hpp"

namespace restitch::family {

/// The modules that a `quantization_config` names. A name stands for every module that has it among
/// the dotted parts of its own, and may hold shell wildcards. "re:" starts a regular expression.
class ModuleSet {
 public:
  ModuleSet();
  ModuleSet(ModuleSet&& other) noexcept;
  ModuleSet& operator=(ModuleSet&& other) noexcept;
  ModuleSet(const ModuleSet&) = delete;
  ModuleSet& operator=(const ModuleSet&) = delete;
  ~ModuleSet();

  /// Throws InputError, at `where`.
  void add(const std::string& name, const Node& where);
  [[nodiscard]] bool has(const std::string& tensor) const;
  /// Whether it may tell one routed expert from the next.
  [[nodiscard]] bool names_single_experts() const;

 private:
  struct Names;
  std::unique_ptr<Names> names_;
};

}  // namespace restitch::family
