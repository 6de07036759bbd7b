#pragma once

#include <nccl.h>

#include <string>
#include <string_view>

#include "hw/program/program.hpp"

namespace restitch::hw {

/// NCCL, loaded on first use, so that the program starts where it is absent.
struct Nccl {
  /// Throws BackendError where the library is missing or too old.
  static const Nccl& instance();

  /// `what` completes "NCCL failed to ...".
  void require(ncclResult_t status, std::string_view what) const;
  /// `spare` is two bytes of device memory, for what carries no data.
  void issue_group(const std::vector<Message>& messages, char* arena, char* spare, ncclComm_t comm,
                   cudaStream_t stream) const;
  void issue_call(const NcclCall& call, char* arena, char* spare, ncclComm_t comm,
                  cudaStream_t stream) const;

  std::string version;
  decltype(&ncclGetUniqueId) get_unique_id = nullptr;
  decltype(&ncclCommInitRank) init_rank = nullptr;
  decltype(&ncclCommDestroy) destroy = nullptr;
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
