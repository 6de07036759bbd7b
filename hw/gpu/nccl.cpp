#include "hw/gpu/nccl.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "restitch/base/error.hpp"

namespace restitch::hw {
namespace {

void* open_nccl() {
  if (void* library = dlopen("libnccl.so.2", RTLD_NOW)) return library;
  const std::string cause = dlerror();
  if (void* library = dlopen(RESTITCH_NCCL_FOLDER "/libnccl.so.2", RTLD_NOW)) return library;
  throw BackendError(fmt::format(
      "NCCL was not found ({}): install it, or add its folder to LD_LIBRARY_PATH", cause));
}

Nccl load_nccl() {
  void* library = open_nccl();
  const auto bind = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function != nullptr) return;
    throw BackendError(fmt::format("this NCCL is too old: it lacks {}; use 2.13 or later", name));
  };
  Nccl nccl;
  decltype(&ncclGetVersion) get_version = nullptr;
  bind(get_version, "ncclGetVersion");
  bind(nccl.get_unique_id, "ncclGetUniqueId");
  bind(nccl.init_rank, "ncclCommInitRank");
  bind(nccl.destroy, "ncclCommDestroy");
  bind(nccl.abort, "ncclCommAbort");
  bind(nccl.async_error, "ncclCommGetAsyncError");
  bind(nccl.error_string, "ncclGetErrorString");
  bind(nccl.last_error, "ncclGetLastError");
  bind(nccl.group_start, "ncclGroupStart");
  bind(nccl.group_end, "ncclGroupEnd");
  bind(nccl.send, "ncclSend");
  bind(nccl.receive, "ncclRecv");
  bind(nccl.all_reduce, "ncclAllReduce");
  bind(nccl.reduce_scatter, "ncclReduceScatter");
  bind(nccl.all_gather, "ncclAllGather");
  bind(nccl.broadcast, "ncclBroadcast");
  bind(nccl.reduce, "ncclReduce");
  int& code = nccl.version_code;
  nccl.require(get_version(&code), "give its version");
  nccl.version = fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
  return nccl;
}

ncclDataType_t nccl_dtype(DType dtype) {
  switch (dtype) {
    case DType::float64:
      return ncclFloat64;
    case DType::float32:
      return ncclFloat32;
    case DType::float16:
      return ncclFloat16;
    case DType::bfloat16:
      return ncclBfloat16;
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 24, 0)
    case DType::float8_e4m3fn:
      return ncclFloat8e4m3;
    case DType::float8_e5m2:
      return ncclFloat8e5m2;
#endif
    case DType::int64:
      return ncclInt64;
    case DType::int32:
      return ncclInt32;
    case DType::int8:
      return ncclInt8;
    case DType::uint8:
    case DType::boolean:
      return ncclUint8;
    default:
      throw BackendError(fmt::format("this NCCL cannot reduce {}", name_of(dtype)));
  }
}

ncclRedOp_t nccl_op(ReduceOp op) {
  constexpr std::array ops{ncclSum, ncclAvg, ncclMax, ncclMin, ncclProd};  // in ReduceOp's order
  return ops[static_cast<int>(op)];
}

}  // namespace

int Communicator::member(Rank rank) const {
  if (handle != nullptr && rank < std::ssize(members) && members[rank] >= 0) return members[rank];
  throw InputError(fmt::format("rank {} is not a member of its lane's communicator", rank));
}

bool Nccl::orders_launches() const {
  const char* setting = std::getenv("NCCL_LAUNCH_ORDER_IMPLICIT");
  return version_code >= NCCL_VERSION(2, 26, 0) && setting != nullptr &&
         std::strtoll(setting, nullptr, 0) != 0;
}

const Nccl& Nccl::instance() {
  static const Nccl loaded = load_nccl();
  return loaded;
}

void Nccl::require(ncclResult_t status, std::string_view what) const {
  if (status == ncclSuccess) return;
  throw BackendError(
      fmt::format("NCCL failed to {}: {}. {}", what, error_string(status), last_error(nullptr)));
}

void Nccl::issue_group(const std::vector<program::Message>& messages, const Memory& memory,
                       char* spare, const Communicator& communicator, cudaStream_t stream) const {
  require(group_start(), "start a group");
  for (const program::Message& m : messages) {
    // A signal carries one byte, since an empty message need not wait for its peer.
    char* data = m.bytes > 0 ? data_of(m, memory) : spare + (m.sends ? 0 : 1);
    const std::size_t bytes = m.bytes > 0 ? m.bytes : 1;
    const int peer = communicator.member(m.peer);
    require(m.sends ? send(data, bytes, ncclInt8, peer, communicator.handle, stream)
                    : receive(data, bytes, ncclInt8, peer, communicator.handle, stream),
            "add a call to a group");
  }
  require(group_end(), "launch a group");
}

void Nccl::issue_call(const program::NcclCall& call, const Memory& memory, char* spare,
                      const Communicator& communicator, cudaStream_t stream) const {
  const char* in = call.input == program::none ? nullptr : memory[call.input];
  char* out = call.output == program::none ? nullptr : memory[call.output];
  ncclComm_t comm = communicator.handle;
  const ncclDataType_t dtype = nccl_dtype(call.dtype);
  const ncclRedOp_t op = nccl_op(call.reduce);
  const auto issue = [&] {
    switch (call.op) {
      case CollectiveOp::all_reduce:
        return all_reduce(in, out, call.count, dtype, op, comm, stream);
      case CollectiveOp::reduce_scatter:
        return reduce_scatter(in, out, call.count, dtype, op, comm, stream);
      case CollectiveOp::all_gather:
        return all_gather(in, out, call.count, dtype, comm, stream);
      case CollectiveOp::broadcast:
        return broadcast(in, out, call.count, dtype, communicator.member(call.root), comm, stream);
      case CollectiveOp::reduce:
        return reduce(in, out, call.count, dtype, op, communicator.member(call.root), comm, stream);
      default:  // a barrier
        return all_reduce(spare, spare + 1, 1, ncclUint8, ncclSum, comm, stream);
    }
  };
  require(issue(), "launch a collective");
}

}  // namespace restitch::hw
