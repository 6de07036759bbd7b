#pragma once

#include <nccl.h>

#include <string>
#include <string_view>
#include <vector>

#include "hw/program/tasks.hpp"

namespace restitch::hw {

struct Communicator {
  ncclComm_t handle = nullptr;
  std::vector<int> members;  // NCCL's rank for each rank of the plan; negative for an outsider

  /// Throws InputError for an outsider.
  [[nodiscard]] int member(Rank rank) const;
};

/// NCCL, loaded on first use, so that the program starts where it is absent.
struct Nccl {
  /// Throws BackendError where the library is missing or too old.
  static const Nccl& instance();

  /// `what` completes "NCCL failed to ...".
  void require(ncclResult_t status, std::string_view what) const;
  /// `spare` is two bytes of device memory, for what carries no data.
  void issue_group(const std::vector<program::Message>& messages, const Memory& memory, char* spare,
                   const Communicator& communicator, cudaStream_t stream) const;
  void issue_call(const program::NcclCall& call, const Memory& memory, char* spare,
                  const Communicator& communicator, cudaStream_t stream) const;

  /// Whether it starts the kernels of all communicators of a GPU in the order issued.
  [[nodiscard]] bool orders_launches() const;

  int version_code = 0;
  std::string version;
  decltype(&ncclGetUniqueId) get_unique_id = nullptr;
  decltype(&ncclCommInitRank) init_rank = nullptr;
  decltype(&ncclCommDestroy) destroy = nullptr;
  decltype(&ncclCommAbort) abort = nullptr;
  decltype(&ncclCommGetAsyncError) async_error = nullptr;
  decltype(&ncclGetErrorString) error_string = nullptr;
  decltype(&ncclGetLastError) last_error = nullptr;
  decltype(&ncclGroupStart) group_start = nullptr;
  decltype(&ncclGroupEnd) group_end = nullptr;
  decltype(&ncclSend) send = nullptr;
  decltype(&ncclRecv) receive = nullptr;
  decltype(&ncclAllReduce) all_reduce = nullptr;
  decltype(&ncclReduceScatter) reduce_scatter = nullptr;
  decltype(&ncclAllGather) all_gather = nullptr;
  decltype(&ncclBroadcast) broadcast = nullptr;
  decltype(&ncclReduce) reduce = nullptr;
};

}  // namespace restitch::hw
