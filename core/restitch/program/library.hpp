#pragma once

#include <string>
#include <vector>

#include "restitch/program/local.hpp"

// NCCL's own way to do a job's collective, as nccl-tests calls it.
namespace restitch::program {

bool reduces_values(CollectiveOp op);

/// The other collectives are one group of sends and receives.
bool has_nccl_function(CollectiveOp op);

/// Why NCCL cannot do this collective, or nothing.
std::string nccl_lacks(const Collective& collective);

NcclCall nccl_call(const Resolver& resolver, Rank rank);

/// From each holder straight to each needer, itself included.
std::vector<Operation> library_transfers(const Job& job);

}  // namespace restitch::program
