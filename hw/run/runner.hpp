#pragma once

#include <memory>
#include <vector>

#include "hw/program/tasks.hpp"
#include "restitch/base/error.hpp"

namespace restitch::hw {

/// A program, and the caller's memory for it, which must stay where it is while a runner has it.
struct Part {
  std::shared_ptr<const program::Program> program;
  Memory memory;
};

/// When a step ran, in seconds from the start of its run.
struct Interval {
  double start = 0;
  double end = 0;
};

/// A run passed its time limit.
struct Stalled : BackendError {
  Stalled(int in_part, int in_step, int on_operation)
      : BackendError("a run timed out"), part(in_part), step(in_step), operation(on_operation) {}

  int part;
  int step;
  int operation;  // that the step waits for; -1 where the back end cannot tell
};

/// The parts of one process: prepared once, run many times. After an error it can only be
/// destroyed.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Runs the programs `times` times, back to back, and returns the seconds that this process took.
  /// Every process must call it. Throws Stalled.
  virtual double run(int times) = 0;
  /// Runs once, and also notes when each step of each part ran, in that order.
  virtual double run_traced(std::vector<Interval>& steps) = 0;
};

}  // namespace restitch::hw
