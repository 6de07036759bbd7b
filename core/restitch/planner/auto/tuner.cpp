#include "restitch/planner/auto/tuner.hpp"

#include <cmath>
#include <utility>

#include "restitch/base/progress.hpp"
#include "restitch/planner/auto/ways.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

// Effort.
constexpr double most_effort = 1'000'000;  // operations built in all: a few seconds
constexpr double capped_effort_factor = 2;
constexpr double first_hops = 25'000;  // keeps the first plan quick
/// The loss to the floor that is worth the last of the effort. Less effort needs less, by squares.
constexpr double loss_worth_all_effort = 0.12;
constexpr double gain_to_go_on = 0.002;  // to go on in one direction

// Chunks and rounds.
constexpr double least_rounds = 32;  // one lost round then costs 3%
constexpr int most_chunks_per_round = 8;
constexpr int long_ring = 8;  // in domains; filling a longer one takes a share of the time
constexpr double rounds_per_ring_domain = 16;
constexpr int deep_backlog = 8;  // rounds, for where one slow hop would otherwise stall a ring
/// Scratch is written in one round, passed on in the next, and unpacked in a third.
constexpr double live_rounds = 3;
/// Scratch falls a little more slowly than the chunk size, as chunks fit streams less evenly.
constexpr double shrink_margin = 0.93;

}  // namespace

Tuner::Tuner(const Job& job, const Pace& pace, Candidates& candidates, int waves)
    : job_(job),
      pace_(pace),
      candidates_(candidates),
      waves_(waves),
      least_chunk_(std::max(least_chunk_bytes,
                            static_cast<Index>(pace.delivered_bytes * waves / most_hops))),
      best_(pace.mixed ? Tuning{least_chunk_} : uniform_tuning()) {}

Index Tuner::affordable_chunk(double bytes) const {
  return std::max(least_chunk_, static_cast<Index>(bytes));
}

double Tuner::expected_operations() const {
  const std::optional<Collective>& collective = job_.workload().collective;
  const auto hops_per_stream =
      collective && !is_point_to_point(collective->op) ? collective->ranks.size() : 1;
  return 2 * pace_.delivered_bytes / static_cast<double>(best_.chunk_bytes) +
         static_cast<double>(job_.demand.streams.size() * hops_per_stream);
}

bool Tuner::is_worth(double operations) const {
  const double effort =
      (effort_ + operations * waves_) / most_effort / (cap_binds_ ? capped_effort_factor : 1);
  return effort <= 1 &&
         candidates_.best_seconds() >
             (Candidates::as_good + loss_worth_all_effort * effort * effort) * pace_.horizon;
}

bool Tuner::offer(Tuning tuning) {
  const double before = best_seconds_;
  while (tried_.insert(tuning).second) {
    report_progress("planning", std::min(1.0, effort_ / most_effort));
    Schedule schedule = plan_pipeline(job_, pace_, tuning);
    last_operations_ = static_cast<double>(schedule.operations.size());
    effort_ += last_operations_ * waves_;
    const double excess = candidates_.share_of_cap(
        schedule, tuning.chunk_bytes == least_chunk_ && tuning.idle_rounds == 0);
    if (excess <= 1) {
      const double seconds = candidates_.offer(std::move(schedule));
      if (seconds < best_seconds_) std::tie(best_, best_seconds_) = std::pair{tuning, seconds};
      break;
    }
    // Smaller chunks would not make up for what this variant already loses.
    if (!candidates_.empty() && estimate_seconds(job_, schedule) >= candidates_.best_seconds())
      break;
    const double shrink = (live_rounds + tuning.idle_rounds) / live_rounds / excess;
    if (std::exchange(tuning.idle_rounds, 0) > 0 && shrink >= 1) continue;
    cap_binds_ = true;
    if (!candidates_.empty() && !is_worth(last_operations_ / shrink)) break;
    tuning.chunk_bytes =
        affordable_chunk(shrink_margin * static_cast<double>(tuning.chunk_bytes) * shrink);
  }
  return best_seconds_ < before * (1 - gain_to_go_on);
}

bool Tuner::offer_variant(const Tuning& tuning) {
  const double growth =
      static_cast<double>(best_.chunk_bytes) / static_cast<double>(tuning.chunk_bytes);
  return !candidates_.empty() && tuning.chunks_per_round > 0 &&
         is_worth(growth * last_operations_) && offer(tuning);
}

template <class Choice>
void Tuner::vary(Choice Tuning::* member, std::initializer_list<Choice> choices) {
  for (const Choice choice : choices) {
    Tuning tuning = best_;
    tuning.*member = choice;
    offer_variant(tuning);
  }
}

