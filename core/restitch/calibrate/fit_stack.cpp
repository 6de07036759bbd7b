// Ridge regression on logarithms: of predicted over measured pauses, and of the costs' factors.

#include "restitch/calibrate/fit_stack.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <ranges>

#include "restitch/base/quantity.hpp"

namespace restitch {
namespace {

/// A pause is known to about 15%, and a cost, beside the others, to a factor of e^1.5:
/// (0.15/1.5)^2.
constexpr double ridge_weight = 0.01;
/// e^10 is far beyond any real host. It stops a cost that explains nothing from running away.
constexpr double widest_log_factor = 10;
/// The range of a fit that too few pauses can check, and the narrowest of any.
constexpr double unchecked_spread = 1.6;
constexpr double narrowest_spread = 1.25;
constexpr std::size_t pauses_to_check = 3;

double predicted_seconds(const MeasuredPause& pause, const ByWork& costs) {
  return sum_of(longest_path(pause.paths, costs));
}

ByWork fitted_costs(const ByWork& start, const std::vector<MeasuredPause>& pauses,
                    const FreeCosts& free) {
  using Logs = std::vector<double>;
  const auto costs_at = [&](const Logs& logs) {
    ByWork costs = start;
    for (std::size_t k = 0; k < free.size(); ++k) {
      for (const Work work : free[k]) costs[work] *= std::exp(logs[k]);
    }
    return costs;
  };
  const auto loss_at = [&](const Logs& logs) {
    const ByWork costs = costs_at(logs);
    const double mean = std::reduce(logs.begin(), logs.end()) / static_cast<double>(logs.size());
    double loss = 0;
    for (const MeasuredPause& pause : pauses)
      loss += std::pow(std::log(predicted_seconds(pause, costs) / pause.seconds), 2);
    for (const double log : logs)
      loss +=
          std::abs(log) > widest_log_factor ? unlimited : ridge_weight * std::pow(log - mean, 2);
    return loss;
  };
  // A compass search, since the longest path makes the loss kinked: all costs together, or one.
  Logs best(free.size());
  double least = loss_at(best);
  for (double step = 4; step > 1e-5;) {
    const double before = least;
    for (std::size_t axis = 0; axis <= free.size(); ++axis) {
      for (const double change : {step, -step}) {
        Logs logs = best;
        for (std::size_t k = 0; k < logs.size(); ++k)
          logs[k] += axis == 0 || axis == k + 1 ? change : 0;
        if (const double loss = loss_at(logs); loss < least - 1e-12)
          std::tie(best, least) = std::pair{logs, loss};
      }
    }
    if (least == before) step /= 2;
  }
  return costs_at(best);
}

/// The host's costs, and the wire where it is all there is, or is too slow by itself.
FreeCosts usual_free_costs(const Stack& start, const std::vector<MeasuredPause>& pauses,
                           std::vector<std::string>& notes) {
  FreeCosts free;
  ByWork fixed = start.costs;
  for (auto w = static_cast<int>(Work::finish); w < static_cast<int>(Work::wire); ++w) {
    if (std::exchange(fixed.values[w], 0) > 0) free.push_back({static_cast<Work>(w)});
  }
  const auto outrun = std::ranges::find_if(pauses, [&](const MeasuredPause& pause) {
    return pause.seconds <= predicted_seconds(pause, fixed);
  });
  if (free.empty() || start.method == Stack::Method::plan) {
    free.push_back({Work::wire});
  } else if (outrun != pauses.end()) {
    free.push_back({Work::wire});
    notes.push_back(fmt::format(
        "{} is shorter than the {} that {} needs with no host work, so its wire is fitted too. "
        "Check the cluster and the stack.",
        outrun->origin, format_seconds(predicted_seconds(*outrun, fixed)), start.name));
  }
  return free;
}

}  // namespace

StackFit fit_stack(const Stack& start, const std::vector<MeasuredPause>& pauses, FreeCosts free) {
  StackFit fit{.stack = start};
  if (free.empty()) free = usual_free_costs(start, pauses, fit.notes);
  for (const Work work : std::views::join(free)) {
    if (start.costs[work] > 0) continue;
    throw InputError(fmt::format("{} has no cost '{}' to fit; give it one to start from",
                                 start.name, work_names[static_cast<int>(work)]));
  }
  fit.stack.costs = fitted_costs(start.costs, pauses, free);
  for (const Work work : std::views::join(free))
    fit.stack.costs[work] = rounded_cost(work, fit.stack.costs[work]);
  double worst = narrowest_spread;
  for (std::size_t p = 0; p < pauses.size(); ++p) {
    StackFit::Prediction prediction{predicted_seconds(pauses[p], start.costs),
                                    predicted_seconds(pauses[p], fit.stack.costs)};
    std::vector<MeasuredPause> others = pauses;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(p));
    if (!others.empty())
      prediction.left_out = predicted_seconds(pauses[p], fitted_costs(start.costs, others, free));
    const double ratio = prediction.left_out.value_or(prediction.after) / pauses[p].seconds;
    worst = std::max({worst, ratio, 1 / ratio});
    fit.predictions.push_back(prediction);
  }
  if (pauses.size() < pauses_to_check) worst = std::max(worst, unchecked_spread);
  fit.stack.spread = std::min(1000.0, std::ceil(worst * 100 - 1e-9) / 100);
  fit.stack.pauses = static_cast<int>(pauses.size());
  fit.stack.basis = fmt::format("{}, fitted to {} measured pause{}", start.name, pauses.size(),
                                pauses.size() == 1 ? "" : "s");
  return fit;
}

}  // namespace restitch
