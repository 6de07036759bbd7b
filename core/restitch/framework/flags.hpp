#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "restitch/document/node.hpp"

namespace restitch::framework {

/// The flags of a pasted command line, and its NAME=value words. A flag's name has dashes, where
/// it may have been written with underscores. The last of equal names wins.
class Flags {
 public:
  /// `args` is one text as a shell would split it, or a list of such. Throws InputError.
  explicit Flags(const Node& args);

  struct Flag {
    std::string name;
    std::string value;  // empty where no value follows
  };

  /// The last that has one of these names, which are then no longer among `rest`.
  std::optional<Flag> take(std::initializer_list<std::string_view> names);
  [[nodiscard]] const std::vector<Flag>& rest() const { return flags_; }
  /// Shell arrays such as ${MODEL_ARGS[@]}, whose flags cannot be seen.
  [[nodiscard]] const std::vector<std::string>& arrays() const { return arrays_; }

 private:
  std::vector<Flag> flags_;
  std::vector<std::string> arrays_;
};

}  // namespace restitch::framework
