// Which planners `auto` asks, and in which order: the cheaper first, and a dear one only while
// enough is left to gain.

#include "restitch/planner/auto/search.hpp"

#include <fmt/core.h>

#include "restitch/base/progress.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/planner/auto/tuner.hpp"
#include "restitch/planner/collective/scatter_gather.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch {
namespace {

/// Fewer replicas fill a ring at once, and lose a large share of the time to a scatter.
constexpr int least_domains_to_gather = 4;
/// From so many operations on, the general planner is the dearer one.
constexpr double large_plan = 100'000;
/// After a plan of so many operations, a search for the last few percent would take too long.
constexpr double dear_plan = 1'000'000;
constexpr double dear_plan_suffices = 1.03;       // times the effective floor
constexpr Index most_fixed_operations = 400'000;  // a second of building
constexpr std::size_t most_ranks_to_route = 128;
constexpr double trivial_plan = 1000;

class AutoSearch {
 public:
  AutoSearch(const Job& job, Timer timer, MemoryCaps caps, int waves)
      : job_(job),
        waves_(waves),
        pace_(pace_of(job)),
        candidates_(job, std::move(timer), std::move(caps)),
        tuner_(job, pace_, candidates_, waves) {}

  /// With a tuning that suited a like job, nothing is searched unless that fails.
  std::optional<Schedule> run(const std::optional<Tuning>& known) {
    const std::optional<Collective>& collective = job_.workload().collective;
    const double operations = tuner_.expected_operations();
    const bool large = operations * waves_ > large_plan && !pace_.mixed;
    if (large) offer_scatter_gather();
    if (known && candidates_.empty()) attempt([&] { tuner_.offer(*known); });
    if (known && !candidates_.empty()) return std::move(candidates_).choose();

    const bool fixed_first = collective && (large || collective->op == CollectiveOp::barrier);
    if (fixed_first) offer_fixed_strategies();
    // On many healthy ranks, routing a collective chunk by chunk is slow and loses to the rails.
    const bool served = fixed_first && !candidates_.empty() && !job_.topology.has_faults() &&
                        collective->ranks.size() > most_ranks_to_route &&
                        !has_root(collective->op) && !is_point_to_point(collective->op);
    if ((!collective || collective->op != CollectiveOp::barrier) && !served && !has_dear_plan() &&
        (candidates_.empty() || tuner_.is_worth(operations)))
      attempt([&] { tuner_.search(); });
    if (!large && !is_at_floor()) offer_scatter_gather();
    if (!fixed_first) offer_fixed_strategies();
    return std::move(candidates_).choose();
  }

  [[nodiscard]] const Tuning& tuning() const { return tuner_.best(); }

  [[noreturn]] void explain_failure() const {
    const std::optional<Index> enough = candidates_.least_sufficient_cap();
    if (!enough) throw NotApplicable("no plan was found: " + obstacle_);
    throw InputError(fmt::format(
        "options.extra_memory: {} is too small, even with the least chunk of {}; the smallest cap "
        "that would do is {} B ({})",
        format_bytes(static_cast<double>(*job_.options().extra_memory)),
        format_bytes(static_cast<double>(tuner_.least_chunk())), *enough,
        format_bytes(static_cast<double>(*enough))));
  }

 private:
  [[nodiscard]] bool is_at_floor() const {
    return candidates_.best_seconds() <= Candidates::as_good * job_.effective_floor.seconds;
  }

  [[nodiscard]] bool has_dear_plan() const {
    return gather_operations_ > dear_plan &&
           candidates_.best_seconds() <= dear_plan_suffices * job_.effective_floor.seconds;
  }

  template <class Planning>
  void attempt(const Planning& planning) {
    try {
      planning();
    } catch (const NotApplicable& reason) {
      obstacle_ = reason.what();
    }
  }

  void offer_scatter_gather() {
    const std::optional<Collective>& collective = job_.workload().collective;
    if (pace_.mixed || job_.topology.has_faults() || pace_.longest_ring < least_domains_to_gather ||
        (collective && (has_root(collective->op) || is_point_to_point(collective->op))))
      return;
    attempt([&] {
      // The only plan so far may be large; half the limit is left for the copies that it adds.
      const Index room = candidates_.empty() ? limits::operations / 2 : most_fixed_operations;
      // Gaps between its pieces can push its scratch past the cap. It then gets one more try.
      constexpr double margin = 1.1;
      Index scratch = candidates_.least_cap();
      for (int attempts = 0; attempts < 2; ++attempts) {
        Schedule schedule = collective::plan_scatter_gather(job_, scratch, room / waves_);
        gather_operations_ = static_cast<double>(schedule.operations.size()) * waves_;
        const double share = candidates_.share_of_cap(schedule, false);
        if (share <= 1) return void(candidates_.offer(std::move(schedule)));
        scratch = static_cast<Index>(static_cast<double>(scratch) / share / margin);
      }
    });
  }

