#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <atomic>
#include <memory>
#include <string_view>
#include <type_traits>

#include "restitch/base/error.hpp"

namespace restitch::hw {

/// `what` completes "CUDA failed to ...".
inline void require(cudaError_t status, std::string_view what) {
  if (status == cudaSuccess) return;
  throw BackendError(fmt::format("CUDA failed to {}: {} ({})", what, cudaGetErrorString(status),
                                 cudaGetErrorName(status)));
}

/// Set once a run has hung. Its kernels may spin on, and freeing memory would wait for them.
inline std::atomic<bool> gpus_abandoned = false;

template <auto release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    if (!gpus_abandoned) release(handle);
  }
};

using GpuMemory = std::unique_ptr<char, Releaser<cudaFree>>;
using GpuStream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Releaser<cudaStreamDestroy>>;
using GpuEvent = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Releaser<cudaEventDestroy>>;

inline void select_gpu(int ordinal) { require(cudaSetDevice(ordinal), "select a GPU"); }

// These act on the current device.

inline GpuMemory allocate_on_gpu(std::size_t bytes) {
  void* data = nullptr;
  require(cudaMalloc(&data, bytes > 0 ? bytes : 1), fmt::format("allocate {} bytes", bytes));
  return GpuMemory(static_cast<char*>(data));
}

inline GpuStream make_stream(bool urgent) {
  int least = 0;
  int greatest = 0;
  require(cudaDeviceGetStreamPriorityRange(&least, &greatest), "give its stream priorities");
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? greatest : least),
          "create a stream");
  return GpuStream(stream);
}

inline GpuEvent make_event() {
  cudaEvent_t event = nullptr;
  require(cudaEventCreate(&event), "create an event");
  return GpuEvent(event);
}

inline void record_event(const GpuEvent& event, cudaStream_t stream) {
  require(cudaEventRecord(event.get(), stream), "record an event");
}

/// Waits for what the event has last recorded; recording it again later changes nothing.
inline void wait_for_event(cudaStream_t stream, const GpuEvent& event) {
  require(cudaStreamWaitEvent(stream, event.get(), 0), "make a stream wait");
}

/// Both events must have happened.
inline double seconds_between(const GpuEvent& start, const GpuEvent& end) {
  float milliseconds = 0;
  require(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "time two events");
  return milliseconds / 1e3;
}

}  // namespace restitch::hw
