#pragma once

#include "hw/kernel/walk.hpp"

namespace restitch::hw {

struct Matrix {
  Address start = 0;
  std::int64_t row_step = 0;  // bytes
  std::int64_t column_step = 0;
  DType dtype = DType::float32;

  [[nodiscard]] RESTITCH_SHARED Address at(std::int64_t row, std::int64_t column) const {
    return start + row * row_step + column * column_step;
  }
};

/// Turns a matrix into codes and a scale for each block, such that value = code * scale and
/// the block's largest magnitude gets the largest code. Blocks at the far edges may be short.
/// Scales of dtype uint8 are exponents of two, biased by 127.
struct Quantize {
  Matrix values;
  Matrix codes;
  Matrix scales;
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;
  std::uint32_t block = 1;
  // Where the rows of a block are stored apart, `parts` consecutive tasks make up one row of
  // blocks.
  std::uint32_t part = 0;
  std::uint32_t parts = 1;
  std::uint32_t block_columns = block;

  [[nodiscard]] RESTITCH_SHARED std::uint32_t blocks_across() const {
    return (columns + block_columns - 1) / block_columns;
  }
};

/// A chunk is one block.
RESTITCH_SHARED std::uint32_t chunks_of(const Quantize& task) {
  return (task.rows + task.block - 1) / task.block * task.blocks_across();
}

/// The share of one block that falls to `thread` of `threads`.
class QuantizeThread {
 public:
  RESTITCH_SHARED QuantizeThread(const Quantize& task, std::uint32_t chunk, std::uint32_t thread,
                                 std::uint32_t threads)
      : task_(task),
        thread_(thread),
        threads_(threads),
        row_(chunk / task.blocks_across() * task.block),
        column_(chunk % task.blocks_across() * task.block_columns),
        columns_(clip(task.columns - column_, task.block_columns)),
        elements_(clip(task.rows - row_, task.block) * columns_) {}

  [[nodiscard]] RESTITCH_SHARED float largest_magnitude() const {
    float largest = 0;
    for (std::uint32_t i = thread_; i < elements_; i += threads_) {
      const float magnitude = value(i) < 0 ? -value(i) : value(i);
      if (magnitude > largest) largest = magnitude;
    }
    return largest;
  }

  /// `largest` is that of the whole block.
  RESTITCH_SHARED void write(float largest) const {
    const DType dtype = task_.codes.dtype;
    float scale = largest > 0 ? largest / static_cast<float>(largest_value(dtype)) : 1;
    Bits stored =
        from_real(scale, is_real(task_.scales.dtype) ? task_.scales.dtype : DType::float32);
    if (!is_real(task_.scales.dtype)) {
      // The exponent of a float32, rounded up, so that no code overflows.
      stored = (stored + (1 << 23) - 1) >> 23;
      if (stored == 0) stored = 1;
      scale = static_cast<float>(to_real(stored << 23, DType::float32));
    }
    for (std::uint32_t i = thread_; i < elements_; i += threads_) {
      store_element(element(task_.codes, i), dtype, from_real(value(i) / scale, dtype));
    }
    if (thread_ != 0 || task_.part != 0) return;
    store_element(memory_at(task_.scales.at(row_ / task_.block, column_ / task_.block_columns)),
                  task_.scales.dtype, stored);
  }

 private:
  [[nodiscard]] RESTITCH_SHARED static std::uint32_t clip(std::uint32_t left, std::uint32_t most) {
    return left < most ? left : most;
  }
  [[nodiscard]] RESTITCH_SHARED char* element(const Matrix& matrix, std::uint32_t i) const {
    return memory_at(matrix.at(row_ + i / columns_, column_ + i % columns_));
  }
  [[nodiscard]] RESTITCH_SHARED float value(std::uint32_t i) const {
    const DType dtype = task_.values.dtype;
    return static_cast<float>(to_real(load_element(element(task_.values, i), dtype), dtype));
  }

  const Quantize& task_;
  std::uint32_t thread_, threads_;
  std::uint32_t row_, column_;
  std::uint32_t columns_, elements_;
};

/// The largest magnitude that the thread sees of a block, in all of its parts. `task` is in its
/// list.
RESTITCH_SHARED float largest_in_block(const Quantize* task, std::uint32_t chunk,
                                       std::uint32_t thread, std::uint32_t threads) {
  float largest = 0;
  const Quantize* first = task - task->part;
  for (std::uint32_t part = 0; part < task->parts; ++part) {
    const float own = QuantizeThread(first[part], chunk, thread, threads).largest_magnitude();
    if (own > largest) largest = own;
  }
  return largest;
}

}  // namespace restitch::hw
