#include "restitch/program/buffers.hpp"

#include <map>

#include "restitch/problem/waves.hpp"

namespace restitch::program {
namespace {

std::size_t storage_index(int tensor, Side side) {
  return 2 * static_cast<std::size_t>(tensor) + (side == Side::target ? 1 : 0);
}

std::string buffer_key(const Storage& storage, const Shard& shard) {
  std::string key{storage.side == Side::source ? 's' : 't', storage.beside_staging ? 'q' : '-'};
  return key.append(storage.holding->buffer_prefix).append(shard.buffer_suffix);
}

}  // namespace

Storages::Storages(const Workload& workload) {
  using Role = Storage::Role;
  using Content = Storage::Content;
  std::map<std::pair<const Layout*, std::string>, int> by_source;
  for (int id = 0; id < std::ssize(workload.tensors); ++id) {
    const Tensor& t = workload.tensors[id];
    all_.push_back({id, Side::source, Role::input, Content::values, &t.source, t.source.dtype});
    all_.push_back({id, Side::target, Role::output, Content::values, &t.target, t.target.dtype});
    if (workload.quantizations.empty()) continue;
    by_source[{t.source.layout.get(), t.source.buffer_prefix}] = id;
  }
  const auto mark = [&](int tensor, const Quantization& q, Content content) {
    for (const Side side : {Side::source, Side::target}) {
      all_[storage_index(tensor, side)].quantization = &q;
      all_[storage_index(tensor, side)].content = content;
    }
  };
  const auto stage = [&](std::size_t index, int tensor) {
    all_[index].role = Role::staging;
    if (workload.waves > 1) all_[index].wave = workload.tensors[tensor].wave;
    return index;
  };
  for (const Quantization& q : workload.quantizations) {
    const bool early = q.side == Side::source;
    mark(q.tensor, q, early ? Content::codes : Content::values);
    const std::size_t staging = stage(storage_index(q.tensor, q.side), q.tensor);
    std::size_t kept = all_.size();
    if (q.gather >= 0) {
      mark(q.gather, q, Content::values);
      kept = stage(storage_index(q.gather, Side::target), q.gather);
    } else {
      all_.push_back({q.tensor, q.side, early ? Role::input : Role::output,
                      early ? Content::values : Content::codes,
                      q.kept.layout ? &q.kept : all_[staging].holding, q.stored, !q.kept.layout,
                      &q});
    }
    const std::size_t scales = all_.size();
    all_.push_back(
        {q.tensor, q.side, Role::output, Content::scales, &q.scales, q.scales.dtype, false, &q});
    quantized_.push_back({early ? kept : staging, early ? staging : kept, scales});
    if (!early) continue;
    stage(scales, q.tensor);
    const auto travels = by_source.find({q.scales.layout.get(), q.scales.buffer_prefix});
    if (travels == by_source.end()) continue;
    mark(travels->second, q, Content::scales);
    stage(storage_index(travels->second, Side::source), q.tensor);
  }
}

const Storage& Storages::of(int tensor, Side side) const {
  return all_[storage_index(tensor, side)];
}

Storages::Quantized Storages::of_quantization(std::size_t index) const {
  const auto [values, codes, scales] = quantized_[index];
  return {all_[values], all_[codes], all_[scales]};
}

BufferTable::BufferTable(const Workload& workload, const Storages& storages,
                         const std::vector<Rank>& ranks, const std::vector<Index>& scratch) {
  for (const Rank rank : ranks) {
    for (const Side side : {Side::source, Side::target}) add_side(workload, storages, rank, side);
    ranks_[rank].scratch = static_cast<int>(all_.size());
    Index bytes = scratch[rank];
    for (const Side side : {Side::source, Side::target})
      bytes = add_staging(workload, storages, rank, side, bytes);
    all_.push_back({rank, Space::scratch, Buffer::Role::staging, "", 0, DType::uint8, bytes});
  }
}

void BufferTable::add_side(const Workload& workload, const Storages& storages, Rank rank,
                           Side side) {
  auto& by_key = ranks_[rank].by_key;
  for (const Storage& storage : storages.all()) {
    if (storage.side != side || storage.wave != none) continue;
    for (const Shard* shard : storage.holding->layout->shards_of(rank)) {
      const auto first = static_cast<int>(all_.size());
      if (!by_key.try_emplace(buffer_key(storage, *shard), first).second) continue;
      for (Index copy = 0; copy < workload.tensors[storage.tensor].count; ++copy) {
        all_.push_back({rank, side == Side::source ? Space::source : Space::target, storage.role,
                        storage.holding->buffer_prefix + shard->buffer_suffix, copy, storage.dtype,
                        shard->buffer_elements,
                        workload.waves <= 1 && &storage != &storages.of(storage.tensor, side),
                        workload.on_host(side)});
      }
    }
  }
}

Index BufferTable::add_staging(const Workload& workload, const Storages& storages, Rank rank,
                               Side side, Index first) {
  if (workload.waves <= 1) return first;
  constexpr Index alignment = 16;
  std::vector<Index> ends(workload.waves, ceil_div(first, alignment) * alignment);
  for (const Storage& storage : storages.all()) {
    if (storage.side != side || storage.wave == none) continue;
    for (const Shard* shard : storage.holding->layout->shards_of(rank)) {
      if (ranks_[rank]
              .staged_at.try_emplace(buffer_key(storage, *shard), ends[storage.wave])
              .second)
        ends[storage.wave] +=
            staged_bytes(*storage.holding, *shard, workload.tensors[storage.tensor].count);
    }
  }
  return std::ranges::max(ends);
}

View BufferTable::view(const Storage& storage, const Shard& shard, Rank rank, Index copy,
                       const Tile& tile) const {
  if (storage.wave == none)
    return {find(storage, shard, rank) + static_cast<int>(copy), storage.dtype, tile.offset,
            tile.strides};
  const Index start = ranks_.at(rank).staged_at.at(buffer_key(storage, shard)) +
                      staged_bytes(*storage.holding, shard, copy);
  return {scratch(rank), storage.dtype, start / size_of(storage.dtype) + tile.offset, tile.strides};
}

int BufferTable::find(const Storage& storage, const Shard& shard, Rank rank) const {
  return ranks_.at(rank).by_key.at(buffer_key(storage, shard));
}

}  // namespace restitch::program
