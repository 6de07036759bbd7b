// Each of the R domains that need a range gets one block of it from the sources. They then run
// Bruck's all-gather with two peers a round, since one peer may not fill a NIC, until each has a
// window of w blocks. From there on each sends only that window, to two new peers a round. So every
// round keeps all NICs busy in both directions, and a rank holds a few windows, never the range.

#include "restitch/planner/collective/scatter_gather.hpp"

#include <fmt/core.h>

#include <cmath>

#include "restitch/base/quantity.hpp"
#include "restitch/planner/collective/exchange.hpp"
#include "restitch/planner/collective/group.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::collective {
namespace {

/// With more, the last round's unpacking and sharing, which nothing hides, is under 3% anyway.
constexpr double most_gather_rounds = 32;
/// Rounds multiply a plan only up to this size, which takes the tool about ten seconds.
constexpr double affordable_operations = 1'000'000;
/// A rank holds its own window, which is half a round, and the arrivals of four rounds: one on the
/// network, one on NVLink, one being unpacked and one of slack. The next window is on its way,
/// and gaps take the rest.
constexpr Index rounds_in_scratch = 7;
/// A shorter round would be mostly latency.
constexpr Index least_round_bytes = Index{256} << 10;
constexpr Index aligned_elements = 16;  // NCCL copies a message byte by byte unless it is aligned

/// Ranks that all need one range, in teams that share it over NVLink.
struct Replicas {
  Range range;
  std::vector<Domain> teams;
  int stripes = 1;
  Index element_bytes = 1;

  [[nodiscard]] Index bytes() const { return range.size() * element_bytes; }
};

/// A team is a domain, or as much of a large one as it takes for its NICs to fill an NVLink.
Replicas replicas_of(const Job& job, Range range, const std::vector<Rank>& ranks) {
  const double nics_per_nvlink = std::ceil(job.topology.fastest_nvlink(ranks).bandwidth /
                                           job.topology.fastest_nic(ranks).bandwidth);
  Replicas replicas{.range = range,
                    .element_bytes = size_of(job.demand.format_at(range.begin).wire)};
  for (const Domain& domain : domains_of(job.topology, ranks)) {
    const auto teams = std::max<Index>(
        1, static_cast<Index>(static_cast<double>(domain.gateways.size()) / nics_per_nvlink));
    for (Index team = 0; team < teams; ++team) {
      const Range part = even_part({0, std::ssize(domain.members)}, teams, team);
      replicas.teams.push_back(
          domains_of(job.topology, std::span(domain.members).subspan(part.begin, part.size()))[0]);
    }
  }
  replicas.stripes = stripe_count(replicas.teams);
  return replicas;
}

/// Those that share most over NVLink come first, so that the others' rounds hide it.
std::vector<Replicas> find_replicas(const Job& job, bool reduced) {
  const Demand& demand = job.demand;
  if (reduced) return {replicas_of(job, {0, demand.positions()}, job.workload().ranks)};
  std::vector<Replicas> found;
  const Stream* previous = nullptr;
  for (const Stream& stream : demand.streams) {
    if (demand.format(stream).partial()) throw NotApplicable("it does not reduce a Partial");
    if (previous == nullptr || previous->needers != stream.needers ||
        previous->format != stream.format)
      found.push_back(replicas_of(job, stream.range, demand.needers(stream)));
    found.back().range.end = stream.range.end;
    previous = &stream;
  }
  std::ranges::stable_sort(found, std::greater(), &Replicas::stripes);
  return found;
}

/// The `parts` + 1 boundaries of parts that are even in units of `aligned_elements`.
std::vector<Index> aligned_bounds(Range range, Index parts) {
  std::vector<Index> bounds = even_bounds({0, ceil_div(range.size(), aligned_elements)}, parts);
  for (Index& bound : bounds) bound = std::min(range.end, range.begin + bound * aligned_elements);
  return bounds;
}

/// Adds one stripe's all-gather from `round` on, and returns the first round after those of the
/// network.
int gather_stripe(Spread& spread, int round, const Replicas& replicas, Index stripe,
                  std::span<const Index> bounds, Index window) {
  const Index count = std::ssize(replicas.teams);
  const auto gateway = [&](Index team) { return replicas.teams[team % count].gateway(stripe); };
  // Blocks are counted round the circle, so a run of them is one range or two.
  const auto ranges = [&](Index first, Index blocks) {
    first %= count;
    return std::array{Range{bounds[first], bounds[std::min(first + blocks, count)]},
                      Range{bounds[0], bounds[std::max<Index>(first + blocks - count, 0)]}};
  };
  const auto keep_and_share = [&](Index from, Index blocks) {
    for (Index team = 0; team < count; ++team) {
      for (const Range range : ranges(team + from, blocks)) {
        if (!range.empty()) spread.homes.push_back({range, gateway(team)});
        for (const Rank member : replicas.teams[team].members)
          spread.move(round, gateway(team), member, range);
      }
    }
  };
  for (Index team = 0; team < count; ++team)
    spread.origins.push_back({ranges(team, 1)[0], gateway(team)});
  if (window == 1) keep_and_share(0, 1);
  for (Index held = 1, more = 0; held < count; held += more) {
    more = std::min(2 * std::min(held, window), (held < window ? window : count) - held);
    const Index half = ceil_div(more, 2);
    for (Index team = 0; team < count; ++team) {
      for (const auto& [peer, blocks] :
           {std::pair{team + held, half}, {team + held + half, more - half}}) {
        for (const Range range : ranges(peer, blocks))
          spread.move(round, gateway(peer), gateway(team), range);
      }
    }
    ++round;
    if (held + more == window) keep_and_share(0, window);
    if (held >= window) keep_and_share(held, more);
  }
  return round;
}

class ScatterGather {
 public:
  ScatterGather(const Job& job, Index max_operations)
      : job_(job),
        op_(job.workload().collective ? job.workload().collective->op : CollectiveOp::all_gather),
        max_operations_(max_operations),
        all_(find_replicas(job, reduces(op_))),
        exchange_(job, max_operations, 1),
        free_from_(job.topology.gpus()),
        last_rounds_(job.topology.gpus()),
        sent_(job.topology.gpus()) {}

