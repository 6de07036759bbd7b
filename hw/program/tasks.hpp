#pragma once

#include <vector>

#include "hw/kernel/move.hpp"
#include "hw/kernel/quantize.hpp"
#include "restitch/program/program.hpp"

namespace restitch::hw {

struct Axis {
  Index extent = 1;
  Ends step;
};

/// The fewest walks that together visit a box of any size. Axes go from slowest to fastest.
std::vector<Walk> make_walks(Ends start, const std::vector<Axis>& axes);

/// Local work with no order within it: one launch on a GPU.
struct Kernel {
  std::vector<Move> moves;
  std::vector<Quantize> quantizes;

  /// Adds moves for a box of elements, with items as wide as its alignment allows.
  void add(const Effect& effect, Ends start, const std::vector<Axis>& axes);
  /// Chooses its `width` and `threads`.
  void add(Quantize task);
  void add_set(Range addresses, int byte);
};

/// Where the caller has each buffer of a program. An empty buffer needs none.
using Memory = std::vector<char*>;

/// Throws InputError where a pointer is missing or misaligned.
void require_memory_of(const program::Program& program, const Memory& memory);

/// A program's kernel as tasks on the caller's memory.
Kernel compile(const program::Kernel& kernel, const Memory& memory);

/// Null for a signal.
inline char* data_of(const program::Message& message, const Memory& memory) {
  return message.bytes > 0 ? memory[message.buffer] + message.offset : nullptr;
}

/// Each task's first chunk, and last the number of chunks.
template <class Task>
std::vector<std::uint32_t> first_chunks(const std::vector<Task>& tasks) {
  std::vector<std::uint32_t> firsts{0};
  for (const Task& task : tasks) firsts.push_back(firsts.back() + chunks_of(task));
  return firsts;
}

}  // namespace restitch::hw
