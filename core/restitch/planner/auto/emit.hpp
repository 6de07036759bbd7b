#pragma once

#include "restitch/planner/auto/routes.hpp"
#include "restitch/schedule/builder.hpp"

namespace restitch {

/// Adds the route's messages and sums, each hop in its round.
void emit_route(Builder& builder, const Demand& demand, ChunkRoute route,
                const std::vector<int>& rounds);

}  // namespace restitch
