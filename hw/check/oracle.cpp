#include "hw/check/oracle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "restitch/program/library.hpp"

namespace restitch::hw {
namespace {

using program::Storage;

/// Whole numbers from 0 to this are exact in the dtype, and none of them is the poison.
std::uint32_t exact_limit(DType dtype) {
  constexpr int widest = 24;
  const Encoding encoding = encoding_of(dtype);
  if (is_real(dtype)) return 1U << std::min(encoding.fraction_bits + 1, widest);
  if (dtype == DType::boolean) return 1;
  if (dtype == DType::uint8) return 254;
  return (1U << std::min(8 * encoding.bytes - 1, widest)) - 1;
}

/// Tensors of one name may share source buffers, so they get the same values, which must suit the
/// dtypes of all of them.
struct Values {
  std::uint32_t tensor = 0;  // the first of that name
  std::uint32_t limit = ~0U;
  bool real = true;
};
using ValuesByName = std::unordered_map<std::string_view, Values>;

ValuesByName values_by_name(const Workload& workload) {
  ValuesByName all;
  for (std::uint32_t id = 0; id < workload.tensors.size(); ++id) {
    const Tensor& tensor = workload.tensors[id];
    Values& values = all.try_emplace(tensor.name, Values{id}).first->second;
    for (const DType dtype : {tensor.source.dtype, tensor.target.dtype}) {
      values.limit = std::min(values.limit, exact_limit(dtype));
      values.real = values.real && is_real(dtype);
    }
  }
  return all;
}

Pattern quantized_pattern(const Workload& workload, const ValuesByName& by_name,
                          const Storage& storage) {
  const Quantization& q = *storage.quantization;
  const Tensor& weight = workload.tensors[q.tensor];
  const DType codes = q.side == Side::source ? weight.source.dtype : q.stored;
  const Shape& shape = weight.shape();
  constexpr std::array kinds{Pattern::Kind::weight, Pattern::Kind::code, Pattern::Kind::scale};
  return {.kind = kinds[static_cast<int>(storage.content)],
          .source = codes,
          .real = is_real(codes),
          .tensor = by_name.at(weight.name).tensor,
          .limit = exact_limit(codes),
          .rows = static_cast<std::uint32_t>(shape[0]),
          .columns = static_cast<std::uint32_t>(shape[1]),
          .block = static_cast<std::uint32_t>(q.block),
          .block_columns = static_cast<std::uint32_t>(q.block_shape()[1]),
          .exponents = !is_real(q.scales.dtype)};
}

Pattern pattern_of(const Workload& workload, const ValuesByName& by_name, const Storage& storage,
                   const Shard& shard) {
  if (storage.quantization != nullptr) return quantized_pattern(workload, by_name, storage);
  const Tensor& tensor = workload.tensors[storage.tensor];
  const Reduction& reduction = tensor.source.layout->reduction();
  const Values& values = by_name.at(tensor.name);
  const bool term = storage.side == Side::source;
  return {.kind = term ? Pattern::Kind::term : Pattern::Kind::result,
          .op = reduction.op,
          .source = tensor.source.dtype,
          .real = values.real,
          .tensor = values.tensor,
          .limit = values.limit,
          .contributors = static_cast<std::uint32_t>(reduction.contributors),
          .contributor = static_cast<std::uint32_t>(term ? shard.contributor : 0),
          .divisor = static_cast<std::uint32_t>(reduction.divisor)};
}

void add_shard_stamps(const Workload& workload, const Stamps::Owner& owner, const Shard& shard,
                      const Pattern& values, const Memory& memory, Stamps& stamps) {
  const Storage& storage = *owner.storage;
  const Index bytes = size_of(storage.dtype);
  const Index copies = workload.tensors[storage.tensor].count;
  const Address first = address_of(memory[owner.buffer]);
  const Index copy_step = copies > 1 ? address_of(memory[owner.buffer + 1]) - first : 0;
  const Shape& shape = storage.holding->layout->shape();
  const auto add = [&](const Pattern& pattern, Ends start, const std::vector<Axis>& axes) {
    for (const Walk& walk : make_walks(start, axes)) {
      stamps.tasks.push_back({walk, pattern, storage.dtype});
      stamps.owners.push_back(owner);
    }
  };
  const std::vector<Index> index_steps = row_major_strides(shape);
  for (const Tile& tile : shard.tiles) {
    Ends start{0, first + tile.offset * bytes};
    std::vector<Axis> axes{{copies, {volume(shape), copy_step}}};
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      start.from += tile.box[dim].begin * index_steps[dim];
      axes.push_back({tile.box[dim].size(), {index_steps[dim], tile.strides[dim] * bytes}});
    }
    add(values, start, axes);
  }
  if (storage.role != Storage::Role::output) return;
  for (const Range padding : shard.padding) {
    add({.kind = Pattern::Kind::fill, .limit = 0}, {padding.begin, first + padding.begin * bytes},
        {{copies, {0, copy_step}}, {padding.size(), {1, bytes}}});
  }
}

}  // namespace

Index Stamps::bytes() const {
  Index total = 0;
  for (const Stamp& task : tasks) total += Index{task.walk.items()} * size_of(task.dtype);
  return total;
}

Stamps make_stamps(const Workload& workload, const program::Storages& storages,
                   const program::BufferTable& buffers, const Memory& memory,
                   const std::vector<Rank>& ranks, program::Buffer::Role role) {
  const ValuesByName by_name = values_by_name(workload);
  Stamps stamps;
  for (const Rank rank : ranks) {
    for (const Storage& storage : storages.all()) {
      if (storage.role != role) continue;
      for (const Shard* shard : storage.holding->layout->shards_of(rank)) {
        add_shard_stamps(workload, {&storage, rank, buffers.find(storage, *shard, rank)}, *shard,
                         pattern_of(workload, by_name, storage, *shard), memory, stamps);
      }
    }
  }
  return stamps;
}

float library_tolerance(const Collective& collective) {
  const std::size_t terms = collective.ranks.size();
  const bool rounds = program::reduces_values(collective.op) &&
                      collective.reduce == ReduceOp::avg && is_real(collective.dtype) &&
                      !std::has_single_bit(terms);
  if (!rounds) return 0;
  return std::ldexp(static_cast<float>(terms + 2),
                    -encoding_of(collective.dtype).fraction_bits - 1);
}

std::string describe(const Workload& workload, const Stamps& stamps, const Mismatches& first,
                     Bits found) {
  const Stamp& task = stamps.tasks[first.task];
  const auto& [storage, rank, buffer] = stamps.owners[first.task];
  const Tensor& tensor = workload.tensors[storage->tensor];
  const Shape& shape = storage->holding->layout->shape();
  const Index index = task.walk.at(first.item).from;
  std::string name = "tensor " + tensor.name;
  std::string where = fmt::format("padding at element {} of its buffer", index);
  if (task.pattern.kind != Pattern::Kind::fill) {
    if (storage->content == Storage::Content::scales && storage->holding != &tensor.target)
      name = "the scales of " + name;
    if (tensor.count > 1) name += fmt::format(" (copy {})", index / volume(shape));
    where = fmt::format("index [{}]", fmt::join(unravel(index % volume(shape), shape), ", "));
  }
  const Bits poison = ~Bits{0} >> (64 - 8 * size_of(task.dtype));
  return fmt::format(
      "{}, rank {}, {}: expected {}, found {}", name, rank, where,
      to_real(stamp_bits(task.pattern, task.dtype, index), task.dtype),
      found == poison ? "poison (no value arrived)" : fmt::to_string(to_real(found, task.dtype)));
}

}  // namespace restitch::hw
