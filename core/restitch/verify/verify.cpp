#include "restitch/verify/verify.hpp"

#include <fmt/format.h>

#include <utility>

#include "restitch/base/error.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/verify/checks.hpp"

namespace restitch {
namespace {

void check_memory_cap(const Job& job, const Schedule& schedule, Diagnostics& found) {
  const std::optional<Index>& cap = job.options().extra_memory;
  const std::vector<Index> extra = extra_bytes(job, schedule);
  const auto worst = std::ranges::max_element(extra);
  if (cap && *worst > *cap) {
    found.push_back(
        fmt::format("rank {} holds {} extra bytes, above the cap of {} (options.extra_memory)",
                    worst - extra.begin(), *worst, *cap));
  }
}

/// The same operations, with each step waiting for the one before it on its rank.
Schedule run_one_step_at_a_time(const Schedule& schedule, int gpus) {
  Schedule serial{.operations = schedule.operations};
  std::ranges::stable_sort(serial.operations, {},
                           [](const Operation& op) { return std::pair{op.round, op.lane}; });
  const Steps steps(serial, gpus);
  std::vector<const Step*> previous(gpus);
  for (const Step& step : steps.all()) {
    if (const Step* before = std::exchange(previous[step.rank], &step)) {
      serial.waits.push_back({step.rank, step.round, step.lane, before->lane, before->round});
    }
  }
  return serial;
}

}  // namespace

std::string name_operation(const Schedule& schedule, int id) {
  return fmt::format("operation {} ({})", id, to_string(schedule.operations[id]));
}

std::vector<std::string> verify(const Job& job, const Schedule& schedule) {
  report_progress("verifying", 0);
  Diagnostics found;
  check_demand(job, found);
  if (found.empty()) check_operations(job, schedule, found);
  if (!found.empty() || schedule.library) return found;

  std::optional<Steps> steps;
  try {
    steps.emplace(schedule, job.topology.gpus());
  } catch (const CheckFailed& error) {
    // This is usually the trace of a lost or moved operation, which its values name more usefully.
    const Schedule serial = run_one_step_at_a_time(schedule, job.topology.gpus());
    check_values(job, serial, Steps(serial, job.topology.gpus()), found);
    found.emplace_back(error.what());
    return found;
  }
  check_values(job, schedule, *steps, found);
  check_waves(job, schedule, *steps, found);
  check_barrier(job, schedule, *steps, found);
  check_memory_cap(job, schedule, found);
  return found;
}

void require_valid(const Plan& plan) {
  const std::vector<std::string> found = verify(*plan.job, plan.schedule);
  if (found.empty()) return;
  throw CheckFailed(
      fmt::format("the {} plan is wrong:\n  {}", plan.strategy, fmt::join(found, "\n  ")));
}

}  // namespace restitch
