#include "hw/check/oracle.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hw/program/tasks.hpp"

namespace restitch::hw {
namespace {

/// Whole numbers from 0 to this are exact in the dtype, and none of them is the poison.
std::uint32_t exact_limit(DType dtype) {
  constexpr int widest = 24;
  const Encoding encoding = encoding_of(dtype);
  if (is_real(dtype)) return 1U << std::min(encoding.fraction_bits + 1, widest);
  if (dtype == DType::boolean) return 1;
  if (dtype == DType::uint8) return 254;
  return (1U << std::min(8 * encoding.bytes - 1, widest)) - 1;
}

Pattern quantized_pattern(const Workload& workload, const Storage& storage) {
  const Quantization& q = *storage.quantization;
  const Tensor& weight = workload.tensors[q.tensor];
  const DType codes = q.side == Side::source ? weight.source.dtype : q.stored;
  const Shape& shape = weight.shape();
  constexpr std::array kinds{Pattern::Kind::weight, Pattern::Kind::code, Pattern::Kind::scale};
  return {.kind = kinds[static_cast<int>(storage.content)],
          .source = codes,
          .real = is_real(codes),
          .tensor = static_cast<std::uint32_t>(q.tensor),
          .limit = exact_limit(codes),
          .rows = static_cast<std::uint32_t>(shape[0]),
          .columns = static_cast<std::uint32_t>(shape[1]),
          .block = static_cast<std::uint32_t>(q.block)};
}

Pattern pattern_of(const Workload& workload, const Storage& storage, const Shard& shard) {
  if (storage.quantization != nullptr) return quantized_pattern(workload, storage);
  const Tensor& tensor = workload.tensors[storage.tensor];
  const Reduction& reduction = tensor.source.layout->reduction();
  const bool term = storage.side == Side::source;
  return {.kind = term ? Pattern::Kind::term : Pattern::Kind::result,
          .op = reduction.op,
          .source = tensor.source.dtype,
          .real = is_real(tensor.source.dtype) && is_real(tensor.target.dtype),
          .tensor = static_cast<std::uint32_t>(storage.tensor),
          .limit = std::min(exact_limit(tensor.source.dtype), exact_limit(tensor.target.dtype)),
          .contributors = static_cast<std::uint32_t>(reduction.contributors),
          .contributor = static_cast<std::uint32_t>(term ? shard.contributor : 0),
          .divisor = static_cast<std::uint32_t>(reduction.divisor)};
}

void add_shard_stamps(const Workload& workload, const Stamps::Owner& owner, const Shard& shard,
                      const Arena::Buffer& buffer, Stamps& stamps) {
  const Storage& storage = *owner.storage;
  const Index bytes = size_of(storage.dtype);
  const Index copies = workload.tensors[storage.tensor].count;
  const Shape& shape = storage.holding->layout->shape();
  const auto add = [&](const Pattern& pattern, Ends start, const std::vector<Axis>& axes) {
    for (const Walk& walk : make_walks(start, axes)) {
      stamps.tasks.push_back({walk, pattern, storage.dtype});
      stamps.owners.push_back(owner);
    }
  };
  const std::vector<Index> index_steps = row_major_strides(shape);
  for (const Tile& tile : shard.tiles) {
    Ends start{0, buffer.start + tile.offset * bytes};
    std::vector<Axis> axes{{copies, {volume(shape), buffer.copy_step}}};
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      start.from += tile.box[dim].begin * index_steps[dim];
      axes.push_back({tile.box[dim].size(), {index_steps[dim], tile.strides[dim] * bytes}});
    }
    add(pattern_of(workload, storage, shard), start, axes);
  }
  if (storage.role != Storage::Role::output) return;
  for (const Range padding : shard.padding) {
    add({.kind = Pattern::Kind::zero}, {padding.begin, buffer.start + padding.begin * bytes},
        {{copies, {0, buffer.copy_step}}, {padding.size(), {1, bytes}}});
  }
}

}  // namespace

Index Stamps::bytes() const {
  Index total = 0;
  for (const Stamp& task : tasks) total += Index{task.walk.items()} * size_of(task.dtype);
  return total;
}

Stamps make_stamps(const Workload& workload, const Storages& storages, const Arena& arena,
                   const std::vector<Rank>& ranks, Storage::Role role) {
  Stamps stamps;
  for (const Rank rank : ranks) {
    for (const Storage& storage : storages.all()) {
      if (storage.role != role) continue;
      if (const Shard* shard = storage.holding->layout->shard_of(rank)) {
        add_shard_stamps(workload, {&storage, rank}, *shard, arena.buffer(storage, rank), stamps);
      }
    }
  }
  return stamps;
}

std::string describe(const Workload& workload, const Stamps& stamps, const Mismatches& first,
                     Bits found) {
  const Stamp& task = stamps.tasks[first.task];
  const auto& [storage, rank] = stamps.owners[first.task];
  const Tensor& tensor = workload.tensors[storage->tensor];
  const Shape& shape = storage->holding->layout->shape();
  const Index index = task.walk.at(first.item).from;
  std::string name = "tensor " + tensor.name;
  std::string where = fmt::format("padding at element {} of its buffer", index);
  if (task.pattern.kind != Pattern::Kind::zero) {
    if (storage->holding != &tensor.target) name = "the scales of " + name;
    if (tensor.count > 1) name += fmt::format(" (copy {})", index / volume(shape));
    where = fmt::format("index [{}]", fmt::join(unravel(index % volume(shape), shape), ", "));
  }
  const Bits poison = ~Bits{0} >> (64 - 8 * size_of(task.dtype));
  return fmt::format(
      "{}, rank {}, {}: expected {}, found {}", name, rank, where,
      to_real(from_real(stamp_value(task.pattern, index), task.dtype), task.dtype),
      found == poison ? "poison (no value arrived)" : fmt::to_string(to_real(found, task.dtype)));
}

}  // namespace restitch::hw
