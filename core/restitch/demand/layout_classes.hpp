#pragma once

#include <map>
#include <vector>

#include "restitch/tensor/layout.hpp"

namespace restitch {

/// Numbers layouts so that two share a number if they differ only in where the tiles lie in their
/// buffers, as the experts of one stack do. Such layouts have the same cells, held by the same
/// ranks.
class LayoutClasses {
 public:
  int of(const Layout& layout);

 private:
  std::map<const Layout*, int> by_object_;
  std::map<std::vector<Index>, int> by_content_;
};

}  // namespace restitch
