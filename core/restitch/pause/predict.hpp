#pragma once

#include <optional>
#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/pause/pause.hpp"
#include "restitch/pause/stack.hpp"

namespace restitch {

/// `transfer_s` is the time of the job's own plan, which only the stack `restitch` runs.
Pause predict_pause(const Job& job, const Stack& stack, double transfer_s);

/// The built-in stacks for GPUs.
std::vector<Stack> gpu_stacks();

/// The stack, with the scenario's `options.bucket` if it gives one and the stack has buckets.
Stack with_bucket_of(const Scenario& scenario, Stack stack);

/// The scenario's `measured`. Throws InputError.
std::optional<double> measured_pause(const Scenario& scenario);

}  // namespace restitch
