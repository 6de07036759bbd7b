// Starts from the chunk size that balances latency against the filling of the pipeline, and varies
// one thing at a time while that helps and the effort, counted in operations, stays bounded. The
// clock plays no part, so the result is repeatable.

#include "restitch/planner/auto/search.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>
#include <utility>

#include "restitch/base/progress.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/planner/auto/pipeline.hpp"
#include "restitch/planner/auto/ways.hpp"

namespace restitch {
namespace {

constexpr Index least_chunk_bytes = Index{64} << 10;
constexpr double most_hops = 600'000;  // raises the least chunk of a large job
constexpr double first_hops = 25'000;
constexpr Index trivial_effort = 1000;
constexpr Index most_effort = 1'000'000;
constexpr Index most_fixed_operations = 400'000;
constexpr double good_enough = 1.01;

class AutoSearch {
 public:
  /// Where the job is one of several `waves`, it has only its share of the operations.
  AutoSearch(const Job& job, Timer timer, int waves = 1)
      : job_(job),
        waves_(waves),
        timer_(std::move(timer)),
        nic_(job.topology.fastest_nic(job.workload().ranks)),
        nvlink_(job.topology.fastest_nvlink(job.workload().ranks)),
        pace_(pace_of(job)),
        least_chunk_(std::max(least_chunk_bytes,
                              static_cast<Index>(pace_.delivered_bytes * waves / most_hops))) {}

  [[nodiscard]] const Tuning& tuning() const { return tuning_; }

  /// With a tuning that suited a like job, nothing is searched unless that fails.
  Schedule run(const std::optional<Tuning>& known = {}) {
    if (known) try_pipeline(*known);
    if (best_) return std::move(*best_);
    const std::optional<Collective>& collective = job_.workload().collective;
    const bool barrier = collective && collective->op == CollectiveOp::barrier;
    // On many healthy ranks, routing an all-reduce chunk by chunk is slow and loses to the rails.
    const bool fixed_first = collective && collective->op == CollectiveOp::all_reduce &&
                             collective->ranks.size() > 128 && !job_.topology.has_faults() &&
                             !pace_.mixed;
    if (!barrier && pace_.mixed) search_mixed();
    if (!barrier && !pace_.mixed && !fixed_first) search_pipelines();
    try_fixed_strategies();
    if (fixed_first && !best_) search_pipelines();
    if (best_) return std::move(*best_);
    if (!least_extra_) throw NotApplicable("no plan was found: " + obstacle_);
    throw InputError(fmt::format(
        "options.extra_memory: {} is too small, even with the least chunk of {}; the smallest cap "
        "that would do is {} B ({})",
        format_bytes(static_cast<double>(*job_.options().extra_memory)),
        format_bytes(static_cast<double>(least_chunk_)), *least_extra_,
        format_bytes(static_cast<double>(*least_extra_))));
  }

 private:
  [[nodiscard]] Index peak_extra(const Schedule& schedule) const {
    return std::ranges::max(extra_bytes(job_, schedule));
  }

  /// The extra memory of the worst rank, as a share of the cap. Only a plan that is
  /// `always_tried` before giving up can vouch for a cap that would do.
  double memory_ratio(const Schedule& schedule, bool always_tried) {
    const Index extra = peak_extra(schedule);
    if (always_tried) least_extra_ = std::min(extra, least_extra_.value_or(extra));
    const std::optional<Index>& cap = job_.options().extra_memory;
    return !cap || extra == 0 ? 0 : static_cast<double>(extra) / static_cast<double>(*cap);
  }

  /// Whether the schedule is the new best.
  bool offer(Schedule schedule) {
    const double seconds = timer_(job_, schedule);
    if (best_ && seconds >= best_seconds_) return false;
    best_ = std::move(schedule);
    best_seconds_ = seconds;
    return true;
  }

  [[nodiscard]] Index affordable_chunk(double bytes) const {
    return std::max(least_chunk_, static_cast<Index>(bytes));
  }

