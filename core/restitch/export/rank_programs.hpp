#pragma once

#include <iosfwd>

#include "restitch/schedule/plan.hpp"

namespace restitch {

/// Writes what each rank does, in terms of its own buffers and its peers', for a program that knows
/// nothing of layouts (docs/exports.md). The plan must be verified. Throws NotApplicable for one
/// that only stands for NCCL's own call.
void write_rank_programs(std::ostream& out, const Plan& plan);

/// The same, with only one rank's program. Throws InputError for a rank outside the job.
void write_rank_program(std::ostream& out, const Plan& plan, Rank rank);

}  // namespace restitch
