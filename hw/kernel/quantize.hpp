#pragma once

#include <cmath>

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
  /// An item is this many adjacent elements of a row, aligned to their size in values and codes.
  std::uint32_t width = 1;
  /// Of a GPU, that share one block: a power of two, and the same in all parts.
  std::uint32_t threads = chunk_threads;

  [[nodiscard]] RESTITCH_SHARED std::uint32_t blocks_across() const {
    return (columns + block_columns - 1) / block_columns;
  }
  [[nodiscard]] RESTITCH_SHARED std::uint32_t blocks() const {
    return (rows + block - 1) / block * blocks_across();
  }
  /// Chunks cannot wait for each other, so such a task needs a launch beforehand that finds the
  /// largest magnitude in each.
  [[nodiscard]] RESTITCH_SHARED bool spans_chunks() const { return threads > chunk_threads; }
};

RESTITCH_SHARED std::uint32_t chunks_of(const Quantize& task) {
  return static_cast<std::uint32_t>(
      (std::uint64_t{task.blocks()} * task.threads + chunk_threads - 1) / chunk_threads);
}

/// One of the `threads` that share a block. Past the last block there is nothing to do.
struct BlockShare {
  std::uint32_t block = 0;
  std::uint32_t thread = 0;
  std::uint32_t threads = 1;
};

RESTITCH_SHARED BlockShare share_of(const Quantize& task, std::uint32_t chunk,
                                    std::uint32_t thread) {
  if (!task.spans_chunks()) {
    return {chunk * (chunk_threads / task.threads) + thread / task.threads, thread % task.threads,
            task.threads};
  }
  const std::uint32_t chunks = task.threads / chunk_threads;
  return {chunk / chunks, chunk % chunks * chunk_threads + thread, task.threads};
}

/// Neighbouring threads take neighbouring items. For the dtypes that training uses, the compiler
/// sees them and the width as constants.
class QuantizeThread {
 public:
  RESTITCH_SHARED QuantizeThread(const Quantize& task, BlockShare share)
      : task_(task),
        share_(share),
        down_(share.block / task.blocks_across()),
        across_(share.block % task.blocks_across()),
        row_items_(clip(task.columns, across_, task.block_columns) / task.width),
        items_(clip(task.rows, down_, task.block) * row_items_) {}

  [[nodiscard]] RESTITCH_SHARED float largest_magnitude() const {
    if (is_usual(DType::bfloat16, 8)) return largest_magnitude(DType::bfloat16, 8);
    if (is_usual(DType::float32, 4)) return largest_magnitude(DType::float32, 4);
    return largest_magnitude(task_.values.dtype, static_cast<int>(task_.width));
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
    if (is_usual(DType::bfloat16, 8)) {
      write_codes(scale, DType::bfloat16, usual_code, 8);
    } else if (is_usual(DType::float32, 4)) {
      write_codes(scale, DType::float32, usual_code, 4);
    } else {
      write_codes(scale, task_.values.dtype, dtype, static_cast<int>(task_.width));
    }
    if (items_ == 0 || share_.thread != 0 || task_.part != 0) return;
    store_element(memory_at(task_.scales.at(down_, across_)), task_.scales.dtype, stored);
  }

 private:
  static constexpr DType usual_code = DType::float8_e4m3fn;

  /// The length of the `index`-th piece, where `whole` is cut into pieces of `most`.
  [[nodiscard]] RESTITCH_SHARED static std::uint32_t clip(std::uint32_t whole, std::uint32_t index,
                                                          std::uint32_t most) {
    const std::int64_t left = whole - std::int64_t{index} * most;
    return left < 0 ? 0 : left < most ? static_cast<std::uint32_t>(left) : most;
  }
  [[nodiscard]] RESTITCH_SHARED static float value(Packet packet, int index, DType dtype) {
    return static_cast<float>(to_real(element_of(packet, index, encoding_of(dtype).bytes), dtype));
  }
  [[nodiscard]] RESTITCH_SHARED bool is_usual(DType from, std::uint32_t width) const {
    return task_.values.dtype == from && task_.width == width && task_.codes.dtype == usual_code;
  }
  [[nodiscard]] RESTITCH_SHARED char* item(const Matrix& matrix, std::uint32_t i) const {
    return memory_at(matrix.at(down_ * task_.block + i / row_items_,
                               across_ * task_.block_columns + i % row_items_ * task_.width));
  }

  [[nodiscard]] RESTITCH_SHARED float largest_magnitude(DType from, int width) const {
    float largest = 0;
    for (std::uint32_t first = share_.thread; first < items_;
         first += loads_in_flight * share_.threads) {
      Packet packets[loads_in_flight];
      RESTITCH_UNROLL
      for (std::uint32_t i = 0; i < loads_in_flight; ++i) {
        const std::uint32_t at = first + i * share_.threads;
        if (at < items_) packets[i] = load(item(task_.values, at), width * encoding_of(from).bytes);
      }
      RESTITCH_UNROLL
      for (const Packet packet : packets) {
        for (int k = 0; k < width; ++k) largest = fmaxf(largest, fabsf(value(packet, k, from)));
      }
    }
    return largest;
  }

  RESTITCH_SHARED void write_codes(float scale, DType from, DType to, int width) const {
    const int bytes = encoding_of(to).bytes;
    for (std::uint32_t i = share_.thread; i < items_; i += share_.threads) {
      const Packet values = load(item(task_.values, i), width * encoding_of(from).bytes);
      Packet codes;
      for (int k = 0; k < width; ++k) {
        put_element(codes, k, bytes, from_real(value(values, k, from) / scale, to));
      }
      store(item(task_.codes, i), width * bytes, codes);
    }
  }

  const Quantize& task_;
  BlockShare share_;
  std::uint32_t down_, across_;  // the block's place among the others
  std::uint32_t row_items_, items_;
};

/// The largest magnitude in a thread's share of a block, in all of its parts. `task` is in its
/// list.
RESTITCH_SHARED float largest_in_block(const Quantize* task, BlockShare share) {
  float largest = 0;
  const Quantize* first = task - task->part;
  for (std::uint32_t part = 0; part < task->parts; ++part) {
    largest = fmaxf(largest, QuantizeThread(first[part], share).largest_magnitude());
  }
  return largest;
}

/// What a thread finds of its block, such that those of one chunk together find all of it. Where
/// the task spans chunks, `maxima` has the largest magnitude in each, from the task's first on.
RESTITCH_SHARED float largest_seen(const Quantize* task, std::uint32_t chunk, std::uint32_t thread,
                                   const float* maxima) {
  const BlockShare share = share_of(*task, chunk, thread);
  if (!task->spans_chunks()) return largest_in_block(task, share);
  const std::int64_t chunks = task->threads / chunk_threads;
  float largest = 0;
  for (std::int64_t part = 0; part < task->parts; ++part) {
    const float* of_block = maxima + ((part - task->part) * task->blocks() + share.block) * chunks;
    for (std::int64_t i = thread; i < chunks; i += chunk_threads) {
      largest = fmaxf(largest, of_block[i]);
    }
  }
  return largest;
}

}  // namespace restitch::hw
