#pragma once

#include <string>
#include <vector>

namespace restitch {

inline constexpr int no_operation = -1;

/// When one operation ran, in seconds from the start. It starts when all its ends have reached it.
struct Span {
  double start = 0;
  double end = 0;
  int cause = no_operation;  // the operation whose end let this one start

  bool operator==(const Span&) const = default;
};

struct Trace {
  std::string origin;  // "simulated", or "measured on ..."
  double seconds = 0;
  std::vector<Span> spans;  // by operation id

  bool operator==(const Trace&) const = default;
};

/// The chain of causes that ends last, first operation first.
std::vector<int> critical_path(const Trace& trace);

}  // namespace restitch
