#pragma once

#include <string>
#include <vector>

#include "hw/program/local.hpp"
#include "hw/program/program.hpp"

// NCCL's own way to do a job's collective, as nccl-tests calls it.
namespace restitch::hw {

/// The other collectives are one group of sends and receives.
bool has_nccl_function(CollectiveOp op);

/// Why NCCL cannot do this collective, or nothing.
std::string nccl_lacks(const Collective& collective);

/// Device i must serve the collective's i-th rank.
NcclCall nccl_call(const Resolver& resolver, Rank rank);

/// From each holder straight to each needer, itself included.
std::vector<Operation> library_transfers(const Job& job);

/// The relative error that NCCL may make: for a mean it rounds each term divided, not the sum.
float library_tolerance(const Collective& collective);

}  // namespace restitch::hw
