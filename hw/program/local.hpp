#pragma once

#include "hw/program/arena.hpp"
#include "hw/program/tasks.hpp"

namespace restitch::hw {

/// Turns the places and positions of operations into addresses in one device's arena.
struct Resolver {
  const Job& job;
  const Storages& storages;
  const Arena& arena;

  /// Where a range starts, at a place where it is contiguous.
  [[nodiscard]] Address address_of(const Place& place, Range range) const;
  /// Adds the work of an operation of the pack or local lane.
  void compile(const Operation& operation, Kernel& kernel) const;
};

}  // namespace restitch::hw
