#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/verify/verify.hpp"

namespace restitch::cli {
namespace {

Json plan_summary(const Plan& plan, bool verified) {
  return {{"scenario", plan.job->scenario.name},
          {"strategy", plan.strategy},
          {"verified", verified},
          {"operations", plan.schedule.operations.size()}};
}

std::string plan_title(const std::string& file, const Plan& plan) {
  return fmt::format("{}: the {} plan for {}, of {} operations,", file, plan.strategy,
                     printable(plan.job->scenario.name), plan.schedule.operations.size());
}

}  // namespace

Action declare_plan(Arguments& arguments) {
  struct Given {
    std::string file, output, strategy;
  };
  auto given = std::make_shared<Given>();
  arguments.text("file", given->file, "A scenario");
  arguments.text("-o,--output", given->output, "The plan file to write");
  arguments.text("--strategy", given->strategy,
                 "Instead of the scenario's own, which by default is auto");
  return [given](const Invocation& invocation) {
    if (given->output.empty()) throw InputError("name the plan file with -o PLAN");
    note_output(given->output);
    const Plan plan = obtain_plan(given->file, given->strategy, invocation);
    write_atomically(given->output, [&](std::ostream& out) { write_saved(out, plan); });
    Json summary = plan_summary(plan, true);
    summary["plan"] = given->output;
    if (invocation.json) {
      print_json(summary);
    } else {
      print(plan_title(given->output, plan) + " is verified and saved.\n");
    }
    return 0;
  };
}

Action declare_verify(Arguments& arguments) {
  auto file = std::make_shared<std::string>();
  arguments.text("plan", *file, "A plan or trace file");
  return [file](const Invocation& invocation) {
    const Plan plan = load_saved(*file, invocation.settings).plan;
    const std::vector<std::string> found = verify(*plan.job, plan.schedule);
    Json summary = plan_summary(plan, found.empty());
    summary["diagnostics"] = found;
    if (invocation.json) {
      print_json(summary);
    } else if (found.empty()) {
      print(plan_title(*file, plan) + " is verified.\n");
    }
    if (!found.empty())
      throw CheckFailed(
          fmt::format("{} is wrong:\n  {}", plan_title(*file, plan), fmt::join(found, "\n  ")));
    return 0;
  };
}

}  // namespace restitch::cli
