#pragma once

#include <vector>

#include "hw/run/backend.hpp"

// Checks before anything is allocated. Every process must call them, and all throw BackendError if
// one does.
namespace restitch::hw {

/// `bytes` is by device.
void require_memory(const std::vector<Seat>& seats, const std::vector<Index>& bytes,
                    const Backend& backend, World& world);

/// Processes that made different plans would deadlock, or mix up their messages.
void require_same_programs(const Programs& programs, World& world);

}  // namespace restitch::hw
