// NCCL's functions as nccl.h describes them. Collectives sum float32, and are built from messages.
// Where the real one may hang (docs/nccl.md), this one always fails.
#include <nccl.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/gpu_double/machine.hpp"

struct ncclComm {
  int id = 0;
  int rank = 0;
  int ranks = 0;
  std::vector<int> gpus;  // by rank
  bool orders_launches = false;
  std::set<std::pair<bool, int>> connected;
  ncclResult_t state = ncclSuccess;

  [[nodiscard]] int node_of(int member) const {
    return gpus[member] / restitch::test::fake_machine().gpus_per_node;
  }
  [[nodiscard]] bool spans_nodes() const {
    for (int member = 0; member < ranks; ++member) {
      if (node_of(member) != node_of(0)) return true;
    }
    return false;
  }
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
thread_local ncclComm_t group_comm = nullptr;
thread_local std::string last_misuse;
std::map<std::tuple<int, int, int>, std::deque<FakeCall*>> unmatched_calls;
std::map<int, std::map<int, int>> joined_gpus;  // by communicator and rank
std::condition_variable member_joined;

/// NCCL's kernels on one GPU.
struct FakeLaunches {
  long issued = 0;
  long ended = 0;
  std::multiset<ncclComm_t> running;
};
std::map<int, FakeLaunches> launches;

ncclResult_t misuse(std::string text) {
  last_misuse = std::move(text);
  open_group.clear();
  return ncclInvalidUsage;
}

/// As addP2pToPlan chooses them, on H100s.
std::size_t fake_channels(const ncclComm& comm, std::size_t bytes) {
  const bool network = comm.spans_nodes();
  const std::size_t most = network ? 2 : 32;
  std::size_t channels = most;
  while (channels * comm.ranks > 32 && channels > 1) channels /= 2;
  channels = std::min(channels, (bytes + 65535) / 65536);
  while (channels > 0 && bytes / channels > (network ? 128U << 10 : 16U << 20) &&
         2 * channels <= most) {
    channels *= 2;
  }
  return channels;
}

/// A group beyond one kernel is cut, and each kernel starts again at the first peer. That changes
/// the order of calls where a peer has several.
bool may_be_reordered(const ncclComm& comm, const std::vector<FakeCall>& calls) {
  std::map<std::pair<bool, std::tuple<int, int, int>>, int> passes;
  std::map<std::pair<int, int>, std::size_t> works;  // channels, by pass and distance of the peer
  for (const FakeCall& call : calls) {
    const auto [id, from, to] = call.channel;
    std::size_t& channels =
        works[{passes[{call.sends, call.channel}]++, (to - from + comm.ranks) % comm.ranks}];
    channels = std::max(channels, fake_channels(comm, call.bytes));
  }
  std::size_t batches = comm.spans_nodes() ? 2 : 32;
  for (const auto& work : works) batches += work.second;
  return batches > 254 && passes.size() < calls.size();
}

/// Calls of unequal size never end.
void post_call(FakeCall& call) {
  std::deque<FakeCall*>& waiting = unmatched_calls[call.channel];
  if (waiting.empty() || waiting.front()->sends == call.sends) return waiting.push_back(&call);
  FakeCall& other = *waiting.front();
  waiting.pop_front();
  if (other.bytes != call.bytes || (fake_machine().loses_messages && call.bytes > 1)) return;
  std::memcpy((call.sends ? other : call).data, (call.sends ? call : other).data, call.bytes);
  call.done = other.done = true;
  if (std::get<1>(call.channel) == std::get<2>(call.channel)) ++fake_machine().self_sends;
}

/// Returns whether the kernel has ended. In order, kernels run one at a time, as before CUDA 12.3.
bool advance_kernel(ncclComm& comm, long ticket, std::vector<FakeCall>& calls, bool& started) {
  FakeLaunches& gpu = launches[comm.gpus[comm.rank]];
  if (comm.orders_launches && ticket != gpu.ended) return false;
  if (!std::exchange(started, true)) {
    if (gpu.running.size() > gpu.running.count(&comm)) comm.state = ncclInvalidUsage;
    gpu.running.insert(&comm);
    std::ranges::for_each(calls, post_call);
  }
  if (comm.state != ncclSuccess || !std::ranges::all_of(calls, &FakeCall::done)) return false;
  gpu.running.erase(gpu.running.find(&comm));
  ++gpu.ended;
  return true;
}

std::size_t fake_bytes(std::size_t count, ncclDataType_t datatype) {
  return datatype == ncclFloat32 ? 4 * count : count;
}

ncclResult_t add_call(bool sends, const void* data, std::size_t bytes, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  if (comm == nullptr || peer < 0 || peer >= comm->ranks) return ncclInvalidArgument;
  if (comm->gpus[comm->rank] != stream->gpu) return misuse("the stream is of another GPU");
  if (!open_group.empty() && comm != group_comm) return misuse("a group has two communicators");
  const std::lock_guard lock(fake_machine().mutex);
  if (comm->connected.emplace(sends, peer).second && bytes > 1) ++fake_machine().late_connections;
  if (sends && peer != comm->rank && comm->spans_nodes() &&
      comm->node_of(peer) == comm->node_of(comm->rank)) {
    ++fake_machine().slow_nvlink_sends;
  }
  group_comm = comm;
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
const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_misuse.c_str(); }
ncclResult_t ncclGetVersion(int* version) { return *version = 22809, ncclSuccess; }
ncclResult_t ncclCommDestroy(ncclComm_t comm) { return delete comm, ncclSuccess; }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return ncclCommDestroy(comm); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  const std::lock_guard lock(fake_machine().mutex);
  *asyncError = comm->state;
  if (comm->state != ncclSuccess) last_misuse = "two communicators ran at once, in no set order";
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  static int made = 0;
  *uniqueId = {};
  std::memcpy(uniqueId->internal, &++made, sizeof made);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  int id = 0;
  std::memcpy(&id, commId.internal, sizeof id);
  std::unique_lock lock(fake_machine().mutex);
  std::map<int, int>& members = joined_gpus[id];
  for (const auto& [member, gpu] : members) {
    if (member == rank || gpu == fake_gpu()) return misuse("a rank or a GPU has joined twice");
  }
  if (rank < 0 || rank >= nranks || std::ssize(members) >= nranks) return misuse("no such member");
  members[rank] = fake_gpu();
  member_joined.notify_all();
  member_joined.wait(lock, [&] { return std::ssize(members) == nranks; });
  const char* order = std::getenv("NCCL_LAUNCH_ORDER_IMPLICIT");
  *comm = new ncclComm{id, rank, nranks, {}, order != nullptr && order == std::string("1")};
  for (const auto& member : members) (*comm)->gpus.push_back(member.second);
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() { return open_group.empty() ? ncclSuccess : ncclInvalidUsage; }

ncclResult_t ncclGroupEnd() {
  ncclComm_t comm = group_comm;
  if (may_be_reordered(*comm, open_group)) return misuse("the group is too large for one kernel");
  std::unique_lock lock(fake_machine().mutex);
  const long ticket = launches[fake_gpu()].issued++;
  lock.unlock();
  const cudaError_t status =
      enqueue(group_stream, [=, calls = std::exchange(open_group, {}), started = false]() mutable {
        return advance_kernel(*comm, ticket, calls, started);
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