  Schedule run(Index scratch_bytes) && {
    const Index round_bytes = std::max<Index>(
        std::min(worthwhile_round_bytes(), scratch_bytes / rounds_in_scratch), least_round_bytes);
    require_room(round_bytes);
    const auto first_slices = static_cast<int>(ceil_div(most_scattered_bytes(), round_bytes));
    std::ranges::fill(last_rounds_, std::max(1, first_slices));
    for (const Replicas& replicas : all_) {
      // A round brings two windows, and a window is at least one block.
      const Index count = std::ssize(replicas.teams);
      const Index buckets = ceil_div(2 * replicas.bytes(), count * round_bytes);
      const Index window =
          std::clamp<Index>(count * round_bytes * buckets / (2 * replicas.bytes()), 1, count);
      const std::vector<Index> bounds = aligned_bounds(replicas.range, buckets);
      // Neighbouring buckets have the same holders, so each set of replicas starts elsewhere.
      const Index first = (&replicas - all_.data()) * buckets / std::ssize(all_);
      for (Index i = first; i < first + buckets; ++i)
        add_bucket(replicas, {bounds[i % buckets], bounds[i % buckets + 1]}, window, first_slices);
    }
    return std::move(exchange_).finish(
        fmt::format("a scatter, then an all-gather among the replicas in rounds of {}",
                    format_bytes(static_cast<double>(round_bytes))),
        1);
  }

 private:
  /// Of all ranks together, if each of `replicas` takes one round.
  [[nodiscard]] double operations_per_round(const Replicas& replicas) const {
    const auto members = static_cast<double>(replicas.teams[0].members.size());
    return static_cast<double>(replicas.teams.size()) * replicas.stripes * (1 + 2 * members) *
           (op_ == CollectiveOp::all_reduce ? 2 : 1);
  }

  /// What a rank takes in per round. More rounds cost their overhead, and shorten the last one's
  /// unpacking and sharing: the sum is least at the square root.
  [[nodiscard]] Index worthwhile_round_bytes() const {
    const Topology& topology = job_.topology;
    const std::vector<Rank>& ranks = job_.workload().ranks;
    const double nvlink = topology.fastest_nvlink(ranks).bandwidth;
    std::vector<Index> bytes(topology.gpus());
    std::vector<double> exposed(bytes.size());
    double operation_bytes = 0;
    for (const Replicas& replicas : all_) {
      const auto size = static_cast<double>(replicas.bytes());
      operation_bytes += size * operations_per_round(replicas);
      for (const Domain& team : replicas.teams) {
        for (const Rank rank : team.members) {
          bytes[rank] += replicas.bytes();
          exposed[rank] += 2 * size / topology.memory_bandwidth(rank) +
                           (team.members.size() > 1 ? size / nvlink : 0);
        }
      }
    }
    const double overhead = topology.host().per_bucket + topology.fastest_nic(ranks).latency;
    const double rounds =
        overhead == 0
            ? most_gather_rounds
            : std::clamp(std::sqrt(std::ranges::max(exposed) / overhead), 1.0, most_gather_rounds);
    return std::llround(std::max(static_cast<double>(std::ranges::max(bytes)) / rounds,
                                 operation_bytes / affordable_operations));
  }

