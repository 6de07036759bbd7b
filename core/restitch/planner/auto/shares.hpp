#pragma once

#include "restitch/planner/auto/routes.hpp"
#include "restitch/planner/auto/ways.hpp"

namespace restitch {

/// Moves the cuts between the chunks of each stream, so that the routes over dear links carry less,
/// and updates the busiest time. Where that gains under 1%, the chunks stay equal. Chunks with the
/// same route are merged, so `routes` no longer matches `chunks`.
void level_shares(const Job& job, const Ways& ways, const Chunks& chunks, Routes& routes);

}  // namespace restitch
