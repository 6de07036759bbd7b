#include "restitch/program/library.hpp"

#include <fmt/core.h>

namespace restitch::program {
namespace {

bool counts_per_rank(CollectiveOp op) {
  return op == CollectiveOp::reduce_scatter || op == CollectiveOp::all_gather;
}

}  // namespace

bool reduces_values(CollectiveOp op) {
  using enum CollectiveOp;
  return op == all_reduce || op == reduce_scatter || op == reduce;
}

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
  const auto buffer_on = [&](Side side) {
    const Storage& storage = resolver.storages.of(0, side);
    for (const Shard* shard : storage.holding->layout->shards_of(rank)) {
      return resolver.buffers.find(storage, *shard, rank);
    }
    return none;
  };
  const std::vector<Rank>& ranks = collective.ranks;
  const DType dtype = reduces_values(collective.op) ? collective.dtype : DType::uint8;
  const Index parts = counts_per_rank(collective.op) ? std::ssize(ranks) : 1;
  return {.op = collective.op,
          .input = buffer_on(Side::source),
          .output = buffer_on(Side::target),
          .count = collective.bytes / size_of(dtype) / parts,
          .dtype = dtype,
          .reduce = collective.reduce,
          .root = collective.root};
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

}  // namespace restitch::program
