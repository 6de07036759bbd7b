#pragma once

#include <string>

#include "restitch/base/progress.hpp"

namespace restitch {

/// One step of a longer task. While it lives, the calling thread's progress is reported under its
/// name, and at its fraction of that task.
class ProgressStep {
 public:
  ProgressStep(const std::string& name, double fraction);
  ~ProgressStep();
  ProgressStep(const ProgressStep&) = delete;
  ProgressStep& operator=(const ProgressStep&) = delete;

 private:
  ProgressSink outer_;
};

}  // namespace restitch
