// Only what needs a GPU is here: which block and thread this is, barriers and atomics. The rest is
// in hw/kernel, where the host's tests reach it.
#include <cuda_runtime.h>

#include "hw/gpu/kernels.hpp"

namespace restitch::hw {
namespace {

struct Chunk {
  std::uint32_t task;
  std::uint32_t index;  // within the task
};

template <class Task>
__device__ Chunk chunk_of_block(const TaskBatch<Task>& batch) {
  const std::uint32_t task = task_of_chunk(batch.first_chunks, batch.count, blockIdx.x);
  return {task, blockIdx.x - batch.first_chunks[task]};
}

// Each kernel copies its task, so that a store to a buffer does not force it to be read again.

__global__ void __launch_bounds__(chunk_threads, 4) move_kernel(TaskBatch<Move> batch) {
  const Chunk chunk = chunk_of_block(batch);
  const Move move = batch.tasks[chunk.task];
  move_chunk(move, chunk.index, threadIdx.x);
}

/// The largest of what this chunk's threads have seen of one block, which `threads` share.
__device__ float largest_among(std::uint32_t threads, float seen) {
  // Floats that are not negative are ordered as their bits are.
  __shared__ unsigned largest[chunk_threads];
  largest[threadIdx.x] = 0;
  __syncthreads();
  unsigned* of_block = &largest[threadIdx.x / threads];
  atomicMax(of_block, __float_as_uint(seen));
  __syncthreads();
  return __uint_as_float(*of_block);
}

__global__ void __launch_bounds__(chunk_threads, 4)
    maxima_kernel(TaskBatch<Quantize> batch, float* maxima) {
  const Chunk chunk = chunk_of_block(batch);
  const Quantize task = batch.tasks[chunk.task];
  if (!task.spans_chunks()) return;
  const QuantizeThread own(task, share_of(task, chunk.index, threadIdx.x));
  const float largest = largest_among(task.threads, own.largest_magnitude());
  if (threadIdx.x == 0) maxima[blockIdx.x] = largest;
}

__global__ void __launch_bounds__(chunk_threads, 4)
    quantize_kernel(TaskBatch<Quantize> batch, float* maxima) {
  const Chunk chunk = chunk_of_block(batch);
  const Quantize* listed = batch.tasks + chunk.task;
  const float* of_task = maxima == nullptr ? nullptr : maxima + blockIdx.x - chunk.index;
  const float largest =
      largest_among(listed->threads, largest_seen(listed, chunk.index, threadIdx.x, of_task));
  const Quantize task = *listed;
  QuantizeThread(task, share_of(task, chunk.index, threadIdx.x)).write(largest);
}

__global__ void __launch_bounds__(chunk_threads)
    stamp_kernel(TaskBatch<Stamp> batch, Tally* tally) {
  const Chunk chunk = chunk_of_block(batch);
  const Stamp stamp = batch.tasks[chunk.task];
  const std::uint32_t end = min(stamp.walk.items(), (chunk.index + 1) * chunk_items);
  for (std::uint32_t item = chunk.index * chunk_items + threadIdx.x; item < end;
       item += chunk_threads) {
    const Ends ends = stamp.walk.at(item);
    if (tally == nullptr) {
      write_stamp(stamp.pattern, stamp.dtype, ends);
    } else if (!has_stamp(stamp.pattern, stamp.dtype, stamp.tolerance, ends)) {
      atomicAdd(&tally->mismatches, 1ULL);
      atomicMin(&tally->first, static_cast<unsigned long long>(chunk.task) << 32 | item);
    }
  }
}

/// Unlike <<<>>>, this returns the launch's own status, and no earlier one.
template <class... Arguments>
cudaError_t launch(void (*kernel)(Arguments...), std::uint32_t chunks, cudaStream_t stream,
                   Arguments... arguments) {
  if (chunks == 0) return cudaSuccess;
  void* pointers[] = {&arguments...};
  return cudaLaunchKernel(kernel, dim3(chunks), dim3(chunk_threads), pointers, 0, stream);
}

}  // namespace

cudaError_t load_kernels() {
  cudaFuncAttributes attributes{};
  cudaError_t status = cudaFuncGetAttributes(&attributes, move_kernel);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, maxima_kernel);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, quantize_kernel);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, stamp_kernel);
  return status;
}

cudaError_t launch_moves(TaskBatch<Move> batch, cudaStream_t stream) {
  return launch(move_kernel, batch.chunks, stream, batch);
}

cudaError_t launch_quantizes(TaskBatch<Quantize> batch, float* maxima, cudaStream_t stream) {
  const cudaError_t status =
      launch(maxima_kernel, maxima == nullptr ? 0 : batch.chunks, stream, batch, maxima);
  if (status != cudaSuccess) return status;
  return launch(quantize_kernel, batch.chunks, stream, batch, maxima);
}

cudaError_t launch_stamps(TaskBatch<Stamp> batch, Tally* tally, cudaStream_t stream) {
  return launch(stamp_kernel, batch.chunks, stream, batch, tally);
}

}  // namespace restitch::hw
