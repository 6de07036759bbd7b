#pragma once

#include <functional>

#include "restitch/schedule/plan.hpp"

namespace restitch {

/// Plans each wave of a job as a job of its own, in what the staging copies leave of the cap, and
/// joins the schedules. Between two waves a rank ends all of its work and quantises. Waves that
/// hold alike tensors are planned once.
Schedule plan_in_waves(const Job& job, const std::function<Schedule(const Job&)>& plan_wave);

}  // namespace restitch
