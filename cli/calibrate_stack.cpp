#include "cli/calibrate_stack.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/progress_step.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/calibrate/fit_stack.hpp"
#include "restitch/pause/predict.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/scenario/sweep.hpp"
#include "restitch/verify/verify.hpp"
#include "sim/simulate.hpp"

namespace restitch::cli {
namespace {

/// The starting stack, and the pauses so far.
class PauseReader {
 public:
  void add_trace(const std::string& file, const Saved& saved) {
    if (!saved.trace || !saved.trace->origin.starts_with("measured") || saved.trace->seconds <= 0) {
      throw InputError(file +
                       ": this holds no measured times; give a scenario with "
                       "weight_sync.measured, or a trace from `sync.run(trace=...)`");
    }
    require_valid(saved.plan);
    const Job& job = *saved.plan.job;
    use(file, built_in("restitch"));
    // A trace has the transfer, and nothing of the runtime's work before and after it.
    ByWork path;
    path[Work::wire] = sim::simulate(job, saved.plan.schedule).seconds;
    pauses_.push_back({file, {path}, saved.trace->seconds});
    ++traces_;
  }

  void add_scenario(const std::string& origin, const JobPtr& job) {
    const std::optional<double> measured = measured_pause(job->scenario);
    if (!measured) {
      throw InputError(origin +
                       ": there is no pause to fit to; add the one that you measured to "
                       "its weight_sync, such as `measured: 2.4 s`");
    }
    if (*measured < job->floor.seconds) {
      throw InputError(
          fmt::format("{}: the measured {} is below the floor of {}, so the cluster or "
                      "the layouts are not those that ran",
                      origin, format_seconds(*measured), format_seconds(job->floor.seconds)));
    }
    const Stack stack = job->scenario.stack ? *job->scenario.stack : plain_loop(*job, *measured);
    use(origin, stack);
    if (*measured <= stack.costs[Work::drain] + stack.costs[Work::offload])
      throw InputError(origin +
                       ": the measured pause is no longer than the stack's drain and offload");
    const bool is_planned = stack.method == Stack::Method::plan;
    const double transfer = is_planned ? sim::run(job, job->options().strategy).trace.seconds : 0;
    pauses_.push_back({origin, work_paths(*job, stack, transfer), *measured});
  }

  [[nodiscard]] const Stack& start() const { return *start_; }
  [[nodiscard]] const std::vector<MeasuredPause>& pauses() const { return pauses_; }
  [[nodiscard]] bool has_only_traces() const { return traces_ == pauses_.size(); }

 private:
  static Stack built_in(const std::string& name) { return read_stack(scalar_node(name)); }

  /// On GPUs or on CPUs, whichever is nearer to the first pause.
  [[nodiscard]] Stack plain_loop(const Job& job, double measured) const {
    if (start_ && start_->name.starts_with("plain-")) return *start_;
    return std::ranges::min(
        {built_in("plain-nccl"), built_in("plain-gloo")}, {}, [&](const Stack& stack) {
          return std::abs(std::log(predict_pause(job, stack, 0).likely_s / measured));
        });
  }

  void use(const std::string& origin, const Stack& stack) {
    if (!start_) start_ = stack;
    if (start_->name == stack.name && start_->costs.values == stack.costs.values) return;
    throw InputError(
        fmt::format("{}: its stack, {}, differs from that of {}, {}; fit one stack at a time",
                    origin, stack.name, pauses_.front().origin, start_->name));
  }

