// Finding a pattern is cheap, so the tuner finds many. A pattern's time follows from its busiest
// link, its depth and the cost of a round, and its memory from its number of slices. So the caps
// and the host's costs choose that number, and only the most promising patterns are built.

#include <cmath>
#include <ranges>

#include "restitch/planner/auto/periodic.hpp"
#include "restitch/planner/auto/tuner.hpp"

namespace restitch {
namespace {

constexpr double periodic_hops = 100'000;  // of one plan, unless a cap asks for more
constexpr double least_periods = 8;  // with fewer, filling the pipeline takes most of the time
/// A prediction leaves out how flows share a link within a round, so several patterns are timed.
constexpr int patterns_built = 8;
/// While the first slice is under way some links already work, so each round of depth loses less
/// than a whole one.
constexpr double lost_per_round_of_depth = 0.6;

struct PeriodicOption {
  Pattern pattern;
  int periods = 1;
  int most_periods = 1;  // with slices of the least chunk
  int idle_rounds = 2;
};

double filling_seconds(const Pattern& pattern) {
  return lost_per_round_of_depth * (pattern.depth - 1) * pattern.busiest_seconds;
}

double predicted_seconds(const PeriodicOption& option, const Pace& pace) {
  return option.pattern.busiest_seconds + filling_seconds(option.pattern) / option.periods +
         pace.round_overhead * (option.periods + option.pattern.depth);
}

/// The best first.
std::vector<PeriodicOption> periodic_options(const Job& job, const Pace& pace, double hops) {
  std::vector<PeriodicOption> options;
  const auto seconds_of = [&](const auto& option) { return predicted_seconds(option, pace); };
  const double port_bytes = pace.horizon * pace.rate;
  if (static_cast<double>(job.demand.streams.size()) * least_periods > hops ||
      port_bytes < least_periods * Tuner::least_chunk_bytes)
    return options;
  for (const Spread spread : {Spread::tree, Spread::ring, Spread::priced}) {
    for (const int chunks : {1, 2, 3, 4, 6, 8, 16}) {
      if (pace.delivered_bytes / port_bytes * chunks * least_periods > hops) break;
      PeriodicOption option{find_pattern(
          job, pace, {.chunks_per_round = chunks, .spread = spread, .periodic = true})};
      const double affordable = hops / static_cast<double>(option.pattern.hops);
      if (affordable < least_periods || option.pattern.hops == 0) break;
      const double best =
          std::sqrt(filling_seconds(option.pattern) / std::max(pace.round_overhead, 1e-9));
      option.most_periods =
          1 + static_cast<int>(
                  std::min(Tuner::most_hops, port_bytes / chunks / Tuner::least_chunk_bytes));
      option.periods =
          std::min(option.most_periods,
                   1 + static_cast<int>(std::min({best, affordable, Tuner::most_rounds})));
      if (std::ranges::count(options, seconds_of(option), seconds_of) == 0)
        options.push_back(std::move(option));
    }
  }
  std::ranges::stable_sort(options, {}, seconds_of);
  return options;
}

/// Scratch is inverse to the periods, but for the gaps that it is laid out with.
int periods_for(int periods, double share_of_cap) {
  constexpr double margin = 1.1;
  return static_cast<int>(
      std::min(std::ceil(margin * periods * share_of_cap), Tuner::most_hops + 1));
}

/// A short plan that fills the pipeline tells how many periods the caps need. One idle round keeps
/// the lanes from waiting for each other, so it is given up last.
void fit_to_caps(const Job& job, Candidates& candidates, PeriodicOption& option) {
  for (;; --option.idle_rounds) {
    const int periods = 2 * (option.pattern.depth + option.idle_rounds + 1);
    const int needed = periods_for(
        periods, candidates.share_of_cap(
                     plan_periodic(job, option.pattern, periods, option.idle_rounds), false));
    if (needed <= option.periods) return;
    const bool feasible = needed <= option.most_periods &&
                          static_cast<double>(needed * option.pattern.hops) <= Tuner::most_hops;
    if (option.idle_rounds > (feasible ? 1 : 0)) continue;
    option.periods = std::min(needed, option.most_periods);
    return;
  }
}

}  // namespace

void Tuner::search_periodic() {
  double built = 0;  // hops; the more has been spent, the more a plan must promise
  const auto promises = [&](const PeriodicOption& option) {
    return predicted_seconds(option, pace_) *
               std::pow(Candidates::as_good, 1 + built / periodic_hops) <
           candidates_.best_seconds();
  };
  const auto hops_of = [&](const Pattern& pattern, int periods) {
    return static_cast<double>(pattern.hops * periods * waves_);
  };
  // No rank ever holds more than all that is delivered.
  const bool capped = static_cast<double>(candidates_.least_cap()) < pace_.delivered_bytes;
  std::vector<PeriodicOption> options;
  int for_caps = 0;  // periods; one pattern needs about as many as another
  for (PeriodicOption& option : periodic_options(job_, pace_, periodic_hops / waves_)) {
    if (std::ssize(options) == patterns_built || !promises(option)) break;
    if (hops_of(option.pattern, for_caps) > most_hops) continue;
    const int uncapped = option.periods;
    if (capped) fit_to_caps(job_, candidates_, option);
    if (option.periods > uncapped) for_caps = option.periods;
    if (hops_of(option.pattern, option.periods) <= most_hops) options.push_back(std::move(option));
  }
  std::ranges::stable_sort(options, {},
                           [&](const auto& option) { return predicted_seconds(option, pace_); });
  for (PeriodicOption& option : options) {
    for (double excess = 2; excess > 1 && promises(option);) {
      const double hops = hops_of(option.pattern, option.periods);
      if (built + hops > most_hops) break;
      Schedule schedule = plan_periodic(job_, option.pattern, option.periods, option.idle_rounds);
      const bool finest = option.periods == option.most_periods;
      excess = candidates_.share_of_cap(schedule, finest && option.idle_rounds == 0);
      if (excess <= 1) {
        built += hops;
        candidates_.offer(std::move(schedule));
      } else if (finest) {
        break;
      } else {
        option.periods = std::min(option.most_periods, periods_for(option.periods, excess));
      }
    }
  }
  effort_ += built;
}

}  // namespace restitch
