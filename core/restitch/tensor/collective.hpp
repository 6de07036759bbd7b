#pragma once

#include <string_view>

#include "restitch/base/error.hpp"
#include "restitch/tensor/workload.hpp"

// A collective is a redistribution of one tensor, so floor, verifier, simulator and runner need to
// know nothing about it. Only a barrier has no tensor.
namespace restitch {

std::string_view name_of(CollectiveOp op);
/// Also takes the names of nccl-tests, such as `alltoall_perf`. Throws InputError.
CollectiveOp parse_collective_op(std::string_view text);

bool reduces(CollectiveOp op);
bool has_root(CollectiveOp op);
/// Whether every element has one sender and one receiver. NCCL runs these as send/recv.
bool is_point_to_point(CollectiveOp op);

/// Bus bandwidth over algorithm bandwidth, as nccl-tests defines them.
double bus_factor(CollectiveOp op, int ranks);

}  // namespace restitch
