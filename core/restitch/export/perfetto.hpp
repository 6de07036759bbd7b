#pragma once

#include "restitch/saved/saved.hpp"

namespace restitch {

/// The `traceEvents` that make a trace file open in Perfetto: the critical path, and a track for
/// each lane of a rank and each link in use. The plan must be verified. Both arguments must outlive
/// the result.
ExtraMembers perfetto_events(const Plan& plan, const Trace& trace);

}  // namespace restitch
