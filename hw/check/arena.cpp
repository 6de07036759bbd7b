#include "hw/check/arena.hpp"

#include <fmt/core.h>

namespace restitch::hw {
namespace {

using BufferRole = program::Buffer::Role;

/// Not the poison, which a stray copy could bring along.
constexpr int gap_byte = 0xa5;

Index aligned_size(const program::Buffer& buffer) { return ceil_div(buffer.bytes(), 256) * 256; }

}  // namespace

Index Arena::bytes_for(const program::Program& program) {
  Index bytes = 0;
  for (const program::Buffer& buffer : program.buffers) bytes += aligned_size(buffer);
  return bytes;
}

Arena::Arena(const Plan& plan, const program::Lowering& lowering, const std::vector<Rank>& ranks,
             std::unique_ptr<DeviceMemory> allocation)
    : workload_(plan.job->workload()),
      buffers_(lowering.buffers_of(ranks)),
      allocation_(std::move(allocation)) {
  char* next = allocation_->data();
  for (const program::Buffer& buffer : buffers_.all()) {
    memory_.push_back(next);
    next += aligned_size(buffer);
  }
  const auto stamps = [&](BufferRole role) {
    return make_stamps(workload_, lowering.storages(), buffers_, memory_, ranks, role);
  };
  fill(BufferRole::input, poison_byte);
  allocation_->write_stamps(stamps(BufferRole::input).tasks);
  wanted_ = stamps(BufferRole::output);
  if (plan.schedule.library) {
    for (Stamp& task : wanted_.tasks) task.tolerance = library_tolerance(*workload_.collective);
  }
  find_gaps();
}

void Arena::find_gaps() {
  const std::vector<program::Buffer>& buffers = buffers_.all();
  std::vector<Index> unfilled(buffers.size());  // elements of all copies, at the first
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].role == BufferRole::output) unfilled[i - buffers[i].copy] += buffers[i].elements;
  }
  for (std::size_t task = 0; task < wanted_.tasks.size(); ++task) {
    unfilled[wanted_.owners[task].buffer] -= wanted_.tasks[task].walk.items();
  }
  for (std::size_t task = 0; task < wanted_.tasks.size(); ++task) {
    if (unfilled[wanted_.owners[task].buffer] > 0) gapped_tiles_.push_back(wanted_.tasks[task]);
  }
  for (int i = 0; i < std::ssize(buffers); ++i) {
    if (unfilled[i - buffers[i].copy] <= 0) continue;
    const Axis all{buffers[i].elements, {1, size_of(buffers[i].dtype)}};
    for (const Walk& walk : make_walks({0, address_of(memory_[i])}, {all})) {
      gapped_buffers_.push_back(
          {walk, {.kind = Pattern::Kind::fill, .limit = gap_byte}, buffers[i].dtype});
      gapped_owners_.push_back(i);
    }
  }
}

void Arena::fill(BufferRole role, int byte) {
  Kernel kernel;
  for (std::size_t i = 0; i < memory_.size(); ++i) {
    const program::Buffer& buffer = buffers_.all()[i];
    const Address start = address_of(memory_[i]);
    if (buffer.role == role) kernel.add_set({start, start + aligned_size(buffer)}, byte);
  }
  allocation_->launch(kernel);
}

void Arena::fill_gapped_tiles(int byte) {
  for (Stamp& tile : gapped_tiles_) {
    tile.pattern = {.kind = Pattern::Kind::fill, .limit = static_cast<std::uint32_t>(byte)};
  }
  allocation_->write_stamps(gapped_tiles_);
}

void Arena::poison() {
  fill(BufferRole::staging, poison_byte);
  fill(BufferRole::output, poison_byte);
  allocation_->write_stamps(gapped_buffers_);
  fill_gapped_tiles(poison_byte);
}

Findings Arena::check() {
  Findings found{wanted_.bytes()};
  if (const Mismatches bad = allocation_->check_stamps(wanted_.tasks); bad.count > 0) {
    const Stamp& task = wanted_.tasks[bad.task];
    const Bits bits = allocation_->read(task.walk.at(bad.item).to, task.dtype);
    found.mismatches = bad.count;
    found.faults.push_back(describe(workload_, wanted_, bad, bits));
  }
  fill_gapped_tiles(gap_byte);
  if (const Mismatches bad = allocation_->check_stamps(gapped_buffers_); bad.count > 0) {
    const program::Buffer& buffer = buffers_.all()[gapped_owners_[bad.task]];
    found.mismatches += bad.count;
    found.faults.push_back(
        fmt::format("buffer {}, rank {}, element {}: no tile fills it, but it was written",
                    buffer.name, buffer.rank, gapped_buffers_[bad.task].walk.at(bad.item).from));
  }
  return found;
}

void Arena::spoil(Dice dice) {
  const Stamp& task =
      wanted_.tasks[dice.up_to(static_cast<std::uint32_t>(wanted_.tasks.size()) - 1)];
  const Address top = task.walk.at(dice.up_to(task.walk.items() - 1)).to + size_of(task.dtype) - 1;
  Kernel kernel;
  kernel.add_set({top, top + 1}, static_cast<int>(allocation_->read(top, DType::uint8)) ^ 1);
  allocation_->launch(kernel);
}

}  // namespace restitch::hw
