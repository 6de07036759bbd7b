#pragma once

#include <string>
#include <vector>

#include "hw/kernel/stamp.hpp"
#include "hw/program/arena.hpp"

// What each buffer holds before and after a run. It follows from the layouts alone: nothing here
// reads the demand or the schedule.
namespace restitch::hw {

struct Stamps {
  struct Owner {
    const Storage* storage = nullptr;
    Rank rank = 0;
  };

  std::vector<Stamp> tasks;
  std::vector<Owner> owners;  // of each task

  [[nodiscard]] Index bytes() const;
};

/// The stamps of all buffers with this role. Those of outputs include their padding.
Stamps make_stamps(const Workload& workload, const Storages& storages, const Arena& arena,
                   const std::vector<Rank>& ranks, Storage::Role role);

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
