#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/unicode.hpp"
#include "restitch/export/rank_programs.hpp"

namespace restitch::cli {
namespace {

std::optional<Rank> exported_rank(const std::string& text) {
  if (text.empty()) return std::nullopt;
  Rank rank = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), rank);
  if (error == std::errc() && end == text.data() + text.size() && rank >= 0) return rank;
  throw InputError(fmt::format("--rank must be one rank, such as 0, but is '{}'", text));
}

}  // namespace

Action declare_export(Arguments& arguments) {
  struct Given {
    std::string file, output, strategy, rank;
  };
  auto given = std::make_shared<Given>();
  arguments.text("plan", given->file, "A saved plan, or a scenario to plan first");
  arguments.text("-o,--output", given->output, "The file to write");
  arguments.text("--strategy", given->strategy, "Instead of the plan's or scenario's own");
  arguments.text("--rank", given->rank, "Write only this rank's program");
  return [given](const Invocation& invocation) {
    if (given->output.empty()) throw InputError("name the export with -o FILE");
    note_output(given->output);
    const std::optional<Rank> only = exported_rank(given->rank);
    const Plan plan = obtain_plan(given->file, given->strategy, invocation);
    write_atomically(given->output, [&](std::ostream& out) {
      only ? write_rank_program(out, plan, *only) : write_rank_programs(out, plan);
    });
    const Workload& workload = plan.job->workload();
    if (invocation.json) {
      print_json({{"scenario", plan.job->scenario.name},
                  {"strategy", plan.strategy},
                  {"verified", true},
                  {"ranks", only ? 1 : workload.ranks.size()},
                  {"export", given->output}});
    } else {
      print(fmt::format("{}: the verified {} plan for {}, as {}.{}\n", given->output, plan.strategy,
                        printable(plan.job->name()),
                        only ? fmt::format("the program of rank {}", *only)
                             : fmt::format("programs for {} ranks", workload.ranks.size()),
                        workload.quantizations.empty() || workload.waves > 1
                            ? ""
                            : " Quantising is left to the caller."));
    }
    return 0;
  };
}

}  // namespace restitch::cli