  void require_room(Index round_bytes) const {
    double operations = 0;
    for (const Replicas& replicas : all_) {
      operations += operations_per_round(replicas) *
                    static_cast<double>(ceil_div(replicas.bytes(), round_bytes));
    }
    if (operations > static_cast<double>(max_operations_)) {
      throw NotApplicable(fmt::format("it would take about {:.0f} operations, and the limit is {}",
                                      operations, max_operations_));
    }
  }

  /// By one rank, which packs it first.
  [[nodiscard]] Index most_scattered_bytes() const {
    if (job_.workload().collective) return 0;
    std::vector<Index> bytes(job_.topology.gpus());
    for (const Stream& stream : job_.demand.streams) {
      const std::vector<Holder>& holders = job_.demand.holders(stream);
      for (const Holder& holder : holders)
        bytes[holder.rank] += job_.demand.wire_bytes(stream) / std::ssize(holders);
    }
    return std::ranges::max(bytes);
  }

  /// A rank gathers one bucket at a time, and meanwhile the next is scattered to it in slices.
  void add_bucket(const Replicas& replicas, Range bucket, Index window, int least_slices) {
    int slices = std::max(least_slices, 1);
    int start = 0;
    for (const Domain& team : replicas.teams) {
      for (const Rank rank : team.members) {
        start = std::max(start, free_from_[rank]);
        slices = std::max(slices, last_rounds_[rank]);
      }
    }
    if (reduces(op_)) slices = 0;
    start = std::max(start, slices);

    Spread spread;
    const Index count = std::ssize(replicas.teams);
    const std::vector<Index> bounds = aligned_bounds(bucket, replicas.stripes * count);
    int rounds = 1;
    for (Index stripe = 0; stripe < replicas.stripes; ++stripe) {
      rounds = std::max(rounds, gather_stripe(spread, 0, replicas, stripe,
                                              std::span(bounds).subspan(stripe * count), window));
    }
    if (op_ != CollectiveOp::all_reduce) add_scatter(spread, std::max(slices, 1));
    exchange_.add(std::move(spread), start);
    for (const Domain& team : replicas.teams) {
      for (const Rank rank : team.members) {
        free_from_[rank] = start + (op_ == CollectiveOp::all_reduce ? 2 * rounds + 1 : rounds);
        last_rounds_[rank] = static_cast<int>(ceil_div(count - window, 2 * window));
      }
    }
  }

  void add_scatter(Spread& spread, int most_slices) {
    constexpr Index least_slice_elements = Index{1} << 18;
    const Index slices =
        std::clamp<Index>(spread.origins[0].range.size() / least_slice_elements, 1, most_slices);
    for (const Block& block : spread.origins) {
      const std::vector<Index> bounds = aligned_bounds(block.range, slices);
      for (int slice = 0; slice < slices; ++slice) {
        const Range range{bounds[slice], bounds[slice + 1]};
        for (const Stream& stream : job_.demand.streams_in(range)) {
          const Range part = intersect(range, stream.range);
          if (part.empty()) continue;
          const Rank from = reduces(op_) ? job_.demand.needers(stream)[0]
                                         : least_busy_holder(stream, block.owner, part.size());
          spread.scatter.push_back({-1 - slice, from, block.owner, part});
        }
      }
    }
  }

  Rank least_busy_holder(const Stream& stream, Rank to, Index elements) {
    const Rank from =
        std::ranges::min(job_.demand.holders(stream), {}, [&](const Holder& holder) {
          return std::tuple{holder.rank != to, !job_.topology.same_domain(holder.rank, to),
                            sent_[holder.rank]};
        }).rank;
    sent_[from] += elements;
    return from;
  }

  const Job& job_;
  CollectiveOp op_;
  Index max_operations_;
  std::vector<Replicas> all_;
  Exchange exchange_;
  // By rank.
  std::vector<int> free_from_;    // the round after its last bucket
  std::vector<int> last_rounds_;  // of full length, in that bucket
  std::vector<Index> sent_;
};

}  // namespace

Schedule plan_scatter_gather(const Job& job, Index scratch_bytes, Index max_operations) {
  if (job.demand.streams.empty()) throw NotApplicable("there is nothing to gather");
  return ScatterGather(job, max_operations).run(scratch_bytes);
}

}  // namespace restitch::collective
