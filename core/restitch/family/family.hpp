#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/document/node.hpp"

// A model family is a data file: docs/families.md describes it.
namespace restitch::family {

/// A family file, with all that it takes from the files that it extends.
struct Family {
  std::string name;
  Node document;

  /// An entry of `keys`, `values`, `blocks` or `frameworks`. Null where there is none.
  [[nodiscard]] const Node* entry(std::string_view section, std::string_view key) const;
  /// The items of a list such as `checks`, or the entries of a map such as `keys`.
  [[nodiscard]] std::span<const Node> all(std::string_view section) const;
  /// Whether a list such as `model_types` has this word, in any letter case.
  [[nodiscard]] bool lists(std::string_view section, std::string_view word) const;
};

/// Throws InputError.
Family read_family(const Node& file);
/// The built-in family that a config names by `model_type` or `architectures`. Throws InputError.
const Family& builtin_family(const Node& config);
/// Every built-in file, also those that only hold blocks for others.
std::vector<const Family*> builtin_families();

struct DataFile {
  std::string_view name;
  std::string_view text;
};

/// The files of family/data, and sizes.yaml beside it.
std::span<const DataFile> family_files();
std::span<const DataFile> size_files();

}  // namespace restitch::family