  std::optional<Stack> start_;
  std::vector<MeasuredPause> pauses_;
  std::size_t traces_ = 0;
};

void read_pauses(const JobText& given, const Invocation& invocation, PauseReader& reader) {
  if (is_saved(given.text))
    return reader.add_trace(given.file, parse_saved(given.text, given.file, invocation.settings));
  Node document = parse_document(given.text, given.file);
  for (const std::string& setting : invocation.settings) apply_setting(document, setting);
  const Sweep sweep(std::move(document));
  for (Index point = 0; point < sweep.size(); ++point) {
    reader.add_scenario(
        sweep.has_axes() ? fmt::format("{}, point {}", given.file, point) : given.file,
        make_job(read_scenario(sweep.document(point), given.file)));
  }
}

FreeCosts costs_named(const std::string& list) {
  FreeCosts costs;
  if (list.empty()) return costs;
  std::set<Work> named;
  for (const std::string& names : split(list, ',')) {
    std::vector<Work>& tied = costs.emplace_back();
    for (const std::string& name : split(names, '+')) {
      Node word = scalar_node(name);
      word.path = "--costs";
      tied.push_back(static_cast<Work>(word.choice({work_names.begin(), work_names.end()})));
      if (!named.insert(tied.back()).second) word.fail(fmt::format("'{}' is named twice", name));
    }
  }
  return costs;
}

Json stack_fit_json(const PauseReader& reader, const StackFit& fit, const std::string& output) {
  Json document{
      {"stack", output},          {"from", reader.start().name}, {"pauses", Json::array()},
      {"fitted", Json::object()}, {"spread", fit.stack.spread},  {"notes", fit.notes}};
  for (std::size_t p = 0; p < fit.predictions.size(); ++p) {
    const StackFit::Prediction& prediction = fit.predictions[p];
    document["pauses"].push_back(
        {{"file", reader.pauses()[p].origin},
         {"measured_s", reader.pauses()[p].seconds},
         {"before_s", prediction.before},
         {"after_s", prediction.after},
         {"left_out_s", prediction.left_out ? Json(*prediction.left_out) : Json()}});
  }
  for (std::size_t w = 0; w < work_names.size(); ++w) {
    if (const double cost = fit.stack.costs.values[w]; cost != reader.start().costs.values[w])
      document["fitted"][work_names[w]] = format_cost(static_cast<Work>(w), cost);
  }
  return document;
}

std::string stack_fit_text(const PauseReader& reader, const StackFit& fit,
                           const std::string& output) {
  std::vector<std::vector<std::string>> pauses{
      {"pause", "measured", "before", "after", "left out of the fit"}};
  for (std::size_t p = 0; p < fit.predictions.size(); ++p) {
    const auto& [before, after, left_out] = fit.predictions[p];
    pauses.push_back({reader.pauses()[p].origin, format_seconds(reader.pauses()[p].seconds),
                      format_seconds(before), format_seconds(after),
                      left_out ? format_seconds(*left_out) : "-"});
  }
  std::vector<std::vector<std::string>> costs{{"cost", "before", "after"}};
  for (std::size_t w = 0; w < work_names.size(); ++w) {
    const auto work = static_cast<Work>(w);
    if (fit.stack.costs[work] == reader.start().costs[work]) continue;
    costs.push_back({work_names[w], format_cost(work, reader.start().costs[work]),
                     format_cost(work, fit.stack.costs[work])});
  }
  std::string text = fmt::format(
      "Predictions of the stack {}, before and after fitting it:\n\n{}\n{}\n"
      "Its range is a factor of {} each way.\n",
      reader.start().name, format_table(pauses), format_table(costs), fit.stack.spread);
  for (const std::string& note : fit.notes) text += note + '\n';
  return text +
         fmt::format("Wrote {0}; a weight_sync uses it as `stack: {{from: {0}}}`.\n", output);
}

}  // namespace

bool is_job_text(const std::string& text) {
  if (is_saved(text)) return true;
  return text.find("algbw") == std::string::npos &&
         std::ranges::any_of(std::array{"weight_sync", "redistribute"},
                             [&](const char* key) { return text.find(key) != std::string::npos; });
}

void calibrate_stack(const std::vector<JobText>& jobs, const std::string& costs,
                     const std::string& output, const Invocation& invocation) {
  FreeCosts free = costs_named(costs);
  PauseReader reader;
  double done = 0;
  for (const JobText& given : jobs) {
    const ProgressStep step(given.file, done++ / static_cast<double>(jobs.size()));
    read_pauses(given, invocation, reader);
  }
  if (free.empty() && reader.has_only_traces()) free.push_back({Work::wire});
  StackFit fit = fit_stack(reader.start(), reader.pauses(), free);
  fit.stack.name = std::filesystem::path(output).stem().string();
  write_atomically(output, to_yaml_text(write_stack(fit.stack)));
  invocation.json ? print_json(stack_fit_json(reader, fit, output))
                  : print(stack_fit_text(reader, fit, output));
}

}  // namespace restitch::cli
