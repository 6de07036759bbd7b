// Weighs each kind of change against the scenario as it is, and then the best of each kind
// together. Every change is read from the scenario with its `--set`, so that it reproduces.

#include "restitch/advise/advise.hpp"

#include <fmt/core.h>

#include <map>

#include "restitch/base/progress_step.hpp"
#include "restitch/base/text.hpp"
#include "restitch/pause/predict.hpp"
#include "restitch/report/expectations.hpp"

namespace restitch {
namespace {

/// A smaller gain is within the planner's own scatter.
constexpr double least_gain = 0.005;
/// The operations to simulate for one kind of change: two plans of a large job, or all of a small
/// one.
constexpr Index operations_for_each_kind = 400'000;
constexpr Index fewest_simulations = 2;
/// Of one kind. Once there are so many, only a change that could be the best is simulated.
constexpr std::size_t most_results = 3;

Change joined(Change first, const Change& second) {
  first.words += (first.words.empty() ? "" : "; ") + second.words;
  for (const auto& setting : second.set) {
    std::erase_if(first.set, [&](const auto& own) { return own.first == setting.first; });
    first.set.push_back(setting);
  }
  return first;
}

bool is_gain(const Report& report, const Report& over) {
  const double ratio = seconds_to_shorten(report) / seconds_to_shorten(over);
  return ratio < 1 - least_gain ||
         (ratio <= 1 && static_cast<double>(report.needed_bytes) <
                            static_cast<double>(over.needed_bytes) * (1 - least_gain));
}

bool is_ranked_before(const Advice::Result& a, const Advice::Result& b) {
  const auto key = [](const Advice::Result& result) {
    return std::tuple{seconds_to_shorten(result.report), result.report.needed_bytes,
                      result.change.set.size()};
  };
  return key(a) < key(b);
}

/// No plan of the job does better.
double least_seconds(const Job& job) {
  const double floor = (job.options().strategy == "auto" ? job.effective_floor : job.floor).seconds;
  return job.scenario.stack ? predict_pause(job, *job.scenario.stack, floor).likely_s : floor;
}

bool weights_fit(const Job& job) {
  return std::ranges::all_of(job.workload().ranks,
                             [&](Rank rank) { return job.free_bytes(rank) >= 0; });
}

/// A stack's buckets are no part of the plan, and so of the report's peak. It holds two at a time.
bool buckets_fit(const Job& job) {
  const auto& stack = job.scenario.stack;
  return !stack || !stack->bucket || std::ranges::all_of(job.workload().ranks, [&](Rank rank) {
    return job.free_bytes(rank) >= 2 * *stack->bucket;
  });
}

class Adviser {
 public:
  Adviser(const Node& document, const std::filesystem::path& origin, const Reporter& reporter)
      : document_(document), origin_(origin), reporter_(reporter) {}

  Advice run(bool seats, const std::vector<std::string>& degrees) && {
    const JobPtr job = job_with({});
    if (job->workload().collective)
      throw InputError("a collective has no sides to seat; `compare` ranks its algorithms");
    const Alternatives layouts = degrees.empty() ? Alternatives{} : degree_changes(*job, degrees);
    const std::vector<Alternatives> options = option_changes(*job);
    kinds_ = static_cast<double>(2 + options.size() + (seats ? 1 : 0) + (degrees.empty() ? 0 : 1));
    {
      const ProgressStep step("the scenario as it is", 0);
      advice_.baseline = reporter_(job);
    }
    simulations_ =
        std::max(fewest_simulations,
                 operations_for_each_kind / std::max<Index>(advice_.baseline.operations, 1));
    if (!layouts.empty()) weigh_degrees(layouts);
    // Ranks are seated for the best degrees, whose groups differ from the scenario's.
    if (seats) weigh_seatings(best_.empty() ? job : job_with(best_.front()));
    for (const Alternatives& changes : options) add_best(weigh(changes));
    add_best(weigh_stacks(*job));
    weigh_together();
    std::ranges::stable_sort(advice_.results, is_ranked_before);
    return std::move(advice_);
  }

 private:
  using Results = std::vector<Advice::Result>;

  [[nodiscard]] Node document_with(const Change& change) const {
    Node document = document_;
    for (const auto& [key, value] : change.set)
      apply_setting(document, fmt::format("{}={}", key, value));
    return document;
  }

  [[nodiscard]] JobPtr job_with(const Change& change) const {
    return make_job(read_scenario(document_with(change), origin_));
  }

  [[nodiscard]] ProgressStep step(const std::string& name, double fraction) const {
    return {name, (kind_ + fraction) / kinds_};
  }

