#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <functional>
#include <mutex>

// A stand-in for the CUDA runtime, the kernels' launches and NCCL, in host memory. It lets the host
// code of hw/gpu run in tests, and is no evidence of what a GPU does. Work on a stream is put off
// until someone waits, and the newest stream goes first, so a missing wait gives wrong values.

/// Each piece of work returns whether it is done.
struct CUstream_st {
  int gpu = 0;
  std::deque<std::function<bool()>> work;
};

namespace restitch::test {

struct FakeMachine {
  int gpus = 1;
  int gpus_per_node = 8;
  int compute_capability = 9;
  bool loses_messages = false;  // but for signals

  int self_sends = 0;
  int slow_nvlink_sends = 0;    // within a node, on a communicator that spans nodes
  int late_connections = 0;     // opened by a message with data
  std::size_t most_queued = 0;  // on one stream
  std::mutex mutex;             // guards all state of the stand-in
};

FakeMachine& fake_machine();

/// Of the calling thread.
int fake_gpu();

/// Fails unless the stream is of the calling thread's GPU.
cudaError_t enqueue(cudaStream_t stream, std::function<bool()> work);

}  // namespace restitch::test
