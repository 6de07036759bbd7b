#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "hw/gpu/kernels.hpp"
#include "tests/gpu_double/machine.hpp"
#include "tests/hw/quantize_as_grid.hpp"

struct CUevent_st {
  std::shared_ptr<double> milliseconds;  // of the last record; negative until it has happened
};

namespace restitch::test {
namespace {

thread_local int current_gpu = 0;
std::vector<cudaStream_t> all_streams;  // newest first

void run_streams() {
  const std::lock_guard lock(fake_machine().mutex);
  for (cudaStream_t stream : all_streams) {
    while (!stream->work.empty() && stream->work.front()()) stream->work.pop_front();
  }
}

cudaError_t enqueue_once(cudaStream_t stream, const std::function<void()>& action) {
  return enqueue(stream, [=] { return action(), true; });
}

template <class Task, class Work>
cudaError_t launch_blocks(hw::TaskBatch<Task> batch, cudaStream_t stream, Work work) {
  return enqueue_once(stream, [=] {
    for (std::uint32_t block = 0; block < batch.chunks; ++block) {
      const std::uint32_t task = hw::task_of_chunk(batch.first_chunks, batch.count, block);
      work(batch.tasks[task], block - batch.first_chunks[task]);
    }
  });
}

template <class Value>
cudaError_t give(Value* out, std::type_identity_t<Value> value) {
  *out = value;
  return cudaSuccess;
}

}  // namespace

FakeMachine& fake_machine() {
  static FakeMachine machine;
  return machine;
}

int fake_gpu() { return current_gpu; }

cudaError_t enqueue(cudaStream_t stream, std::function<bool()> work) {
  if (stream->gpu != current_gpu) return cudaErrorInvalidResourceHandle;
  const std::lock_guard lock(fake_machine().mutex);
  stream->work.push_back(std::move(work));
  fake_machine().most_queued = std::max(fake_machine().most_queued, stream->work.size());
  return cudaSuccess;
}

}  // namespace restitch::test

using namespace restitch;
using namespace restitch::test;

cudaError_t hw::load_kernels() { return cudaSuccess; }

cudaError_t hw::launch_moves(TaskBatch<Move> batch, cudaStream_t stream) {
  return launch_blocks(batch, stream, [=](const Move& move, std::uint32_t chunk) {
    for (std::uint32_t i = 0; i < chunk_threads; ++i) move_chunk(move, chunk, i);
  });
}

cudaError_t hw::launch_quantizes(TaskBatch<Quantize> batch, float* maxima, cudaStream_t stream) {
  return enqueue_once(
      stream, [=] { quantize_as_grid(batch.tasks, batch.first_chunks, batch.count, maxima); });
}

cudaError_t hw::launch_stamps(TaskBatch<Stamp> batch, Tally* tally, cudaStream_t stream) {
  return launch_blocks(batch, stream, [=](const Stamp& s, std::uint32_t chunk) {
    const std::uint32_t end = std::min(s.walk.items(), (chunk + 1) * chunk_items);
    for (std::uint32_t item = chunk * chunk_items; item < end; ++item) {
      if (tally == nullptr) {
        write_stamp(s.pattern, s.dtype, s.walk.at(item));
      } else if (!has_stamp(s.pattern, s.dtype, s.tolerance, s.walk.at(item))) {
        if (tally->mismatches++ == 0) tally->first = (&s - batch.tasks) << 32 | item;
      }
    }
  });
}

// The parameters have the names of CUDA's header.
const char* cudaGetErrorString(cudaError_t /*error*/) { return "misuse"; }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "stand-in"; }
cudaError_t cudaDriverGetVersion(int* driverVersion) { return give(driverVersion, CUDART_VERSION); }
cudaError_t cudaGetDeviceCount(int* count) { return give(count, fake_machine().gpus); }
cudaError_t cudaSetDevice(int device) { return give(&current_gpu, device); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return give(free, *total = size_t{16} << 30);
}
cudaError_t cudaMalloc(void** devPtr, size_t size) { return give(devPtr, std::malloc(size)); }
cudaError_t cudaFree(void* devPtr) { return std::free(devPtr), cudaSuccess; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return give(prop, {.name = "stand-in",
                     .uuid = {{static_cast<char>(device)}},
                     .major = fake_machine().compute_capability});
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  return give(leastPriority, *greatestPriority = 0);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned /*flags*/,
                                         int /*priority*/) {
  const std::lock_guard lock(fake_machine().mutex);
  return give(pStream, *all_streams.insert(all_streams.begin(), new CUstream_st{current_gpu}));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::lock_guard lock(fake_machine().mutex);
  std::erase(all_streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  CUevent_st end;
  cudaError_t status = cudaEventRecord(&end, stream);
  if (status != cudaSuccess) return status;
  while ((status = cudaEventQuery(&end)) == cudaErrorNotReady) continue;
  return status;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return enqueue_once(stream, [=] { std::memcpy(dst, src, count); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return give(event, new CUevent_st); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->milliseconds = std::make_shared<double>(-1);
  return enqueue_once(stream, [time = event->milliseconds] {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    *time = std::chrono::duration<double, std::milli>(now).count();
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return enqueue(stream, [time = event->milliseconds] { return !time || *time >= 0; });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  run_streams();
  const std::lock_guard lock(fake_machine().mutex);
  return !event->milliseconds || *event->milliseconds >= 0 ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (!start->milliseconds || !end->milliseconds) return cudaErrorInvalidResourceHandle;
  if (*start->milliseconds < 0 || *end->milliseconds < 0) return cudaErrorNotReady;
  return give(ms, static_cast<float>(*end->milliseconds - *start->milliseconds));
}