  /// The gains among the changes, best first. With `must_fit` a change has to fit even where the
  /// scenario does not.
  Results weigh(const Alternatives& changes, bool must_fit = false) {
    ++kind_;
    must_fit = must_fit || advice_.baseline.fits;
    std::multimap<double, const Change*> bounded;
    double done = 0;
    for (const Change& change : changes) {
      const ProgressStep progress =
          step("bounding: " + change.words, done++ / std::ssize(changes) / 2);
      try {
        const JobPtr job = job_with(change);
        if (must_fit && !weights_fit(*job)) throw InputError("the weights do not fit the GPUs");
        ++advice_.weighed;
        if (change.set.back().first != "options.bucket" || buckets_fit(*job))
          bounded.emplace(least_seconds(*job), &change);
      } catch (const InputError& error) {
        refusal_ = error.what();
      }
    }
    Results results;
    Index tried = 0;
    for (const auto& [bound, change] : bounded) {
      const double to_beat = seconds_to_shorten(
          results.size() < most_results ? advice_.baseline : results.front().report);
      if (bound > to_beat * (1 - least_gain) && (tried > 0 || bound > to_beat)) break;
      if (tried == simulations_) {
        if (results.empty() || bound < seconds_to_shorten(results.front().report) * 0.98)
          note("The job is too large to simulate all changes that the floor allows; a sweep can.");
        break;
      }
      const ProgressStep progress =
          step(change->words, 0.5 + 0.5 * static_cast<double>(tried++) /
                                        std::min(simulations_, std::ssize(bounded)));
      try {
        Report report = reporter_(job_with(*change));
        ++advice_.simulated;
        if (is_gain(report, advice_.baseline) && (report.fits || !must_fit))
          results.push_back({*change, std::move(report)});
      } catch (const InputError& error) {
        refusal_ = error.what();
      }
      std::ranges::stable_sort(results, is_ranked_before);
    }
    return results;
  }

  void weigh_degrees(const Alternatives& layouts) {
    add_best(weigh(layouts, true));
    if (advice_.weighed == 0)
      throw InputError("--vary: no values of these keys are legal and fit. The last: " + refusal_);
    note("Restitch knows nothing of how the degrees change the speed of generation or training.");
  }

  void weigh_seatings(const JobPtr& job) {
    Alternatives changes;
    {
      const ProgressStep progress = step("seating the ranks", 1);
      changes = seating_changes(*job);
    }
    changes.resize(std::min<Index>(std::ssize(changes), simulations_ + 1));
    if (best_.empty()) return add_best(weigh(changes));
    for (Change& change : changes) change = joined(best_.front(), change);
    Results results = weigh(changes, true);
    std::erase_if(results, [&](const Advice::Result& result) {
      return !is_gain(result.report, advice_.results.front().report);
    });
    add_best(std::move(results));
  }

  /// A stack changes no plan, so none is simulated.
  Results weigh_stacks(const Job& job) {
    Results results;
    for (const Change& change : stack_changes(job)) {
      ++advice_.weighed;
      const Stack stack = read_stack(document_with(change).at("weight_sync").at("stack"));
      Report report = advice_.baseline;
      report.pause = predict_pause(job, with_bucket_of(job.scenario, stack), report.time_s);
      try {
        report.unmet_expectations = unmet_expectations(job.scenario, report);
      } catch (const InputError&) {
        continue;  // the scenario expects something of a term that this stack lacks
      }
      if (is_gain(report, advice_.baseline)) results.push_back({change, std::move(report)});
    }
    std::ranges::stable_sort(results, is_ranked_before);
    return results;
  }

  void weigh_together() {
    if (best_.size() < 2) return;
    Change all;
    for (const Change& change : best_) {
      if (change.words.starts_with(all.words)) all = {};  // it builds on those before
      all = joined(all, change);
    }
    const Advice::Result best = std::ranges::min(advice_.results, is_ranked_before);
    if (all.set == best.change.set) return;
    for (Advice::Result& result : weigh({all})) {
      if (is_gain(result.report, best.report)) advice_.results.push_back(std::move(result));
    }
  }

  void add_best(Results results) {
    if (results.empty()) return;
    best_.push_back(results.front().change);
    results.resize(std::min(results.size(), most_results));
    std::ranges::move(results, std::back_inserter(advice_.results));
  }

  void note(const std::string& text) {
    if (std::ranges::count(advice_.notes, text) == 0) advice_.notes.push_back(text);
  }

  const Node& document_;
  const std::filesystem::path& origin_;
  const Reporter& reporter_;
  Advice advice_;
  std::vector<Change> best_;  // of each kind that has a gain
  std::string refusal_;       // of the last change that was illegal
  Index simulations_ = 0;     // the most for one kind
  double kind_ = 0;           // of `kinds_`, for the progress
  double kinds_ = 1;
};

}  // namespace

double seconds_to_shorten(const Report& report) {
  return report.pause ? report.pause->likely_s : report.time_s;
}

Advice advise(const Node& document, const std::filesystem::path& origin,
              std::vector<std::string> vary, const Reporter& reporter) {
  std::vector<std::string> degrees;
  bool seats = vary.empty();
  for (std::string& key : vary) {
    key = to_lower(key);
    if (constexpr std::string_view section = "weight_sync."; key.starts_with(section))
      key.erase(0, section.size());
    if (key == "ranks") {
      seats = true;
    } else if (std::ranges::count(degrees, key) == 0) {
      degrees.push_back(key);
    }
  }
  return Adviser(document, origin, reporter).run(seats, degrees);
}

}  // namespace restitch
