#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace restitch::cli {

/// Whether the text is a scenario, plan or trace, and so no log or topology.
bool is_job_text(const std::string& text);

struct JobText {
  std::string file;
  std::string text;
};

/// Fits a stack to scenarios with `measured`, or to measured traces, and writes it to `output`.
/// `costs` names those to fit, as in "gather+load,copy", or is empty.
void calibrate_stack(const std::vector<JobText>& jobs, const std::string& costs,
                     const std::string& output, const Invocation& invocation);

}  // namespace restitch::cli
