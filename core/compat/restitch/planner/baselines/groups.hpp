#pragma once

#include "restitch/planner/groups.hpp"

// The released forms, which take a cluster in place of its topology.
namespace restitch {

std::vector<std::vector<Rank>> by_domain(const Cluster& cluster, std::span<const Rank> ranks);
std::vector<Rank> ring_from(const Cluster& cluster, Rank root, std::span<const Rank> ranks,
                            int channel);
void reduce_into(Builder& builder, const Cluster& cluster, int round, std::span<const Slot> terms,
                 Slot sum, Range range);
std::vector<Slot> all_reduce(Builder& builder, const Cluster& cluster, int round,
                             std::span<const Slot> terms, Range range);

}  // namespace restitch
