#pragma once

#include <string>
#include <vector>

#include "hw/kernel/stamp.hpp"
#include "hw/program/tasks.hpp"
#include "restitch/program/buffers.hpp"

// What each buffer holds before and after a run. It follows from the layouts alone: nothing here
// reads the demand or the schedule.
namespace restitch::hw {

struct Stamps {
  struct Owner {
    const program::Storage* storage = nullptr;
    Rank rank = 0;
    int buffer = 0;
  };

  std::vector<Stamp> tasks;
  std::vector<Owner> owners;  // of each task

  [[nodiscard]] Index bytes() const;
};

/// The stamps of all buffers with this role. Those of outputs include their padding. The copies of
/// one buffer must lie evenly apart.
Stamps make_stamps(const Workload& workload, const program::Storages& storages,
                   const program::BufferTable& buffers, const Memory& memory,
                   const std::vector<Rank>& ranks, program::Buffer::Role role);

/// The relative error that NCCL may make: for a mean it rounds each term divided, not the sum.
float library_tolerance(const Collective& collective);

/// The elements that lack their stamp.
struct Mismatches {
  Index count = 0;
  // The first of them.
  std::size_t task = 0;
  std::uint32_t item = 0;
};

/// "tensor w, rank 3, index [4, 17]: expected 12, found nan (never written)"
std::string describe(const Workload& workload, const Stamps& stamps, const Mismatches& first,
                     Bits found);

}  // namespace restitch::hw