  void offer_fixed_strategies() {
    const bool collective = job_.workload().collective.has_value();
    // A baseline has a message for each stream and each rank that needs it.
    Index messages = 0;
    for (const Stream& stream : job_.demand.streams)
      messages += std::ssize(job_.demand.needers(stream));
    if (!collective && !candidates_.empty() && messages * waves_ > most_fixed_operations) return;
    // No baseline beats the floor, so none is 1% faster than what is within 1% of that.
    if (!collective && is_at_floor() && tuner_.expected_operations() > trivial_plan)
      return candidates_.limit_to(Candidates::as_good * job_.effective_floor.seconds);
    // An all-to-all has no smaller plan than one message for each of its streams.
    const Index room = std::max(most_fixed_operations, std::ssize(job_.demand.streams) * 5 / 4);
    for (const Strategy& strategy : fixed_strategies(job_.workload())) {
      if (strategy.predicts_only) continue;
      report_progress("planning", 1);
      attempt([&] { offer_fixed(strategy, strategy.plan(job_, room / waves_)); });
    }
  }

  void offer_fixed(const Strategy& strategy, Schedule schedule) {
    // What `auto` adopts runs as our own sends, which are never faster than the library's. The
    // library's time is the quicker to estimate.
    schedule.one_sided = false;
    schedule.timed_as_library = true;
    const double at_least = estimate_seconds(job_, schedule);
    schedule.timed_as_library = false;
    if (at_least == unlimited || candidates_.share_of_cap(schedule, true) > 1 ||
        at_least > Candidates::as_good * candidates_.best_seconds())
      return;
    schedule.method = fmt::format("as {}: {}", strategy.name, schedule.method);
    candidates_.offer(std::move(schedule), job_.workload().collective.has_value());
  }

  const Job& job_;
  int waves_;
  Pace pace_;
  Candidates candidates_;
  Tuner tuner_;
  double gather_operations_ = 0;  // in all waves
  std::string obstacle_ = "every plan would use a dead link";
};

/// Within `caps` if it can, and otherwise within the stated cap alone. Updates `known`.
Schedule plan_within(const Job& job, const Timer& timer, const MemoryCaps& caps, int waves,
                     std::optional<Tuning>& known) {
  AutoSearch search(job, timer, caps, waves);
  if (std::optional<Schedule> schedule = search.run(known)) {
    known = search.tuning();
    return std::move(*schedule);
  }
  if (caps == stated_caps(job)) search.explain_failure();
  return plan_within(job, timer, stated_caps(job), waves, known);
}

}  // namespace

std::function<Schedule(const Job&)> auto_for_waves(const Job& whole, const Timer& timer) {
  MemoryCaps caps = fitting_caps(whole);
  for (std::size_t rank = 0; rank < caps.size(); ++rank)
    caps[rank] -= whole.footprints[rank].staging_bytes;
  return [timer, caps, waves = Index{whole.workload().waves}, all = whole.demand.positions(),
          known = std::optional<Tuning>(), size = Index{0}](const Job& job) mutable {
    const MemoryCaps stated = stated_caps(job);
    for (std::size_t rank = 0; rank < caps.size(); ++rank)
      caps[rank] = std::clamp<Index>(caps[rank], 0, stated[rank]);
    if (std::abs(job.demand.positions() - size) > size / 4) known.reset();
    if (!known) size = job.demand.positions();
    // A larger wave, such as that of the unquantised tensors, has a larger share of the effort.
    const Index shares = std::min(waves, ceil_div(all, std::max<Index>(job.demand.positions(), 1)));
    return plan_within(job, known ? Timer(estimate_seconds) : timer, caps, static_cast<int>(shares),
                       known);
  };
}

Schedule plan_auto(const Job& job, const Timer& timer) {
  std::optional<Tuning> known;
  return plan_within(job, timer, fitting_caps(job), 1, known);
}

}  // namespace restitch
