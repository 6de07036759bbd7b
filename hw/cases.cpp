#include "hw/cases.hpp"

#include "restitch/saved/saved.hpp"
#include "restitch/scenario/sweep.hpp"
#include "restitch/verify/verify.hpp"

namespace restitch::hw {
namespace {

/// 1 where the workload is to stay as it is.
double shrink_factor(const Settings& settings, const Workload& workload) {
  const Index bytes = held_bytes(workload);
  if (!settings.scale || bytes == 0) return 1;
  if (const double* factor = std::get_if<double>(&*settings.scale)) return *factor;
  return std::min(
      1.0, static_cast<double>(std::get<Index>(*settings.scale)) / static_cast<double>(bytes));
}

bool is_library_baseline(const Schedule& schedule) {
  return schedule.timed_as_library && !schedule.library;
}

Attempt predicted_attempt(Plan plan, const Timer& predict) {
  Attempt attempt;
  if (predict && is_library_baseline(plan.schedule)) {
    Schedule own_sends = plan.schedule;
    own_sends.timed_as_library = own_sends.one_sided = false;
    attempt.predicted_seconds = predict(*plan.job, own_sends);
    attempt.note = "predicted as our own sends, which are what runs; `run` times it as a library";
  } else if (predict) {
    attempt.predicted_seconds = predict(*plan.job, plan.schedule);
  }
  attempt.plan = std::move(plan);
  return attempt;
}

Attempt planned_attempt(const JobPtr& job, const std::string& strategy, const Timer& predict) {
  try {
    return predicted_attempt(make_plan(job, strategy, predict ? predict : estimate_seconds),
                             predict);
  } catch (const NotApplicable& reason) {
    return {.skipped = "strategy " + strategy + " does not apply: " + reason.what()};
  }
}

void add_nccl_attempt(Case& planned, const Settings& settings, const Timer& predict) {
  const std::optional<Plan>& plan = planned.ours.plan;
  if (!settings.gpu || !plan || !plan->job->workload().collective || plan->schedule.library) return;
  planned.nccl = planned_attempt(plan->job, "nccl", predict);
}

Case saved_case(Saved saved, const Request& request, const Settings& settings,
                const Timer& predict) {
  const Scenario& scenario = saved.plan.job->scenario;
  const std::string& strategy = request.strategy.empty() ? saved.plan.strategy : request.strategy;
  if (strategy != saved.plan.strategy || shrink_factor(settings, scenario.workload) < 1) {
    return plan_case(scenario, strategy, settings, predict);
  }
  require_valid(saved.plan);
  const Index bytes = held_bytes(scenario.workload);
  Case loaded{.name = scenario.name, .full_bytes = bytes, .scaled_bytes = bytes};
  loaded.ours = predicted_attempt(std::move(saved.plan), predict);
  if (!predict && saved.trace && saved.trace->origin == "simulated" && request.settings.empty()) {
    loaded.ours.predicted_seconds = saved.trace->seconds;
    if (is_library_baseline(loaded.ours.plan->schedule)) {
      loaded.ours.note = "the file's prediction is for a library, but our own sends are what runs";
    }
  }
  add_nccl_attempt(loaded, settings, predict);
  return loaded;
}

void run_attempt(Attempt& attempt, Backend& backend, World& world, const Method& method) {
  if (!attempt.plan) return;
  try {
    attempt.measured = measure(*attempt.plan, backend, world, method);
  } catch (const NotApplicable& reason) {
    attempt.skipped = reason.what();
  }
}

}  // namespace

Case plan_case(Scenario scenario, const std::string& strategy, const Settings& settings,
               const Timer& predict) {
  Case planned{.name = scenario.name, .full_bytes = held_bytes(scenario.workload)};
  if (const double factor = shrink_factor(settings, scenario.workload); factor < 1) {
    scenario = shrink_scenario(scenario, factor);
  }
  planned.scaled_bytes = held_bytes(scenario.workload);
  const JobPtr job = make_job(std::move(scenario));
  planned.ours =
      planned_attempt(job, strategy.empty() ? job->options().strategy : strategy, predict);
  add_nccl_attempt(planned, settings, predict);
  return planned;
}

std::vector<Case> load_cases(std::string_view text, const Request& request,
                             const Settings& settings, const Timer& predict) {
  if (is_saved(text)) {
    return {
        saved_case(parse_saved(text, request.file, request.settings), request, settings, predict)};
  }
  Node document = parse_document(text, request.file);
  for (const std::string& setting : request.settings) apply_setting(document, setting);
  const Sweep sweep(std::move(document));
  if (sweep.has_axes() && !request.trace.empty()) {
    throw InputError("--trace takes one point; remove the sweep with --set sweep=");
  }
  std::vector<Case> cases;
  for (Index point = 0; point < sweep.size(); ++point) {
    cases.push_back(plan_case(read_scenario(sweep.document(point), request.file), request.strategy,
                              settings, predict));
    if (sweep.has_axes()) cases.back().point = sweep.values(point);
  }
  return cases;
}

Platform platform_of(const Settings& settings, const Backend& backend, const World& world) {
  return {settings.backend_name(), backend.hardware(), world.processes(), backend.environment(),
          backend.notes()};
}

void run_case(Case& planned, Backend& backend, World& world, const Method& method) {
  run_attempt(planned.ours, backend, world, method);
  if (!planned.nccl) return;
  Method unspoilt = method;
  unspoilt.corrupt.reset();
  run_attempt(*planned.nccl, backend, world, unspoilt);
}

}  // namespace restitch::hw
