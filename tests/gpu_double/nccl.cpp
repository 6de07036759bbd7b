// NCCL's functions as nccl.h describes them. Collectives sum float32, and are built from messages.
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/gpu_double/machine.hpp"

struct ncclComm {
  int id = 0;
  int rank = 0;
  int ranks = 0;
};

namespace restitch::test {
namespace {

struct FakeCall {
  bool sends = false;
  std::tuple<int, int, int> channel;  // communicator, sender and receiver
  char* data = nullptr;
  std::size_t bytes = 0;
  bool done = false;
};

thread_local std::vector<FakeCall> open_group;
thread_local cudaStream_t group_stream = nullptr;
std::map<std::tuple<int, int, int>, std::deque<FakeCall*>> unmatched_calls;

/// Calls of unequal size never end.
void post_call(FakeCall& call) {
  std::deque<FakeCall*>& waiting = unmatched_calls[call.channel];
  if (waiting.empty() || waiting.front()->sends == call.sends) return waiting.push_back(&call);
  FakeCall& other = *waiting.front();
  waiting.pop_front();
  if (other.bytes != call.bytes || fake_machine().loses_messages) return;
  std::memcpy((call.sends ? other : call).data, (call.sends ? call : other).data, call.bytes);
  call.done = other.done = true;
  if (std::get<1>(call.channel) == std::get<2>(call.channel)) ++fake_machine().self_sends;
}

std::size_t fake_bytes(std::size_t count, ncclDataType_t datatype) {
  return datatype == ncclFloat32 ? 4 * count : count;
}

ncclResult_t add_call(bool sends, const void* data, std::size_t bytes, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  if (comm == nullptr || peer < 0 || peer >= comm->ranks) return ncclInvalidArgument;
  open_group.push_back({sends,
                        {comm->id, sends ? comm->rank : peer, sends ? peer : comm->rank},
                        static_cast<char*>(const_cast<void*>(data)),
                        bytes});
  group_stream = stream;
  return ncclSuccess;
}

constexpr int every_rank = -1;

/// Rank r gets the sum of every rank's `bytes` from `r * step` on.
ncclResult_t sum_parts(const void* in, void* out, std::size_t bytes, std::size_t step, int root,
                       ncclComm_t comm, cudaStream_t stream) {
  const auto terms = std::make_shared<std::vector<std::vector<float>>>();
  for (int peer = 0; peer < comm->ranks; ++peer) {
    if (root == every_rank || root == peer) {
      add_call(true, static_cast<const char*>(in) + peer * step, bytes, peer, comm, stream);
    }
    if (root != every_rank && root != comm->rank) continue;
    add_call(false, terms->emplace_back(bytes / 4 + 1).data(), bytes, peer, comm, stream);
  }
  const ncclResult_t status = ncclGroupEnd();
  enqueue(stream, [=] {
    for (std::size_t term = 1; term < terms->size(); ++term) {
      std::ranges::transform(terms->front(), (*terms)[term], terms->front().begin(), std::plus{});
    }
    if (!terms->empty()) std::memcpy(out, terms->front().data(), bytes);
    return true;
  });
  return status;
}

}  // namespace
}  // namespace restitch::test

using namespace restitch::test;

const char* ncclGetErrorString(ncclResult_t /*result*/) { return "misuse"; }
const char* ncclGetLastError(ncclComm_t /*comm*/) { return ""; }
ncclResult_t ncclGetVersion(int* version) { return *version = 22809, ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t comm) { return delete comm, ncclSuccess; }

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*comm*/, ncclResult_t* asyncError) {
  return *asyncError = ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  static char made = 0;
  *uniqueId = {{++made}};
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  *comm = new ncclComm{commId.internal[0], rank, nranks};
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() { return open_group.empty() ? ncclSuccess : ncclInvalidUsage; }

ncclResult_t ncclGroupEnd() {
  const cudaError_t status =
      enqueue(group_stream, [calls = std::exchange(open_group, {}), posted = false]() mutable {
        if (!std::exchange(posted, true)) std::ranges::for_each(calls, post_call);
        return std::ranges::all_of(calls, &FakeCall::done);
      });
  return status == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add_call(true, sendbuff, fake_bytes(count, datatype), peer, comm, stream);
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add_call(false, recvbuff, fake_bytes(count, datatype), peer, comm, stream);
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t /*op*/, ncclComm_t comm,
                           cudaStream_t stream) {
  return sum_parts(sendbuff, recvbuff, fake_bytes(count, datatype), 0, every_rank, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t /*op*/, ncclComm_t comm,
                               cudaStream_t stream) {
  const std::size_t bytes = fake_bytes(recvcount, datatype);
  return sum_parts(sendbuff, recvbuff, bytes, bytes, every_rank, comm, stream);
}

ncclResult_t ncclReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t /*op*/, int root, ncclComm_t comm, cudaStream_t stream) {
  return sum_parts(sendbuff, recvbuff, fake_bytes(count, datatype), 0, root, comm, stream);
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = fake_bytes(sendcount, datatype);
  for (int peer = 0; peer < comm->ranks; ++peer) {
    add_call(true, sendbuff, bytes, peer, comm, stream);
    add_call(false, static_cast<char*>(recvbuff) + peer * bytes, bytes, peer, comm, stream);
  }
  return ncclGroupEnd();
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  for (int peer = 0; comm->rank == root && peer < comm->ranks; ++peer) {
    ncclSend(sendbuff, count, datatype, peer, comm, stream);
  }
  ncclRecv(recvbuff, count, datatype, root, comm, stream);
  return ncclGroupEnd();
}
