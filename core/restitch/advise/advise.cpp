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
/// Times closer than this are a tie, which the change that moves least, and then the simplest,
/// wins.
constexpr double tie_ratio = 1.015;
/// The operations and tensors to go through for one kind of change. A count, so that the advice is
/// the same on any machine.
constexpr Index effort_for_each_kind = 200'000;
/// Floors tell seatings apart well, and degrees less so.
constexpr Index fewest_layouts_to_simulate = 3;
constexpr Index seatings_of_a_layout = 2;
/// Of one kind. Once there are so many, only a change that could be the best is simulated.
constexpr std::size_t most_results = 3;

Change joined(Change first, const Change& second) {
  first.words += (first.words.empty() ? "" : "; ") + second.words;
  first.set.insert(first.set.end(), second.set.begin(), second.set.end());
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

/// The first few of results that are sorted, with one for each tie.
std::vector<Advice::Result> without_ties(const std::vector<Advice::Result>& results) {
  const auto plainness = [](const Advice::Result& result) {
    Index runs = 0;  // of ranks
    for (const auto& [key, value] : result.change.set) runs += 1 + std::ranges::count(value, ',');
    return std::pair{result.report.needed_bytes, runs};
  };
  std::vector<Advice::Result> winners;
  for (auto first = results.begin(); first != results.end() && winners.size() < most_results;) {
    const auto last = std::find_if(first, results.end(), [&](const Advice::Result& result) {
      return seconds_to_shorten(result.report) > seconds_to_shorten(first->report) * tie_ratio;
    });
    winners.push_back(*std::ranges::min_element(first, last, {}, plainness));
    first = last;
  }
  return winners;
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
    kinds_ = static_cast<double>(options.size()) + 3;
    {
      const ProgressStep step("the scenario as it is", 0);
      advice_.baseline = reporter_(job);
    }
    const Index effort = advice_.baseline.operations + 2 * std::ssize(job->workload().tensors);
    simulations_ =
        std::max(layouts.empty() ? 1 : fewest_layouts_to_simulate, effort_for_each_kind / effort);
    if (layouts.empty()) {
      // A large job is not simulated again for a seating whose floor is no lower.
      const bool is_large = simulations_ < fewest_layouts_to_simulate;
      add_best(weigh(seatings_of(*job, {}, simulations_ + 1), false,
                     is_large ? least_seconds(*job) * (1 - least_gain) : unlimited));
    } else {
      weigh_degrees(layouts, seats);
    }
    const std::size_t layout_gains = best_.size();
    for (const Alternatives& changes : options) add_best(weigh(changes));
    const Results stacks = weigh_stacks(*job);
    if (!stacks.empty()) best_.resize(layout_gains);  // the options were weighed for the old stack
    add_best(stacks);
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
  Results weigh(const Alternatives& changes, bool must_fit = false,
                double highest_bound = unlimited) {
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
    Index operations = 0;
    for (const auto& [bound, change] : bounded) {
      const double to_beat = seconds_to_shorten(
          results.size() < most_results ? advice_.baseline : results.front().report);
      if (bound > highest_bound) break;
      if (bound > to_beat * (1 - least_gain) && (tried > 0 || bound > to_beat)) break;
      if (tried == simulations_ ||
          (tried >= fewest_layouts_to_simulate && operations > effort_for_each_kind)) {
        if (results.empty() || bound * tie_ratio < seconds_to_shorten(results.front().report))
          note("Of the changes whose floors allow a gain, only the most promising were simulated.");
        break;
      }
      const ProgressStep progress =
          step(change->words, 0.5 + 0.5 * static_cast<double>(tried++) /
                                        std::min(simulations_, std::ssize(bounded)));
      try {
        Report report = reporter_(job_with(*change));
        ++advice_.simulated;
        operations += report.operations;
        if (is_gain(report, advice_.baseline) && (report.fits || !must_fit))
          results.push_back({*change, std::move(report)});
      } catch (const InputError& error) {
        refusal_ = error.what();
      }
      std::ranges::stable_sort(results, is_ranked_before);
    }
    return results;
  }

  /// Each layout has groups of its own, and so seatings of its own.
  void weigh_degrees(const Alternatives& layouts, bool seats) {
    Alternatives changes = layouts;
    for (const Change& layout : seats ? layouts : Alternatives{}) {
      try {
        std::ranges::move(seatings_of(*job_with(layout), layout, seatings_of_a_layout),
                          std::back_inserter(changes));
      } catch (const InputError&) {
        continue;  // `weigh` meets the same fault
      }
    }
    add_best(weigh(changes, true));
    if (advice_.weighed == 0)
      throw InputError("--vary: no values of these keys are legal and fit. The last: " + refusal_);
    note("Restitch knows nothing of how the degrees change the speed of generation or training.");
  }

  [[nodiscard]] Alternatives seatings_of(const Job& job, const Change& layout, Index most) const {
    const ProgressStep progress = step("seating the ranks", 1);
    Alternatives changes = seating_changes(job);
    changes.resize(std::min<Index>(std::ssize(changes), most));
    for (Change& change : changes) change = joined(layout, change);
    return changes;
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
    for (const Change& change : best_) all = joined(all, change);
    const Advice::Result best = std::ranges::min(advice_.results, is_ranked_before);
    for (Advice::Result& result : weigh({all})) {
      if (is_gain(result.report, best.report)) advice_.results.push_back(std::move(result));
    }
  }

  void add_best(const Results& results) {
    if (results.empty()) return;
    const Results winners = without_ties(results);
    best_.push_back(winners.front().change);
    advice_.results.insert(advice_.results.end(), winners.begin(), winners.end());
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
