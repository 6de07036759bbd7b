#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace restitch {

/// How long generation stops when an RL stack makes a sync: the transfer, and the host's work.
struct Pause {
  std::string stack;
  bool fitted = false;  // to measured pauses; otherwise the stack's costs are assumed
  std::string basis;    // what the costs rest on, in a few words
  double low_s = 0;
  double likely_s = 0;
  double high_s = 0;
  std::vector<std::pair<std::string, double>> terms;  // seconds by name; they sum to likely_s
  std::optional<double> measured_s;                   // the scenario's `measured`
  std::vector<std::string> notes;
};

}  // namespace restitch
