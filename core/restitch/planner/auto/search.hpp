#pragma once

#include "restitch/planner/strategy.hpp"

namespace restitch {

/// The leanest plan within 1% of the fastest, by `timer`, among the general planner's candidates
/// and the fixed strategies. It fits the GPUs if any of them does. Throws InputError where
/// `options.extra_memory` is too small for all.
Schedule plan_auto(const Job& job, const Timer& timer);

/// `plan_auto` for the waves of `whole`, one after another. It searches only
/// for a job whose size differs from that of the last search, and otherwise keeps that tuning.
std::function<Schedule(const Job&)> auto_for_waves(const Job& whole, const Timer& timer);

/// The strategy's schedule. Throws NotApplicable if that breaks the memory cap or uses a dead link.
Schedule plan_within_limits(const Job& job, const Strategy& strategy, Index max_operations);

}  // namespace restitch
