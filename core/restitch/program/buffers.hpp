#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "restitch/program/program.hpp"

namespace restitch::program {

/// One way in which ranks store a tensor: a side of it, what a quantised side really keeps, or its
/// scales.
struct Storage {
  using Role = Buffer::Role;
  enum class Content : std::uint8_t { values, codes, scales };

  int tensor = 0;
  Side side = Side::source;
  Role role = Role::input;
  Content content = Content::values;
  const Holding* holding = nullptr;
  DType dtype = DType::float32;
  bool beside_staging = false;                 // has the staging copy's layout and buffer names
  const Quantization* quantization = nullptr;  // that this tensor, or its weight, undergoes
  int wave = none;  // where there are several, that of a staging copy, which then lies in scratch
};

/// Every Storage of a workload, which must outlive it.
class Storages {
 public:
  struct Quantized {
    const Storage& values;
    const Storage& codes;
    const Storage& scales;
  };

  explicit Storages(const Workload& workload);

  [[nodiscard]] const std::vector<Storage>& all() const { return all_; }
  /// What operations read or write of the tensor.
  [[nodiscard]] const Storage& of(int tensor, Side side) const;
  [[nodiscard]] Quantized of_quantization(std::size_t index) const;

 private:
  std::vector<Storage> all_;
  std::vector<std::array<std::size_t, 3>> quantized_;
};

/// The buffers of some ranks, in the order in which their program lists them: each rank's sources,
/// targets and scratch.
class BufferTable {
 public:
  /// `scratch` is by rank, for the whole cluster.
  BufferTable(const Workload& workload, const Storages& storages, const std::vector<Rank>& ranks,
              const std::vector<Index>& scratch);

  [[nodiscard]] const std::vector<Buffer>& all() const { return all_; }
  /// The first copy. The shard must be one of the rank's in the storage.
  [[nodiscard]] int find(const Storage& storage, const Shard& shard, Rank rank) const;
  /// A tile of one copy, wherever the storage lies.
  [[nodiscard]] View view(const Storage& storage, const Shard& shard, Rank rank, Index copy,
                          const Tile& tile) const;
  [[nodiscard]] int scratch(Rank rank) const { return ranks_.at(rank).scratch; }

 private:
  struct OfRank {
    std::unordered_map<std::string, int> by_key;
    std::unordered_map<std::string, Index> staged_at;  // bytes into scratch
    int scratch = none;
  };

  void add_side(const Workload& workload, const Storages& storages, Rank rank, Side side);
  /// Lays the side's staging copies of each wave out from `first` on, and returns where they end.
  Index add_staging(const Workload& workload, const Storages& storages, Rank rank, Side side,
                    Index first);

  std::vector<Buffer> all_;
  std::unordered_map<Rank, OfRank> ranks_;
};

}  // namespace restitch::program
