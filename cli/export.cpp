#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/export/rank_programs.hpp"

namespace restitch::cli {

Action declare_export(Arguments& arguments) {
  struct Given {
    std::string file, output, strategy;
  };
  auto given = std::make_shared<Given>();
  arguments.text("plan", given->file, "A saved plan, or a scenario to plan first");
  arguments.text("-o,--output", given->output, "The file to write");
  arguments.text("--strategy", given->strategy, "Instead of the plan's or scenario's own");
  return [given](const Invocation& invocation) {
    if (given->output.empty()) throw InputError("name the export with -o FILE");
    note_output(given->output);
    const Plan plan = obtain_plan(given->file, given->strategy, invocation);
    write_atomically(given->output, [&](std::ostream& out) { write_rank_programs(out, plan); });
    const Workload& workload = plan.job->workload();
    if (invocation.json) {
      print_json({{"scenario", plan.job->scenario.name},
                  {"strategy", plan.strategy},
                  {"verified", true},
                  {"ranks", workload.ranks.size()},
                  {"export", given->output}});
    } else {
      print(fmt::format(
          "{}: the verified {} plan for {}, as programs for {} ranks.{}\n", given->output,
          plan.strategy, printable(plan.job->scenario.name), workload.ranks.size(),
          workload.quantizations.empty() ? "" : " Quantising is left to the caller."));
    }
    return 0;
  };
}

}  // namespace restitch::cli