  /// Shrinks the chunks until the plan keeps the cap. Returns whether it gained enough to go on
  /// that way.
  bool try_pipeline(Tuning tuning) {
    const double before = best_seconds_;
    while (tried_.insert(tuning).second) {
      report_progress("planning", std::min(1.0, static_cast<double>(effort_) / most_effort));
      Schedule schedule = plan_pipeline(job_, pace_, tuning);
      effort_ += last_size_ = std::ssize(schedule.operations) * waves_;
      const double excess =
          memory_ratio(schedule, tuning.chunk_bytes == least_chunk_ && tuning.idle_rounds == 0);
      if (excess <= 1) {
        if (estimate_seconds(job_, schedule) < best_seconds_ && offer(std::move(schedule)))
          tuning_ = tuning;
        break;
      }
      // Smaller chunks would not make up for what this variant already loses.
      if (best_ && estimate_seconds(job_, schedule) >= best_seconds_) break;
      // Scratch is live for about three rounds, and idle for the rest.
      const double shrink = (3.0 + tuning.idle_rounds) / 3 / excess;
      if (std::exchange(tuning.idle_rounds, 0) > 0 && shrink >= 1) continue;
      cap_binds_ = true;
      tuning.chunk_bytes =
          affordable_chunk(0.93 * static_cast<double>(tuning.chunk_bytes) * shrink);
    }
    return best_seconds_ < before * 0.998;
  }

  [[nodiscard]] bool worth_trying(double size_factor = 1) const {
    // The more it would cost, the more must be left to gain.
    const double effort =
        (static_cast<double>(effort_) + size_factor * static_cast<double>(last_size_)) /
        (cap_binds_ ? 3 * most_effort : most_effort);
    return best_ && effort <= 1 &&
           best_seconds_ > (good_enough + 0.12 * effort * effort) * pace_.horizon;
  }

  template <class Choice>
  void try_each(Choice Tuning::* member, std::initializer_list<Choice> choices) {
    for (const Choice choice : choices) {
      Tuning tuning = tuning_;
      tuning.*member = choice;
      if (worth_trying()) try_pipeline(tuning);
    }
  }

  bool try_scaled(double factor) {
    Tuning tuning = tuning_;
    tuning.chunk_bytes = affordable_chunk(static_cast<double>(tuning.chunk_bytes) * factor);
    return worth_trying(1 / factor) && try_pipeline(tuning);
  }

  /// Smaller chunks, in rounds of the same length.
  void try_finer(int factor) {
    Tuning tuning = tuning_;
    tuning.chunk_bytes = affordable_chunk(static_cast<double>(tuning.chunk_bytes) / factor);
    tuning.chunks_per_round *= factor;
    if (worth_trying(factor)) try_pipeline(tuning);
  }

  /// A port needs several chunks in a round where one peer cannot fill it, or a slow NIC must keep
  /// step.
  [[nodiscard]] int least_chunks_per_round() const {
    double slowest = std::min(pace_.rate, (pace_.longest_ring > 0 ? nic_ : nvlink_).pair_rate);
    for (const Link& link : job_.topology.links()) {
      if (pace_.longest_ring > 0 && link.rate > 0 && link.kind != Link::Kind::pcie)
        slowest = std::min(slowest, link.rate);
    }
    return std::min(8, static_cast<int>(std::ceil(pace_.rate / slowest - 0.02)));
  }

  [[nodiscard]] Tuning first_tuning() const {
    const int per_round = least_chunks_per_round();
    const double port_bytes = pace_.horizon * pace_.rate;
    const double depth = pace_.passes_on ? 1 + std::sqrt(pace_.longest_ring) : 1;
    double rounds = std::sqrt(pace_.horizon * depth / std::max(pace_.round_overhead, 1e-9));
    const double rounds_per_hop = port_bytes / std::max(1.0, pace_.delivered_bytes) / per_round;
    const double affordable = first_hops / waves_ * rounds_per_hop;
    const double to_fill_ring = std::min(16.0 * pace_.longest_ring, 6 * affordable);
    rounds = std::min({rounds, 256.0, std::max({32.0, affordable, to_fill_ring})});
    // A ring wastes nothing on filling when as many chunks start at each of its domains.
    const double ring = std::max(1, pace_.longest_ring);
    if (rounds > ring / 4) rounds = ring * std::ceil(rounds / ring);
    return {
        .chunk_bytes = affordable_chunk(std::ceil(port_bytes / std::max(1.0, rounds) / per_round)),
        .chunks_per_round = per_round,
        .backlog_rounds = pace_.longest_ring > 8 ? 8 : 2,
        .in_order = std::ranges::any_of(job_.demand.formats, &Format::partial),
        // In rounds that are cut for NVLink, one chunk on a NIC would hold up many.
        .second_copies = pace_.longest_ring > 0};
  }

