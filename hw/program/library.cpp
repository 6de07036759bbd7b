#include "hw/program/library.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace restitch::hw {
namespace {

bool counts_per_rank(CollectiveOp op) {
  return op == CollectiveOp::reduce_scatter || op == CollectiveOp::all_gather;
}

bool reduces_values(CollectiveOp op) {
  using enum CollectiveOp;
  return op == all_reduce || op == reduce_scatter || op == reduce;
}

}  // namespace

bool has_nccl_function(CollectiveOp op) {
  using enum CollectiveOp;
  return reduces_values(op) || op == all_gather || op == broadcast || op == barrier;
}

std::string nccl_lacks(const Collective& collective) {
  const Index elements = collective.bytes / size_of(collective.dtype);
  if (counts_per_rank(collective.op) && elements % std::ssize(collective.ranks) != 0) {
    return fmt::format("NCCL needs equal parts, which {} elements on {} ranks are not", elements,
                       collective.ranks.size());
  }
  if (reduces_values(collective.op) && collective.dtype == DType::int16) {
    return "NCCL cannot reduce int16";
  }
  return "";
}

NcclCall nccl_call(const Resolver& resolver, Rank rank) {
  const Collective& collective = *resolver.job.workload().collective;
  if (collective.op == CollectiveOp::barrier) return {.op = collective.op};
  // NCCL ignores the buffer that only the root has.
  const auto start = [&](Side side) {
    const Storage& storage = resolver.storages.of(0, side);
    const bool has_buffer = storage.holding->layout->shard_of(rank) != nullptr;
    return has_buffer ? resolver.arena.buffer(storage, rank).start : 0;
  };
  const std::vector<Rank>& ranks = collective.ranks;
  const DType dtype = reduces_values(collective.op) ? collective.dtype : DType::uint8;
  const Index parts = counts_per_rank(collective.op) ? std::ssize(ranks) : 1;
  return {.op = collective.op,
          .input = start(Side::source),
          .output = start(Side::target),
          .count = collective.bytes / size_of(dtype) / parts,
          .dtype = dtype,
          .reduce = collective.reduce,
          .root = static_cast<int>(std::ranges::find(ranks, collective.root) - ranks.begin())};
}

std::vector<Operation> library_transfers(const Job& job) {
  std::vector<Operation> transfers;
  for (const Stream& stream : job.demand.streams) {
    const DType dtype = job.demand.format(stream).wire;
    const Place from{job.demand.holders(stream).front().rank, Space::source, dtype};
    for (const Rank needer : job.demand.needers(stream)) {
      for (const Piece& piece : job.demand.pieces_in(stream.range)) {
        transfers.push_back(
            {.range = piece.range, .from = from, .to = {{needer, Space::target, dtype}}});
      }
    }
  }
  return transfers;
}

float library_tolerance(const Collective& collective) {
  const std::size_t terms = collective.ranks.size();
  const bool rounds = reduces_values(collective.op) && collective.reduce == ReduceOp::avg &&
                      is_real(collective.dtype) && !std::has_single_bit(terms);
  if (!rounds) return 0;
  return std::ldexp(static_cast<float>(terms + 2),
                    -encoding_of(collective.dtype).fraction_bits - 1);
}

}  // namespace restitch::hw
