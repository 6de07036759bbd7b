#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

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

template <auto release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    release(handle);
  }
};

using GpuMemory = std::unique_ptr<char, Releaser<cudaFree>>;
using GpuStream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, Releaser<cudaStreamDestroy>>;
using GpuEvent = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, Releaser<cudaEventDestroy>>;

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

/// Both events must have happened.
inline double seconds_between(const GpuEvent& start, const GpuEvent& end) {
  float milliseconds = 0;
  require(cudaEventElapsedTime(&milliseconds, start.get(), end.get()), "time two events");
  return milliseconds / 1e3;
}

}  // namespace restitch::hw
