#include "restitch/trace/trace.hpp"

#include <algorithm>

namespace restitch {

std::vector<int> critical_path(const Trace& trace) {
  std::vector<int> path;
  if (trace.spans.empty()) return path;
  auto operation =
      static_cast<int>(std::ranges::max_element(trace.spans, {}, &Span::end) - trace.spans.begin());
  // The bound on its length ends the walk even if a file's causes form a loop.
  for (; operation != no_operation && path.size() < trace.spans.size();
       operation = trace.spans[operation].cause) {
    path.push_back(operation);
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace restitch
