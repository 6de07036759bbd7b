#pragma once

#include <atomic>
#include <span>

#include "restitch/schedule/plan.hpp"
#include "restitch/trace/trace.hpp"
#include "sim/network.hpp"

namespace restitch::sim {

/// Runs a verified schedule's steps in their order on a network, and fills in a span for each
/// operation. `started` counts operations, for a progress display.
void replay(const Job& job, const Schedule& schedule, Network& network, std::span<Span> spans,
            std::atomic<int>& started);

}  // namespace restitch::sim
