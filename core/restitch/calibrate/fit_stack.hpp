#pragma once

#include <optional>
#include <string>
#include <vector>

#include "restitch/pause/paths.hpp"

namespace restitch {

struct MeasuredPause {
  std::string origin;
  WorkPaths paths;
  double seconds = 0;
};

/// The unknowns of a fit. The costs of one list move by one factor.
using FreeCosts = std::vector<std::vector<Work>>;

struct StackFit {
  struct Prediction {
    double before = 0;
    double after = 0;
    std::optional<double> left_out;  // by a fit to the other pauses, if there are any
  };

  Stack stack;
  std::vector<Prediction> predictions;  // by pause
  std::vector<std::string> notes;
};

/// Moves the `free` costs of `start` to explain the pauses: all by one factor, and apart only as
/// far as the pauses ask for. With no `free` costs it takes all of the host's. Throws InputError.
StackFit fit_stack(const Stack& start, const std::vector<MeasuredPause>& pauses,
                   FreeCosts free = {});

}  // namespace restitch
