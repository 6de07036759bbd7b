#include "hw/program/tasks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "restitch/base/error.hpp"

namespace restitch::hw {
namespace {

Ends advanced(Ends start, Ends step, Index times) {
  return {start.from + step.from * times, start.to + step.to * times};
}

/// Drops axes of one element, and joins those that continue each other at both ends.
std::vector<Axis> simplified(const std::vector<Axis>& axes) {
  std::vector<Axis> kept;
  for (const Axis& axis : axes) {
    if (axis.extent == 1) continue;
    const Ends whole = advanced({}, axis.step, axis.extent);
    if (!kept.empty() && kept.back().step.from == whole.from && kept.back().step.to == whole.to) {
      kept.back() = {kept.back().extent * axis.extent, axis.step};
    } else {
      kept.push_back(axis);
    }
  }
  return kept;
}

void append_walks(Ends start, const std::vector<Axis>& given, std::vector<Walk>& walks) {
  std::vector<Axis> axes = simplified(given);
  Index items = 1;
  for (const Axis& axis : axes) items *= axis.extent;
  if (items == 0) return;
  const bool too_deep = axes.size() > Walk::dims;
  if (!too_deep && items <= Walk::max_items) {
    Walk& walk = walks.emplace_back(Walk{.start = start});
    for (std::size_t dim = 0; dim < axes.size(); ++dim) {
      walk.extent[dim] = static_cast<std::uint32_t>(axes[axes.size() - 1 - dim].extent);
      walk.step[dim] = axes[axes.size() - 1 - dim].step;
    }
    return;
  }
  // Halve an axis: to lose a dim the shortest but for the fastest, otherwise the slowest.
  Axis& cut = too_deep ? *std::ranges::min_element(axes.begin(), axes.end() - 1, {}, &Axis::extent)
                       : axes.front();
  const Index whole = cut.extent;
  const Index half = whole / 2;
  cut.extent = half;
  append_walks(start, axes, walks);
  cut.extent = whole - half;
  append_walks(advanced(start, cut.step, half), axes, walks);
}

Address start_of(const program::View& view, const Memory& memory) {
  return address_of(memory[view.buffer]) + view.offset * size_of(view.dtype);
}

Effect effect_of(const program::Move& move) {
  using enum Effect::Kind;
  constexpr std::array kinds{copy, reduce, divide, set};  // in the order of Move::Kind
  const Effect::Kind kind = kinds[static_cast<int>(move.kind)];
  return {kind, move.from.dtype, move.to.dtype, move.op, kind == set ? 0 : move.divisor};
}

/// Moves for a box that is written along one axis, and is best read along another. None for any
/// other box, or where wide stores would be misaligned.
std::vector<Move> transposing_moves(const Effect& effect, Ends start, std::vector<Axis> axes) {
  if (axes.size() < 2) return {};
  const Ends element{size_of(effect.from), size_of(effect.to)};
  const auto take_fastest = [&](std::int64_t Ends::* end) {
    const auto found = std::ranges::min_element(axes, {}, [&](Axis a) { return a.step.*end; });
    const Axis taken = *found;
    axes.erase(found);
    return taken;
  };
  const Axis written = take_fastest(&Ends::to);
  const Axis read = take_fastest(&Ends::from);
  if (written.step.to != element.to || written.step.from <= read.step.from) return {};
  Index bytes = std::gcd(std::gcd(start.to, read.step.to), written.extent * element.to);
  for (const Axis& axis : axes) bytes = std::gcd(bytes, axis.step.to);
  const Index width = std::gcd(bytes / element.to, 16 / std::max(element.from, element.to));
  if (width == 1) return {};
  // A few neighbouring threads write a short run, and the next ones read what lies beside theirs.
  constexpr Index threads_per_run = 4;  // 64 bytes, at the widest
  constexpr Index runs_per_tile = 64;   // so that a tile has 256 threads, as a chunk does
  const Index run = std::gcd(written.extent / width, threads_per_run);
  const Index tile = std::gcd(read.extent, runs_per_tile);
  axes.push_back({read.extent / tile, advanced({}, read.step, tile)});
  axes.push_back({written.extent / width / run, advanced({}, written.step, width * run)});
  axes.push_back({tile, read.step});
  axes.push_back({run, advanced({}, written.step, width)});
  std::vector<Move> moves;
  for (const Walk& walk : make_walks(start, axes)) {
    moves.push_back({walk, effect, static_cast<int>(width), written.step.from});
  }
  return moves;
}

/// The most adjacent elements that are aligned in every row of every block.
std::uint32_t widest_item(const Quantize& task) {
  Index width = std::gcd(task.columns, task.blocks_across() > 1 ? task.block_columns : 0);
  for (const Matrix& matrix : {task.values, task.codes}) {
    const Index bytes = size_of(matrix.dtype);
    if (matrix.column_step != bytes) return 1;
    width = std::gcd(width, std::gcd(std::gcd(matrix.start, matrix.row_step), 16) / bytes);
  }
  return static_cast<std::uint32_t>(width);
}

/// Gives each thread a few wide items. A block keeps to one chunk, where its second reading comes
/// from the cache, unless that would leave most of a GPU idle.
std::uint32_t threads_for_block(const Quantize& task) {
  constexpr std::uint64_t elements_per_thread = 64;
  constexpr std::uint64_t most_in_one_chunk = 1 << 17;
  constexpr std::uint64_t most_threads = 1 << 20;
  const std::uint64_t rows = task.parts > 1 ? task.block : std::min(task.block, task.rows);
  const std::uint64_t elements = rows * std::min(task.block_columns, task.columns);
  return static_cast<std::uint32_t>(
      std::min(std::bit_ceil(elements / elements_per_thread),
               elements > most_in_one_chunk ? most_threads : chunk_threads));
}

}  // namespace

std::vector<Walk> make_walks(Ends start, const std::vector<Axis>& axes) {
  std::vector<Walk> walks;
  append_walks(start, axes, walks);
  return walks;
}

void Kernel::add(const Effect& effect, Ends start, const std::vector<Axis>& axes) {
  const Ends element{size_of(effect.from), size_of(effect.to)};
  std::vector<Axis> rows = simplified(axes);
  if (rows.empty() || rows.back().step.from != element.from || rows.back().step.to != element.to) {
    const std::vector<Move> transposing = transposing_moves(effect, start, rows);
    moves.insert(moves.end(), transposing.begin(), transposing.end());
    if (!transposing.empty()) return;
    rows.push_back({1, element});
  }
  const Index length = rows.back().extent;
  const auto add_columns = [&](Range columns, Index width) {
    if (columns.empty()) return;
    rows.back() = {columns.size() / width, advanced({}, element, width)};
    for (const Walk& walk : make_walks(advanced(start, element, columns.begin), rows)) {
      moves.push_back({walk, effect, static_cast<int>(width)});
    }
  };
  for (Index width = 16 / std::max(element.from, element.to); width > 1; width /= 2) {
    const auto aligned = [&](Ends ends) {
      return ends.from % (width * element.from) == 0 && ends.to % (width * element.to) == 0;
    };
    const Index head = (width - start.to / element.to % width) % width;
    const Range body{head, head + (length - head) / width * width};
    // Ragged ends get narrow moves of their own, which only pays for long rows.
    const bool pays = body.size() == length || body.size() >= 32 * width;
    if (pays && aligned(advanced(start, element, head)) &&
        std::all_of(rows.begin(), rows.end() - 1, [&](const Axis& a) { return aligned(a.step); })) {
      add_columns({0, body.begin}, 1);
      add_columns(body, width);
      add_columns({body.end, length}, 1);
      return;
    }
  }
  add_columns({0, length}, 1);
}

void Kernel::add(Quantize task) {
  task.width = widest_item(task);
  task.threads = threads_for_block(task);
  quantizes.push_back(task);
}

void Kernel::add_set(Range addresses, int byte) {
  add({.kind = Effect::Kind::set, .operand = byte}, {addresses.begin, addresses.begin},
      {{addresses.size(), {1, 1}}});
}

void require_memory_of(const program::Program& program, const Memory& memory) {
  if (memory.size() != program.buffers.size()) {
    throw InputError(fmt::format("the program has {} buffers, but was given {} pointers",
                                 program.buffers.size(), memory.size()));
  }
  for (std::size_t i = 0; i < memory.size(); ++i) {
    const program::Buffer& buffer = program.buffers[i];
    const int alignment = buffer.space == Space::scratch ? 16 : size_of(buffer.dtype);
    if (buffer.elements == 0 || (memory[i] != nullptr && address_of(memory[i]) % alignment == 0)) {
      continue;
    }
    throw InputError(fmt::format("the {} buffer '{}' of rank {} needs memory aligned to {} bytes",
                                 name_of(buffer.space), buffer.name, buffer.rank, alignment));
  }
}

Kernel compile(const program::Kernel& kernel, const Memory& memory) {
  Kernel tasks;
  for (const program::Move& move : kernel.moves) {
    std::vector<Axis> axes;
    axes.reserve(move.shape.size());
    for (std::size_t dim = 0; dim < move.shape.size(); ++dim) {
      axes.push_back({move.shape[dim],
                      {move.from.strides[dim] * size_of(move.from.dtype),
                       move.to.strides[dim] * size_of(move.to.dtype)}});
    }
    tasks.add(effect_of(move), {start_of(move.from, memory), start_of(move.to, memory)}, axes);
  }
  const auto small = [](Index value) { return static_cast<std::uint32_t>(value); };
  const auto matrix = [&](const program::View& view) {
    const Index bytes = size_of(view.dtype);
    return Matrix{start_of(view, memory), view.strides[0] * bytes, view.strides[1] * bytes,
                  view.dtype};
  };
  for (const program::Quantize& q : kernel.quantizes) {
    tasks.add({matrix(q.values), matrix(q.codes), matrix(q.scales), small(q.shape[0]),
               small(q.shape[1]), small(q.block), small(q.part), small(q.parts),
               small(q.block_columns)});
  }
  return tasks;
}

}  // namespace restitch::hw
