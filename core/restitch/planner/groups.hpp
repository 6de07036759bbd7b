#pragma once

#include <span>
#include <vector>

#include "restitch/schedule/builder.hpp"

// The NCCL collectives that baselines call on a group of ranks.
namespace restitch {

/// `ranks` split by NVLink domain, in the order given.
std::vector<std::vector<Rank>> by_domain(const Topology& topology, std::span<const Rank> ranks);

/// The order in which a ring from `root` visits the others: domain by domain, entering each at its
/// `channel`-th rank, so that different channels cross the network on different NICs.
std::vector<Rank> ring_from(const Topology& topology, Rank root, std::span<const Rank> ranks,
                            int channel);

/// Values that can be sent from `round` on.
struct Ready {
  int round = 0;
  Slot slot{};
};

/// Adds up terms on one rank as they arrive, into the first that arrived in a partial slot of its
/// own. `own` terms are there from the start and stay unchanged.
Ready add_up(Builder& builder, std::span<const Slot> own, std::vector<Ready> arrived, Range range);

inline constexpr int reduce_rounds = 2;
inline constexpr int all_reduce_rounds = 4;

/// Sums the terms within each domain, then across domains, into the slot `sum`.
void reduce_into(Builder& builder, const Topology& topology, int round, std::span<const Slot> terms,
                 Slot sum, Range range);

/// A reduce-scatter and an all-gather, in the source's dtype. Returns each term's rank's slot of
/// the sum.
std::vector<Slot> all_reduce(Builder& builder, const Topology& topology, int round,
                             std::span<const Slot> terms, Range range);

/// The finished values of part of a stream on its `holder`-th holder: its source, or for a Partial
/// what its group's all-reduce leaves there.
Ready finished_at(Builder& builder, const Job& job, int round, const Stream& stream, int holder,
                  Range range);

}  // namespace restitch
