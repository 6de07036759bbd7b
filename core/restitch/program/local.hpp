#pragma once

#include "restitch/program/buffers.hpp"

namespace restitch::program {

/// Turns the places and positions of operations into views of one program's buffers.
struct Resolver {
  const Job& job;
  const Storages& storages;
  const BufferTable& buffers;

  /// All of a range, at a place that has it as one run of memory.
  [[nodiscard]] View run_of(const Place& place, Range range) const;
  /// Adds the work of an operation of the pack or local lane.
  void compile(const Operation& operation, Kernel& kernel) const;
};

}  // namespace restitch::program
