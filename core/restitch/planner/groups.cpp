#include "restitch/planner/groups.hpp"

#include <map>
#include <utility>

#include "restitch/stamps/replicas.hpp"

namespace restitch {
namespace {

/// Indices of the slots, split by NVLink domain.
std::vector<std::vector<int>> slots_by_domain(const Builder& builder, const Topology& topology,
                                              std::span<const Slot> slots) {
  std::map<int, std::vector<int>> members;
  for (int i = 0; i < std::ssize(slots); ++i)
    members[topology.domain_of(builder.rank_of(slots[i]))].push_back(i);
  std::vector<std::vector<int>> domains;
  domains.reserve(members.size());
  for (auto& entry : members) domains.push_back(std::move(entry.second));
  return domains;
}

/// Sends every term to the rank of `sum`, which must have one of them, and adds them up there.
void gather_and_add(Builder& builder, int round, const std::vector<Slot>& terms, Slot sum,
                    Range range) {
  const Rank rank = builder.rank_of(sum);
  std::vector<Slot> addends;
  bool filled = false;
  for (const Slot term : terms) {
    if (builder.rank_of(term) == rank) {
      addends.push_back(term);
    } else if (!std::exchange(filled, true)) {
      builder.send(round, term, sum, range);
    } else {
      addends.push_back(builder.partial(rank, range));
      builder.send(round, term, addends.back(), range);
    }
  }
  for (const Slot addend : addends) {
    if (std::exchange(filled, true)) {
      builder.reduce(round, addend, sum, range);
    } else {
      builder.send(round, addend, sum, range);
    }
  }
}

/// The place of the slot `owner` among those of its domain.
std::size_t channel_of(const std::vector<std::vector<int>>& domains, int owner) {
  for (const std::vector<int>& domain : domains) {
    if (const auto found = std::ranges::find(domain, owner); found != domain.end())
      return found - domain.begin();
  }
  return 0;
}

}  // namespace

std::vector<std::vector<Rank>> by_domain(const Topology& topology, std::span<const Rank> ranks) {
  std::vector<std::vector<Rank>> domains;
  std::map<int, std::size_t> index;
  for (const Rank rank : ranks) {
    const auto [entry, is_new] = index.emplace(topology.domain_of(rank), domains.size());
    if (is_new) domains.emplace_back();
    domains[entry->second].push_back(rank);
  }
  return domains;
}

std::vector<Rank> ring_from(const Topology& topology, Rank root, std::span<const Rank> ranks,
                            int channel) {
  std::vector<std::vector<Rank>> domains = by_domain(topology, ranks);
  const int home = topology.domain_of(root);
  std::ranges::sort(domains, {}, [&](const auto& members) {
    return (topology.domain_of(members[0]) - home + topology.domains()) % topology.domains();
  });
  std::vector<Rank> ring;
  for (std::vector<Rank>& members : domains) {
    const auto after_root = std::ranges::find(members, root);
    std::ranges::rotate(members, after_root != members.end()
                                     ? after_root
                                     : members.begin() + channel % std::ssize(members));
    std::ranges::copy_if(members, std::back_inserter(ring),
                         [&](Rank rank) { return rank != root; });
  }
  return ring;
}

Ready add_up(Builder& builder, std::span<const Slot> own, std::vector<Ready> arrived, Range range) {
  std::ranges::stable_sort(arrived, {}, &Ready::round);
  const Slot sum = arrived.front().slot;
  for (const Slot term : own) builder.reduce(arrived.front().round - 1, term, sum, range);
  for (const Ready& term : std::span(arrived).subspan(1))
    builder.reduce(term.round - 1, term.slot, sum, range);
  return {arrived.back().round, sum};
}

void reduce_into(Builder& builder, const Topology& topology, int round, std::span<const Slot> terms,
                 Slot sum, Range range) {
  const std::vector<std::vector<int>> domains = slots_by_domain(builder, topology, terms);
  const auto owner = std::ranges::find(terms, builder.rank_of(sum),
                                       [&](Slot slot) { return builder.rank_of(slot); });
  const std::size_t channel = channel_of(domains, static_cast<int>(owner - terms.begin()));
  if (domains.size() == 1)
    return gather_and_add(builder, round, {terms.begin(), terms.end()}, sum, range);
  std::vector<Slot> subtotals;
  for (const std::vector<int>& domain : domains) {
    std::vector<Slot> local;
    local.reserve(domain.size());
    for (const int member : domain) local.push_back(terms[member]);
    const Slot collector = local[channel % local.size()];
    subtotals.push_back(local.size() == 1 ? collector
                                          : builder.partial(builder.rank_of(collector), range));
    if (local.size() > 1) gather_and_add(builder, round, local, subtotals.back(), range);
  }
  gather_and_add(builder, round + 1, subtotals, sum, range);
}

std::vector<Slot> all_reduce(Builder& builder, const Topology& topology, int round,
                             std::span<const Slot> terms, Range range) {
  const std::vector<std::vector<int>> domains = slots_by_domain(builder, topology, terms);
  std::vector<Slot> sums;
  for (const Slot term : terms) sums.push_back(builder.partial(builder.rank_of(term), range));
  for (int owner = 0; owner < std::ssize(terms); ++owner) {
    const Range slice = even_part(range, std::ssize(terms), owner);
    if (slice.empty()) break;
    reduce_into(builder, topology, round, terms, sums[owner], slice);
    const std::size_t channel = channel_of(domains, owner);
    for (const std::vector<int>& domain : domains) {
      const int entry = domain[channel % domain.size()];
      if (entry != owner) builder.send(round + 2, sums[owner], sums[entry], slice);
      for (const int member : domain) {
        if (member != entry) builder.send(round + 3, sums[entry], sums[member], slice);
      }
    }
  }
  return sums;
}

Ready finished_at(Builder& builder, const Job& job, int round, const Stream& stream, int holder,
                  Range range) {
  const std::vector<Holder>& holders = job.demand.holders(stream);
  if (!job.demand.format(stream).partial())
    return {round, builder.source(holders[holder].rank, range)};
  std::vector<Slot> terms;
  for (const Rank rank : reduce_group(holders, holder))
    terms.push_back(builder.source(rank, range));
  const Slot sum =
      all_reduce(builder, job.topology, round, terms, range)[holders[holder].contributor];
  return {round + all_reduce_rounds, builder.complete(round + all_reduce_rounds - 1, sum, false)};
}

}  // namespace restitch
