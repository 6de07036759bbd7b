#pragma once

#include "restitch/planner/strategy.hpp"

namespace restitch {

/// The fastest, by `timer`, of the general planner's candidates and the fixed strategies. Throws
/// InputError where the memory cap is too small for any.
Schedule plan_auto(const Job& job, const Timer& timer);

/// `plan_auto` for jobs that follow one another and may be alike, as waves are. It searches only
/// for a job whose size differs from that of the last search, and otherwise keeps that tuning.
std::function<Schedule(const Job&)> auto_for_waves(const Timer& timer, int waves);

/// The strategy's schedule. Throws NotApplicable if that breaks the memory cap or uses a dead link.
Schedule plan_within_limits(const Job& job, const Strategy& strategy, Index max_operations);

}  // namespace restitch
