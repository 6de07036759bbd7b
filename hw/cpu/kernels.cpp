// The GPU's tasks and element functions, taken a row at a time, which is what a CPU is good at.
#include "hw/cpu/kernels.hpp"

#include <cstring>

namespace restitch::hw {
namespace {

/// Calls `visit(item, ends)` for each item of the walk.
template <class Visit>
void visit_items(const Walk& walk, const Visit& visit) {
  for (std::uint32_t row = 0; row < walk.items(); row += walk.extent[0]) {
    Ends ends = walk.at(row);
    for (std::uint32_t i = 0; i < walk.extent[0]; ++i) {
      visit(row + i, ends);
      ends = {ends.from + walk.step[0].from, ends.to + walk.step[0].to};
    }
  }
}

struct HostRun {
  const char* from;
  char* to;
  Index elements;
  Index from_step;

  RESTITCH_SHARED void run(const Effect& effect) const {
    const Index to_bytes = encoding_of(effect.to).bytes;
    for (Index i = 0; i < elements; ++i) {
      char* target = to + i * to_bytes;
      const Bits old = effect.kind == Effect::Kind::reduce ? load_element(target, effect.to) : 0;
      store_element(target, effect.to,
                    apply(effect, load_element(from + i * from_step, effect.from), old));
    }
  }
};

void move_on_host(const Move& move) {
  const Effect& effect = move.effect;
  const Walk& walk = move.walk;
  const Index to_bytes = size_of(effect.to);
  const Index from_step = move.pitch != 0 ? move.pitch : size_of(effect.from);
  const bool adjacent =
      walk.step[0].from == move.width * from_step && walk.step[0].to == move.width * to_bytes;
  const std::uint32_t together = adjacent ? walk.extent[0] : 1;
  for (std::uint32_t item = 0; item < walk.items(); item += together) {
    const Ends ends = walk.at(item);
    const HostRun run{memory_at(ends.from), memory_at(ends.to), Index{together} * move.width,
                      from_step};
    if (effect.kind == Effect::Kind::set) {
      std::memset(run.to, effect.operand, run.elements * to_bytes);
    } else if (effect.is_plain_copy() && move.pitch == 0) {
      std::memmove(run.to, run.from, run.elements * to_bytes);
    } else {
      specialise(effect, run);
    }
  }
}

}  // namespace

void run_on_host(const Kernel& kernel) {
  for (const Move& move : kernel.moves) move_on_host(move);
  for (const Quantize& task : kernel.quantizes) {
    for (std::uint32_t block = 0; block < task.blocks(); ++block) {
      QuantizeThread(task, {block}).write(largest_in_block(&task, {block}));
    }
  }
}

void write_stamps_on_host(const std::vector<Stamp>& stamps) {
  for (const Stamp& stamp : stamps) {
    visit_items(stamp.walk, [&](std::uint32_t /*item*/, Ends ends) {
      write_stamp(stamp.pattern, stamp.dtype, ends);
    });
  }
}

Mismatches check_stamps_on_host(const std::vector<Stamp>& stamps) {
  Mismatches found;
  for (std::size_t task = 0; task < stamps.size(); ++task) {
    const Stamp& stamp = stamps[task];
    visit_items(stamp.walk, [&](std::uint32_t item, Ends ends) {
      if (has_stamp(stamp.pattern, stamp.dtype, stamp.tolerance, ends)) return;
      if (found.count++ == 0) found = {1, task, item};
    });
  }
  return found;
}

}  // namespace restitch::hw
