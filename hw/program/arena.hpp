#pragma once

#include <array>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "hw/kernel/walk.hpp"
#include "restitch/schedule/plan.hpp"

namespace restitch::hw {

/// One way in which ranks store a tensor: a side of it, what a quantised side really keeps, or its
/// scales.
struct Storage {
  enum class Role : std::uint8_t {
    input,    // stamped once
    staging,  // written by the run, and only read by it
    output,   // written by the run, and checked
  };
  enum class Content : std::uint8_t { values, codes, scales };

  int tensor = 0;
  Side side = Side::source;
  Role role = Role::input;
  Content content = Content::values;
  const Holding* holding = nullptr;
  DType dtype = DType::float32;
  bool beside_staging = false;                 // has the staging copy's layout and buffer names
  const Quantization* quantization = nullptr;  // that this tensor, or its weight, undergoes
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

/// Where the buffers of the ranks on one device lie in its one allocation. Inputs come first, so
/// that all else can be poisoned at a stroke.
class Arena {
 public:
  /// Buffers, and each of their copies, start at multiples of this many bytes.
  static constexpr Index alignment = 256;

  /// `scratch` is by rank, for the whole cluster.
  Arena(const Workload& workload, const Storages& storages, const std::vector<Rank>& ranks,
        const std::vector<Index>& scratch);

  struct Buffer {
    Address start = -1;
    Index copy_step = 0;  // bytes
    Index copies = 0;
  };

  /// The rank must have a shard in the storage.
  [[nodiscard]] const Buffer& buffer(const Storage& storage, Rank rank) const;
  [[nodiscard]] Address scratch(Rank rank) const { return ranks_.at(rank).scratch; }
  [[nodiscard]] Range written() const { return {inputs_end_, bytes_}; }
  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  struct OfRank {
    std::unordered_map<std::string, Buffer> buffers;
    Address scratch = 0;
  };

  Address reserve(Index bytes);

  std::map<Rank, OfRank> ranks_;
  Address inputs_end_ = 0;
  Index bytes_ = 0;
};

}  // namespace restitch::hw
