#pragma once

#include <cuda_runtime_api.h>

#include "hw/kernel/move.hpp"
#include "hw/kernel/quantize.hpp"
#include "hw/kernel/stamp.hpp"

namespace restitch::hw {

/// Tasks in device memory, for one launch.
template <class Task>
struct TaskBatch {
  const Task* tasks = nullptr;
  const std::uint32_t* first_chunks = nullptr;
  std::uint32_t count = 0;
  std::uint32_t chunks = 0;
};

/// In the type that CUDA's atomics take.
struct Tally {
  unsigned long long mismatches = 0;
  unsigned long long first = ~0ULL;  // task << 32 | item
};

/// CUDA loads a kernel at its first launch, and may then wait for a running NCCL kernel whose peer
/// waits for us. This loads them all on the current device beforehand.
cudaError_t load_kernels();

// An empty batch launches nothing.
cudaError_t launch_moves(TaskBatch<Move> batch, cudaStream_t stream);
/// `maxima` has room for a number for each chunk. It is null where no task spans chunks.
cudaError_t launch_quantizes(TaskBatch<Quantize> batch, float* maxima, cudaStream_t stream);
/// Writes the stamps, or with a `tally` in device memory checks them.
cudaError_t launch_stamps(TaskBatch<Stamp> batch, Tally* tally, cudaStream_t stream);

}  // namespace restitch::hw
