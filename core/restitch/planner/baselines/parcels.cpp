#include "restitch/planner/baselines/parcels.hpp"

#include <fmt/core.h>

#include <tuple>
#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/base/limits.hpp"

namespace restitch {
namespace {

constexpr Index parcels_per_bucket = 4;
constexpr double messages_per_round = 32;  // on one link, however small they are

Index parts_for(const Format& format, Range range, Index bytes) {
  return ceil_div(
      range.size(),
      std::max<Index>(1, bytes / size_of(format.partial() ? format.source : format.wire)));
}

}  // namespace

Range aligned_part(const Format& format, Range whole, Index parts, Index index) {
  const Index unit = 16 / size_of(format.wire);
  const Index units = ceil_div(whole.size(), unit);
  if (units < parts) return even_part(whole, parts, index);
  const Range part = even_part({0, units}, parts, index);
  return intersect(whole, {whole.begin + part.begin * unit, whole.begin + part.end * unit});
}

std::vector<Range> cut_range(const Format& format, Range range, Index bytes) {
  const Index count = parts_for(format, range, bytes);
  refuse_if_above(static_cast<double>(count), limits::operations);
  std::vector<Range> parts;
  parts.reserve(count);
  for (Index i = 0; i < count; ++i) parts.push_back(aligned_part(format, range, count, i));
  return parts;
}

void refuse_if_above(double operations, Index max_operations) {
  if (operations <= static_cast<double>(max_operations)) return;
  throw NotApplicable(
      fmt::format("the plan needs more than the limit of {} operations; larger buckets need fewer",
                  max_operations));
}

std::vector<Parcel> interleaved_parcels(const Job& job, Index max_operations,
                                        const std::function<Index(const Stream&)>& min_parts) {
  const Demand& demand = job.demand;
  std::vector<std::tuple<double, std::size_t, Parcel>> keyed;
  double deliveries = 0;
  for (const Stream& stream : demand.streams) {
    const auto receivers = static_cast<double>(demand.missing(stream).size());
    if (receivers == 0) continue;
    const Index parts = std::min(stream.range.size(),
                                 std::max(min_parts ? min_parts(stream) : 1,
                                          parts_for(demand.format(stream), stream.range,
                                                    job.options().bucket / parcels_per_bucket)));
    refuse_if_above(deliveries += receivers * static_cast<double>(parts), max_operations);
    // Diagonals of the holder-by-needer table, so that senders start on different receivers. They
    // wrap round the shorter side, so that each has every holder and every needer.
    const std::size_t diagonal = static_cast<std::size_t>(stream.holders + stream.needers) %
                                 std::min(demand.holder_sets.size(), demand.needer_sets.size());
    for (int i = 0; i < parts; ++i) {
      keyed.emplace_back(
          static_cast<double>(i) / static_cast<double>(parts), diagonal,
          Parcel{&stream, aligned_part(demand.format(stream), stream.range, parts, i), i});
    }
  }
  std::ranges::stable_sort(keyed, {}, [](const auto& entry) {
    return std::pair{std::get<0>(entry), std::get<1>(entry)};
  });
  std::vector<Parcel> parcels;
  parcels.reserve(keyed.size());
  for (const auto& entry : keyed) parcels.push_back(std::get<2>(entry));
  return parcels;
}

RoundPacker::RoundPacker(const Job& job)
    : topology_(job.topology), links_(job.topology.links().size()) {
  const std::vector<Rank>& ranks = job.workload().ranks;
  const Wire wire = topology_.same_domain(ranks.front(), ranks.back())
                        ? topology_.fastest_nvlink(ranks)
                        : topology_.fastest_nic(ranks);
  round_seconds_ = static_cast<double>(job.options().bucket) / wire.bandwidth;
}

int RoundPacker::place(Rank from, std::span<const Rank> chain, Index bytes, int earliest) {
  route_.clear();
  for (const Rank to : chain) topology_.append_route(std::exchange(from, to), to, route_);
  const auto share = [&](LinkId link) {
    return std::clamp(
        static_cast<double>(bytes) / (topology_.links()[link].bandwidth * round_seconds_),
        1 / messages_per_round, 1.0);
  };
  constexpr double full = 1 + 1e-6;
  int round = earliest;
  for (const LinkId link : route_) round = std::max(round, links_[link].first_open);
  const auto has_room = [&](LinkId link) {
    const std::vector<double>& fill = links_[link].fill;
    return round >= std::ssize(fill) || fill[round] + share(link) <= full;
  };
  while (!std::ranges::all_of(route_, has_room)) ++round;
  for (const LinkId link : route_) {
    LinkRounds& rounds = links_[link];
    rounds.fill.resize(std::max<std::size_t>(rounds.fill.size(), round + 1));
    rounds.fill[round] += share(link);
    // A round is closed when it is full, or long past: that keeps the search short.
    constexpr int longest_search = 256;
    rounds.first_open = std::max(rounds.first_open, round - longest_search);
    while (rounds.first_open < std::ssize(rounds.fill) &&
           rounds.fill[rounds.first_open] + 1 / messages_per_round > full)
      ++rounds.first_open;
  }
  return round;
}

int LeastLoaded::choose(const Stream& stream, int contributor, Rank receiver, Index bytes) {
  const std::vector<Holder>& holders = job_.demand.holders(stream);
  const auto best = std::ranges::min_element(holders, {}, [&](const Holder& holder) {
    return std::tuple{contributor >= 0 && holder.contributor != contributor,
                      holder.rank != receiver, sent_[holder.rank],
                      !job_.topology.same_domain(holder.rank, receiver)};
  });
  if (best->rank != receiver) sent_[best->rank] += bytes;
  return static_cast<int>(best - holders.begin());
}

}  // namespace restitch
