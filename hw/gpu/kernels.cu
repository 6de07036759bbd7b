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

__global__ void __launch_bounds__(chunk_threads) quantize_kernel(TaskBatch<Quantize> batch) {
  // Floats that are not negative are ordered as their bits are.
  __shared__ unsigned largest;
  if (threadIdx.x == 0) largest = 0;
  __syncthreads();
  const Chunk chunk = chunk_of_block(batch);
  const Quantize* listed = batch.tasks + chunk.task;
  const float seen = largest_in_block(listed, chunk.index, threadIdx.x, chunk_threads);
  atomicMax(&largest, __float_as_uint(seen));
  __syncthreads();
  const Quantize task = *listed;
  QuantizeThread(task, chunk.index, threadIdx.x, chunk_threads).write(__uint_as_float(largest));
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
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, quantize_kernel);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, stamp_kernel);
  return status;
}

cudaError_t launch_moves(TaskBatch<Move> batch, cudaStream_t stream) {
  return launch(move_kernel, batch.chunks, stream, batch);
}

cudaError_t launch_quantizes(TaskBatch<Quantize> batch, cudaStream_t stream) {
  return launch(quantize_kernel, batch.chunks, stream, batch);
}

cudaError_t launch_stamps(TaskBatch<Stamp> batch, Tally* tally, cudaStream_t stream) {
  return launch(stamp_kernel, batch.chunks, stream, batch, tally);
}

}  // namespace restitch::hw
