#pragma once

#include <algorithm>
#include <array>

#include "hw/kernel/quantize.hpp"

namespace restitch::test {

/// Does what the GPU's two launches do, one chunk and one thread at a time.
inline void quantize_as_grid(const hw::Quantize* tasks, const std::uint32_t* first_chunks,
                             std::uint32_t count, float* maxima) {
  const auto each_chunk = [&](const auto& visit) {
    for (std::uint32_t task = 0; task < count; ++task) {
      float* of_task = tasks[task].spans_chunks() ? maxima + first_chunks[task] : nullptr;
      for (std::uint32_t chunk = 0; chunk < chunks_of(tasks[task]); ++chunk) {
        visit(tasks[task], chunk, of_task);
      }
    }
  };
  each_chunk([](const hw::Quantize& task, std::uint32_t chunk, float* of_task) {
    if (!task.spans_chunks()) return;
    of_task[chunk] = 0;
    for (std::uint32_t thread = 0; thread < hw::chunk_threads; ++thread) {
      const hw::QuantizeThread own(task, share_of(task, chunk, thread));
      of_task[chunk] = std::max(of_task[chunk], own.largest_magnitude());
    }
  });
  each_chunk([](const hw::Quantize& task, std::uint32_t chunk, const float* of_task) {
    std::array<float, hw::chunk_threads> largest{};
    for (std::uint32_t thread = 0; thread < hw::chunk_threads; ++thread) {
      float& of_block = largest[thread / task.threads];
      of_block = std::max(of_block, largest_seen(&task, chunk, thread, of_task));
    }
    for (std::uint32_t thread = 0; thread < hw::chunk_threads; ++thread) {
      hw::QuantizeThread(task, share_of(task, chunk, thread)).write(largest[thread / task.threads]);
    }
  });
}

}  // namespace restitch::test
