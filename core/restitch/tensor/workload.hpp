#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/tensor/layout.hpp"

namespace restitch {

enum class Side : std::uint8_t { source, target };

/// One side of a tensor. A rank's buffer is named `buffer_prefix` + its shard's `buffer_suffix`;
/// tensors that give one rank the same name on the same side share that buffer.
struct Holding {
  LayoutPtr layout;
  DType dtype = DType::float32;
  std::string buffer_prefix;
};

/// A tensor whose buffers differ in dtype is several entries in a row, which have its name and
/// divide its target's tiles among them.
struct Tensor {
  std::string name;
  Index count = 1;  // copies, each with buffers of its own
  Holding source;
  Holding target;
  int stage = 0;  // the source's pipeline stage
  int wave = 0;
  bool gathers = false;  // its target is only where the source brings blocks together to quantise

  [[nodiscard]] const Shape& shape() const { return source.layout->shape(); }
  [[nodiscard]] const Holding& on(Side side) const {
    return side == Side::source ? source : target;
  }
};

/// A tensor that `side` quantises in blocks. That side's Holding is then a staging copy,
/// which counts as extra memory: the source fills it from `stored` before its wave is sent, and the
/// target turns it into `stored` once its wave has arrived. Scales that travel are also a Tensor of
/// their own.
struct Quantization {
  int tensor = 0;
  Side side = Side::target;
  DType stored = DType::float8_e4m3fn;
  Index block = 128;
  Holding scales;  // on `side`; exponents of two, biased by 127, where their dtype is uint8
  Index block_columns = 0;  // 0: as `block`, which counts rows
  std::string scales_name;
  /// What the side really stores, where the staging copy has another layout.
  Holding kept;
  int gather = -1;  // the tensor whose target has the source's values in whole blocks

  [[nodiscard]] Shape block_shape() const {
    return {block, block_columns > 0 ? block_columns : block};
  }
};

enum class CollectiveOp : std::uint8_t {
  all_reduce,
  reduce_scatter,
  all_gather,
  all_to_all,
  all_to_all_v,
  broadcast,
  reduce,
  gather,
  scatter,
  send_recv,
  barrier,
};

struct Collective {
  CollectiveOp op = CollectiveOp::all_reduce;
  std::vector<Rank> ranks;
  Index bytes = 0;  // the size column of nccl-tests
  DType dtype = DType::float32;
  ReduceOp reduce = ReduceOp::sum;
  Rank root = 0;
  std::vector<std::vector<Index>> counts;  // all_to_all_v: elements, sender by receiver
};

struct ModelSummary {
  std::string name;
  Index parameters = 0;
  Index tensors = 0;
};

/// What is to be moved. Redistributions, collectives and weight syncs all come down to tensors.
struct Workload {
  std::vector<Tensor> tensors;
  std::vector<Quantization> quantizations;
  std::vector<Rank> ranks;  // of the job, ascending; only these may relay
  std::optional<Collective> collective;
  std::optional<ModelSummary> model;
  std::vector<std::string> notes;  // for the report: what its front end assumed
  // The ranks of each side in that side's own order; empty where only the layouts tell.
  std::vector<Rank> source_ranks;
  std::vector<Rank> target_ranks;
  // Whether a side's buffers lie in pinned host memory, behind each rank's PCIe link.
  bool source_on_host = false;
  bool target_on_host = false;
  // GPU memory that other things hold on each rank of a side, such as a KV cache.
  Index source_reserved = 0;
  Index target_reserved = 0;
  /// Waves of tensors move one after another, and use the same memory for their staging copies. 0
  /// leaves their number to `make_job`.
  int waves = 0;

  [[nodiscard]] bool on_host(Side side) const {
    return side == Side::source ? source_on_host : target_on_host;
  }
  /// The index of the named tensor, or for an empty name that of the first one that moves.
  /// Throws InputError.
  [[nodiscard]] int find_tensor(std::string_view name) const;
  /// The tensors as their sides store them, without what only quantising adds to the job.
  [[nodiscard]] std::vector<Tensor> stored_tensors() const;
  /// By rank, for ranks 0 to `gpus` - 1. A rank of both sides has both reserves.
  [[nodiscard]] std::vector<Index> reserved_bytes(int gpus) const;
  /// Whether an earlier entry of the same tensor has the same source.
  [[nodiscard]] bool repeats_source(int tensor) const;
};

}  // namespace restitch
