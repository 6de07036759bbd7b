#pragma once

#include <cstdint>
#include <vector>

#include "restitch/document/node.hpp"

namespace restitch {

/// The cross product of a document's `sweep`, the last key varying fastest. Points are made on
/// demand. A document with no sweep is its own single point. Keys that are joined by commas vary
/// together, and each of their values is a list with an item for each.
class Sweep {
 public:
  explicit Sweep(Node document);

  [[nodiscard]] bool has_axes() const { return !axes_.empty(); }
  [[nodiscard]] std::int64_t size() const { return size_; }
  /// A map from each swept key to its value at this point.
  [[nodiscard]] Node values(std::int64_t point) const;
  /// The document of this point, for `read_scenario`.
  [[nodiscard]] Node document(std::int64_t point) const;

 private:
  Node base_;
  std::vector<Node> axes_;
  std::int64_t size_ = 1;
};

}  // namespace restitch