bool Tuner::scale(double chunk_bytes, double chunks_per_round) {
  Tuning tuning = best_;
  tuning.chunk_bytes = affordable_chunk(static_cast<double>(tuning.chunk_bytes) * chunk_bytes);
  tuning.chunks_per_round = static_cast<int>(tuning.chunks_per_round * chunks_per_round);
  return offer_variant(tuning);
}

void Tuner::search() {
  if (pace_.mixed) {
    search_mixed();
  } else {
    search_uniform();
  }
}

Tuning Tuner::uniform_tuning() const {
  // A port needs several chunks in a round where one peer cannot fill it, or a slow link must keep
  // step. A port that is within 2% of full counts as full.
  const Topology& topology = job_.topology;
  const bool networked = pace_.longest_ring > 0;
  const std::vector<Rank>& ranks = job_.workload().ranks;
  double slowest = std::min(
      pace_.rate,
      (networked ? topology.fastest_nic(ranks) : topology.fastest_nvlink(ranks)).pair_rate);
  for (const Link& link : topology.links()) {
    if (networked && link.rate > 0 && link.kind != Link::Kind::pcie)
      slowest = std::min(slowest, link.rate);
  }
  const int per_round =
      std::min(most_chunks_per_round, static_cast<int>(std::ceil(pace_.rate / slowest - 0.02)));

  // The minimum of (rounds + depth) * (overhead + horizon / rounds).
  const double port_bytes = pace_.horizon * pace_.rate;
  const double depth = pace_.passes_on ? 1 + std::sqrt(pace_.longest_ring) : 1;
  double rounds = std::sqrt(pace_.horizon * depth / std::max(pace_.round_overhead, 1e-9));
  const double affordable =
      first_hops / waves_ * port_bytes / std::max(1.0, pace_.delivered_bytes) / per_round;
  const double to_fill_ring = std::min(rounds_per_ring_domain * pace_.longest_ring,
                                       most_hops / 4 / first_hops * affordable);
  rounds = std::min({rounds, most_rounds, std::max({least_rounds, affordable, to_fill_ring})});
  // A ring wastes nothing on filling when as many chunks start at each of its domains.
  const double ring = std::max(1, pace_.longest_ring);
  if (rounds > ring / 4) rounds = ring * std::ceil(rounds / ring);
  return {
      .chunk_bytes = affordable_chunk(std::ceil(port_bytes / std::max(1.0, rounds) / per_round)),
      .chunks_per_round = per_round,
      .backlog_rounds = pace_.longest_ring > long_ring ? deep_backlog : 2,
      .in_order = std::ranges::any_of(job_.demand.formats, &Format::partial),
      // In rounds that are cut for NVLink, one chunk on a NIC would hold up many.
      .second_copies = networked};
}

void Tuner::search_uniform() {
  constexpr double one_lap_suffices = 1.03;
  constexpr double rounds_for_rings = 200;  // for each domain; a shorter job may prefer trees
  const Tuning first = best_;
  const int ring = pace_.longest_ring;
  // Sums and caps make many small hops, which are dear to order.
  const bool periodic_first = first.in_order || job_.options().extra_memory;
  if (periodic_first) search_periodic();
  if (!candidates_.empty() && !is_worth(expected_operations())) return;
  if (ring > long_ring) {
    // Where the source has time to spare, one chunk for each domain of the ring is all it takes.
    Tuning one_lap = first;
    one_lap.spread = Spread::ring;
    one_lap.chunk_bytes =
        affordable_chunk(std::ceil(pace_.horizon * pace_.rate / ring / first.chunks_per_round));
    if (one_lap.chunk_bytes > first.chunk_bytes / 2) offer(one_lap);
  }
  if (tried_.empty() || candidates_.best_seconds() > one_lap_suffices * pace_.horizon) offer(first);
  if (!periodic_first && candidates_.best_seconds() > Candidates::as_good * pace_.horizon)
    search_periodic();
  if (job_.topology.shares_nics() && ring > 0)
    vary(&Tuning::nic_use, {NicUse::gateway, NicUse::split_gateways});
  if (cap_binds_) vary(&Tuning::in_order, {true, false});
  if (ring > 1) vary(&Tuning::spread, {Spread::priced, Spread::ring});
  if (pace_.horizon < rounds_for_rings * pace_.round_overhead * std::max(1, ring))
    vary(&Tuning::spread, {Spread::tree});
  if (ring > 0 && cap_binds_) vary(&Tuning::second_copies, {false});
  vary(&Tuning::backlog_rounds, {deep_backlog});
  vary(&Tuning::in_order, {true, false});
  if (job_.options().extra_memory || cap_binds_) vary(&Tuning::idle_rounds, {1, 2});
  if (cap_binds_ || !scale(0.5)) {
    while (scale(2)) continue;
  }
  while (scale(0.5)) continue;
  for (const int finer : {2, 4}) scale(1.0 / finer, finer);
  if (ring == 0 && job_.topology.domains() > 1) {
    // The NICs can relieve NVLink, with chunks so small that one crosses a NIC in a round.
    constexpr int most_chunks_on_nvlink = 32;
    Tuning tuning = best_;
    tuning.second_copies = true;
    tuning.chunks_per_round = std::clamp(
        static_cast<int>(pace_.rate / job_.topology.fastest_nic(job_.workload().ranks).bandwidth),
        1, most_chunks_on_nvlink);
    tuning.chunk_bytes = affordable_chunk(
        static_cast<double>(best_.chunk_bytes * best_.chunks_per_round) / tuning.chunks_per_round);
    offer_variant(tuning);
  }
}

