#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "restitch/tensor/layout.hpp"

namespace restitch {

/// Numbers layouts so that two share a number if they differ only in where the tiles lie in their
/// buffers, as the experts of one stack do. Such layouts have the same cells, held by the same
/// ranks.
class LayoutClasses {
 public:
  /// What may differ within a class: any address, or only where each shard begins. With the latter,
  /// the same elements are contiguous in all layouts of a class.
  enum class Leeway : std::uint8_t { addresses, shard_offsets };

  explicit LayoutClasses(Leeway leeway = Leeway::addresses) : leeway_(leeway) {}

  int of(const Layout& layout);

 private:
  Leeway leeway_;
  std::map<const Layout*, int> by_object_;
  std::map<std::vector<Index>, int> by_content_;
};

}  // namespace restitch
