#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "hw/gpu/cuda.hpp"
#include "hw/gpu/kernels.hpp"
#include "hw/program/tasks.hpp"

namespace restitch::hw {

inline void require_kernels() {
  require(load_kernels(), "load the kernels (for another GPU, set CMAKE_CUDA_ARCHITECTURES)");
}

/// Our streams are not ordered with CUDA's default stream, so even a copy that we wait for goes on
/// one of them.
inline void copy_and_wait(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "start a copy");
  require(cudaStreamSynchronize(stream), "finish its kernels and copies");
}

/// Collects lists of tasks, so that they reach the device in one allocation and one copy.
class TaskUpload {
 public:
  /// The batch is filled in by `send`, and must stay where it is until then.
  template <class Task>
  void add(const std::vector<Task>& tasks, TaskBatch<Task>& batch) {
    if (tasks.empty()) return;
    const std::vector<std::uint32_t> firsts = first_chunks(tasks);
    batch.count = static_cast<std::uint32_t>(tasks.size());
    batch.chunks = firsts.back();
    binders_.emplace_back(
        [&batch, at = append(tasks), firsts_at = append(firsts)](const char* base) {
          batch.tasks = reinterpret_cast<const Task*>(base + at);
          batch.first_chunks = reinterpret_cast<const std::uint32_t*>(base + firsts_at);
        });
  }

  /// Likewise for memory that a kernel writes.
  void reserve(std::size_t count, float*& numbers) {
    binders_.emplace_back([&numbers, at = append(std::vector<float>(count))](char* base) {
      numbers = reinterpret_cast<float*>(base + at);
    });
  }

  [[nodiscard]] GpuMemory send(cudaStream_t stream) const {
    GpuMemory memory = allocate_on_gpu(bytes_.size());
    if (!bytes_.empty()) copy_and_wait(memory.get(), bytes_.data(), bytes_.size(), stream);
    for (const auto& bind : binders_) bind(memory.get());
    return memory;
  }

 private:
  template <class Item>
  std::size_t append(const std::vector<Item>& items) {
    static_assert(std::is_trivially_copyable_v<Item> && alignof(Item) <= 16);
    const std::size_t at = (bytes_.size() + 15) / 16 * 16;
    bytes_.resize(at + items.size() * sizeof(Item));
    std::memcpy(bytes_.data() + at, items.data(), items.size() * sizeof(Item));
    return at;
  }

  std::vector<char> bytes_;
  std::vector<std::function<void(char*)>> binders_;
};

/// A kernel's tasks in device memory.
struct GpuKernel {
  TaskBatch<Move> moves;
  TaskBatch<Quantize> quantizes;
  float* maxima = nullptr;

  void add_to(TaskUpload& upload, const Kernel& kernel) {
    upload.add(kernel.moves, moves);
    upload.add(kernel.quantizes, quantizes);
    if (std::ranges::any_of(kernel.quantizes, &Quantize::spans_chunks)) {
      upload.reserve(quantizes.chunks, maxima);
    }
  }
  void launch(cudaStream_t stream) const {
    require(launch_moves(moves, stream), "launch a kernel");
    require(launch_quantizes(quantizes, maxima, stream), "launch a kernel");
  }
};

}  // namespace restitch::hw