  void search_pipelines() {
    const Tuning first = tuning_ = first_tuning();
    if (pace_.longest_ring > 8) {
      // Where the source has time to spare, one chunk for each domain of a long ring is all it
      // takes.
      Tuning one_lap = first;
      one_lap.spread = Spread::ring;
      one_lap.chunk_bytes = affordable_chunk(
          std::ceil(pace_.horizon * pace_.rate / pace_.longest_ring / first.chunks_per_round));
      if (one_lap.chunk_bytes > first.chunk_bytes / 2) try_pipeline(one_lap);
    }
    if (!best_ || best_seconds_ > 1.03 * pace_.horizon) try_pipeline(first);
    if (job_.topology.shares_nics() && pace_.longest_ring > 0) {
      try_each(&Tuning::nic_use, {NicUse::gateway, NicUse::split_gateways});
    }
    if (cap_binds_) try_each(&Tuning::in_order, {true, false});
    if (pace_.longest_ring > 1) try_each(&Tuning::spread, {Spread::priced, Spread::ring});
    if (pace_.horizon < 200 * pace_.round_overhead * std::max(1, pace_.longest_ring)) {
      try_each(&Tuning::spread, {Spread::tree});
    }
    if (pace_.longest_ring > 0 && cap_binds_) try_each(&Tuning::second_copies, {false});
    try_each(&Tuning::backlog_rounds, {8});
    try_each(&Tuning::in_order, {true, false});
    if (job_.options().extra_memory) try_each(&Tuning::idle_rounds, {1, 2});
    if (cap_binds_ || !try_scaled(0.5)) {
      while (try_scaled(2)) continue;
    }
    while (try_scaled(0.5)) continue;
    for (const int factor : {2, 4}) try_finer(factor);
    if (pace_.longest_ring == 0 && job_.topology.domains() > 1) {
      Tuning tuning = tuning_;
      tuning.second_copies = true;
      tuning.chunks_per_round = std::clamp(static_cast<int>(pace_.rate / nic_.bandwidth), 1, 32);
      tuning.chunk_bytes =
          affordable_chunk(static_cast<double>(tuning.chunk_bytes * tuning_.chunks_per_round) /
                           tuning.chunks_per_round);
      if (worth_trying(tuning.chunks_per_round)) try_pipeline(tuning);
    }
  }

  [[nodiscard]] Tuning mixed_tuning(double rounds, int shifts) const {
    const double round_bytes = pace_.horizon * pace_.rate / std::clamp(rounds, 1.0, 256.0);
    const double affordable = round_bytes * 2 * first_hops / std::max(1.0, pace_.delivered_bytes);
    const double per_round =
        shifts *
        std::max(1.0, std::floor(std::clamp(affordable, 2.0, pace_.long_latency > 0 ? 16.0 : 4.0) /
                                 shifts));
    return {.chunk_bytes = affordable_chunk(std::ceil(round_bytes / per_round)),
            .chunks_per_round = static_cast<int>(per_round),
            .in_order = true,
            .second_copies = pace_.longest_ring > 0,
            .shifts = shifts};
  }

  /// Rounds of another length, with chunks of the same size.
  bool try_rounds(double factor) {
    Tuning tuning = tuning_;
    tuning.chunks_per_round = static_cast<int>(tuning.chunks_per_round * factor);
    return tuning.chunks_per_round > 0 && worth_trying() && try_pipeline(tuning);
  }

