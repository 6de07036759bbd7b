#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "restitch/schedule/plan.hpp"

// One rank's part of a plan, in terms of its own buffers and its peers. The back ends run it, the
// export prints it, and the simulator times its groups. Running the steps one after another, as
// listed, is correct and cannot deadlock; so is starting each as soon as its `after` has ended.
namespace restitch::program {

inline constexpr int none = -1;

/// One run of memory that the caller provides, aligned to its dtype (scratch to 16 bytes). No two
/// may overlap.
struct Buffer {
  enum class Role : std::uint8_t {
    input,    // never written
    staging,  // means nothing before or after a run: scratch, or a weight on its way to or from FP8
    output,   // what no step writes stays as it was
  };

  Rank rank = 0;
  Space space = Space::source;
  Role role = Role::input;
  std::string name;  // empty for scratch; a staging copy has the name of the weight's own buffer
  Index copy = 0;    // the copies of a tensor with a `count` follow one another
  DType dtype = DType::uint8;
  Index elements = 0;
  bool only_quantized = false;  // no message or copy touches it
  bool on_host = false;         // pinned, and touched only by kernels

  [[nodiscard]] Index bytes() const { return elements * size_of(dtype); }
};

/// Strided elements of a buffer. Offset and strides count elements of `dtype`.
struct View {
  int buffer = none;
  DType dtype = DType::uint8;
  Index offset = 0;
  std::vector<Index> strides;
};

struct Move {
  enum class Kind : std::uint8_t {
    copy,    // casts where the dtypes differ
    reduce,  // to = op(to, from)
    divide,  // to = from / divisor; integers round towards zero
    zero,    // `from` is `to`
  };

  Kind kind = Kind::copy;
  Shape shape;
  View from;
  View to;
  ReduceOp op = ReduceOp::sum;
  int divisor = 1;
};

/// Turns a matrix into codes and a scale for each block, such that value = code * scale and
/// the block's largest magnitude gets the largest code. Blocks at the far edges may be short.
/// Scales of dtype uint8 are exponents of two, biased by 127, and are rounded up.
struct Quantize {
  Shape shape;
  View values;
  View codes;
  View scales;
  Index block = 1;  // rows
  // Where the rows of a block are stored apart, `parts` consecutive entries make up one row of
  // blocks, and have the same scales.
  int part = 0;
  int parts = 1;
  Index block_columns = 1;
};

/// Local work with no order within it.
struct Kernel {
  std::vector<Move> moves;
  std::vector<Quantize> quantizes;
};

/// One end of a send and its receive. Those of one lane between two ranks match in order.
struct Message {
  bool sends = false;
  Rank rank = 0;
  Rank peer = 0;
  int buffer = none;  // none for a signal, which has no bytes
  Index offset = 0;   // bytes
  Index bytes = 0;
  int id = 0;         // the same at both ends, and nowhere else
  int operation = 0;  // of the plan
};

/// NCCL's own collective over all ranks, in the order that the collective lists them.
struct NcclCall {
  CollectiveOp op = CollectiveOp::all_reduce;
  int input = none;  // buffers
  int output = none;
  Index count = 0;  // as NCCL's function takes it
  DType dtype = DType::float32;
  ReduceOp reduce = ReduceOp::sum;
  Rank root = 0;
};

/// One NCCL group, one NCCL collective, or kernels that run one after another. The messages of an
/// `nvlink` step stay within one NVLink domain.
struct Step {
  Lane lane = Lane::local;
  int round = 0;  // the same at both ends of a message
  /// For each lane, the earlier step to wait for. On this step's own lane, the previous one.
  std::array<int, lane_count> after{none, none, none, none};
  std::vector<int> operations;  // of the plan, ascending
  std::vector<Message> messages;
  std::optional<NcclCall> call;
  std::vector<Kernel> kernels;
};

struct Program {
  std::vector<Rank> ranks;  // one, but where the validator lets ranks share a device
  std::vector<Buffer> buffers;
  std::vector<Step> steps;  // by round, then lane: the one order in which all ranks issue work
};

/// Makes no other rank's program. The plan must be verified. Throws InputError for a rank that is
/// not part of the job, or that lacks part of a block that it must quantise.
Program lower(const Plan& plan, Rank rank);

}  // namespace restitch::program