/// Links of unlike rates need several chunks a round to keep step, and long latencies more.
Tuning Tuner::mixed_tuning(double rounds, int shifts) const {
  const double round_bytes = pace_.horizon * pace_.rate / std::clamp(rounds, 1.0, most_rounds);
  const double affordable = round_bytes * 2 * first_hops / std::max(1.0, pace_.delivered_bytes);
  const double wanted = std::clamp(affordable, 2.0, pace_.long_latency > 0 ? 16.0 : 4.0);
  const double per_round = shifts * std::max(1.0, std::floor(wanted / shifts));
  return {.chunk_bytes = affordable_chunk(std::ceil(round_bytes / per_round)),
          .chunks_per_round = static_cast<int>(per_round),
          .in_order = true,
          .second_copies = pace_.longest_ring > 0,
          .shifts = shifts};
}

void Tuner::search_mixed() {
  const double latency = pace_.long_latency;
  const double overhead = std::max(pace_.round_overhead + latency, 1e-9);
  offer(best_ = mixed_tuning(std::sqrt(pace_.horizon / overhead), 1));
  if (const int shifts = Ways::most_shifts(job_);
      shifts > 1 && latency > 10 * pace_.round_overhead) {
    // A round must be long enough for the shifts to cover each other's waits.
    for (const auto& [latencies, count] :
         {std::pair{4, shifts}, {3, shifts}, {6, shifts}, {6, 2}}) {
      Tuning tuning = mixed_tuning(pace_.horizon / (latencies * latency), count);
      for (const bool in_order : {true, false}) {
        tuning.in_order = in_order;
        if (!candidates_.empty() && is_worth(last_operations_)) offer(tuning);
      }
    }
  }
  for (double before = unlimited; candidates_.best_seconds() * Candidates::as_good < before;) {
    before = candidates_.best_seconds();
    vary(&Tuning::in_order, {true, false});
    if (!scale(1, 2)) scale(1, 0.5);
    if (cap_binds_ || !scale(0.5)) {
      while (scale(2)) continue;
    }
    if (pace_.longest_ring > 1) vary(&Tuning::spread, {Spread::priced, Spread::ring, Spread::tree});
    if (job_.topology.shares_nics() && best_.shifts == 1)
      vary(&Tuning::nic_use, {NicUse::gateway, NicUse::split_gateways});
    vary(&Tuning::backlog_rounds, {deep_backlog});
    vary(&Tuning::idle_rounds, {2, 6});
    scale(0.5, 2);
  }
  // Where the effort ran out far from the floor, the lanes may need more slack or longer rounds.
  const auto offer_last = [&](auto change) {
    constexpr double far_from_floor = 1.1;
    if (candidates_.empty() || candidates_.best_seconds() < far_from_floor * pace_.horizon ||
        last_operations_ * waves_ > most_effort / 4)
      return;
    Tuning tuning = best_;
    change(tuning);
    offer(tuning);
  };
  offer_last([](Tuning& tuning) { tuning.idle_rounds = tuning.backlog_rounds = deep_backlog; });
  offer_last([](Tuning& tuning) { tuning.in_order = !tuning.in_order; });
  offer_last([](Tuning& tuning) { tuning.chunk_bytes *= 2; });
  offer_last([](Tuning& tuning) { tuning.chunks_per_round *= 2; });
}

}  // namespace restitch