  void search_mixed() {
    const double latency = pace_.long_latency;
    const double overhead = std::max(pace_.round_overhead + latency, 1e-9);
    try_pipeline(tuning_ = mixed_tuning(std::sqrt(pace_.horizon / overhead), 1));
    if (const int shifts = Ways::most_shifts(job_);
        shifts > 1 && latency > 10 * pace_.round_overhead) {
      // A round must be long enough for the shifts to cover each other's waits.
      for (const auto& [latencies, count] :
           {std::pair{4, shifts}, {3, shifts}, {6, shifts}, {6, 2}}) {
        Tuning tuning = mixed_tuning(pace_.horizon / (latencies * latency), count);
        for (const bool in_order : {true, false}) {
          tuning.in_order = in_order;
          if (worth_trying()) try_pipeline(tuning);
        }
      }
    }
    for (double before = unlimited; best_seconds_ < 0.99 * before;) {
      before = best_seconds_;
      try_each(&Tuning::in_order, {true, false});
      if (!try_rounds(2)) try_rounds(0.5);
      if (cap_binds_ || !try_scaled(0.5)) {
        while (try_scaled(2)) continue;
      }
      if (pace_.longest_ring > 1)
        try_each(&Tuning::spread, {Spread::priced, Spread::ring, Spread::tree});
      if (job_.topology.shares_nics() && tuning_.shifts == 1)
        try_each(&Tuning::nic_use, {NicUse::gateway, NicUse::split_gateways});
      try_each(&Tuning::backlog_rounds, {8});
      try_each(&Tuning::idle_rounds, {2, 6});
      try_finer(2);
    }
    // Where the effort ran out far from the floor, the lanes may need more slack or longer rounds.
    const auto try_last = [&](auto change) {
      if (!best_ || best_seconds_ < 1.1 * pace_.horizon || last_size_ > most_effort / 4) return;
      Tuning tuning = tuning_;
      change(tuning);
      try_pipeline(tuning);
    };
    try_last([](Tuning& tuning) { tuning.idle_rounds = tuning.backlog_rounds = 8; });
    try_last([](Tuning& tuning) { tuning.in_order = !tuning.in_order; });
    try_last([](Tuning& tuning) { tuning.chunk_bytes *= 2; });
    try_last([](Tuning& tuning) { tuning.chunks_per_round *= 2; });
  }

  void try_fixed_strategies() {
    const double bound = job_.floor.seconds / std::max(nic_.efficiency, nvlink_.efficiency);
    for (const Strategy& strategy : fixed_strategies(job_.workload())) {
      if (strategy.predicts_only ||
          (best_ && effort_ > trivial_effort && best_seconds_ <= good_enough * bound))
        continue;
      report_progress("planning", 1);
      try {
        Schedule schedule = strategy.plan(job_, most_fixed_operations / waves_);
        // What `auto` adopts runs as our own sends, which are never faster than the library's.
        schedule.one_sided = false;
        schedule.timed_as_library = true;
        const double at_least = estimate_seconds(job_, schedule);
        schedule.timed_as_library = false;
        if (at_least == unlimited || memory_ratio(schedule, true) > 1) continue;
        // A gain of under a percent is not worth more memory, or a long simulation.
        const bool cheap = best_ && std::ssize(schedule.operations) <= trivial_effort &&
                           peak_extra(schedule) <= peak_extra(*best_);
        const double to_beat = best_seconds_ / (cheap ? 1 : good_enough);
        if (at_least >= to_beat || estimate_seconds(job_, schedule) >= to_beat) continue;
        schedule.method = fmt::format("as {}: {}", strategy.name, schedule.method);
        offer(std::move(schedule));
      } catch (const NotApplicable& reason) {
        obstacle_ = reason.what();
      }
    }
  }

  const Job& job_;
  int waves_;
  Timer timer_;
  Wire nic_, nvlink_;
  Pace pace_;
  Index least_chunk_;
  bool cap_binds_ = false;  // then chunks are small, and each candidate is dear
  std::set<Tuning> tried_;
  Tuning tuning_;  // of the best pipeline
  Index effort_ = 0;
  Index last_size_ = 0;
  std::optional<Schedule> best_;
  double best_seconds_ = unlimited;
  std::optional<Index> least_extra_;
  std::string obstacle_ = "every plan would use a dead link";
};

}  // namespace

std::function<Schedule(const Job&)> auto_for_waves(const Timer& timer, int waves) {
  return [timer, waves, known = std::optional<Tuning>(), size = Index{0}](const Job& job) mutable {
    const bool alike = known && std::abs(job.demand.positions() - size) <= size / 4;
    AutoSearch search(job, alike ? Timer(estimate_seconds) : timer, waves);
    Schedule schedule = search.run(alike ? known : std::nullopt);
    if (!alike) size = job.demand.positions();
    known = search.tuning();
    return schedule;
  };
}

Schedule plan_auto(const Job& job, const Timer& timer) { return AutoSearch(job, timer).run(); }

}  // namespace restitch
