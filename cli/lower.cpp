// The two commands behind a live sync: one before its first run, and one after a traced run.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/input.hpp"
#include "cli/terminal.hpp"
#include "hw/run/timing.hpp"
#include "restitch/base/files.hpp"
#include "restitch/export/perfetto.hpp"
#include "restitch/program/encoding.hpp"
#include "restitch/program/lowering.hpp"
#include "restitch/saved/saved.hpp"

namespace restitch::cli {
namespace {

/// The file has `origin`, and in `steps`, by rank, the start and end of each step of its program.
Trace measured_trace(const Plan& plan, const std::string& file) try {
  const Json measured = Json::parse(read_text(file, limits::plan_file_bytes));
  const program::Lowering lowering(plan);
  hw::Programs programs;
  hw::Sample sample;
  for (const Rank rank : plan.job->workload().ranks) {
    programs.push_back(lowering.program_of({rank}, program::Lowering::Kernels::left_out));
    std::vector<hw::Interval>& intervals = sample.steps.emplace_back();
    for (const Json& step : measured.at("steps").at(std::to_string(rank)))
      intervals.push_back({step.at(0).get<double>(), step.at(1).get<double>()});
    const auto backwards = [](hw::Interval i) { return i.start < 0 || i.end < i.start; };
    if (intervals.size() != programs.back().steps.size() ||
        std::ranges::any_of(intervals, backwards)) {
      throw InputError(fmt::format("{}: rank {} needs a start and a later end for its {} steps",
                                   file, rank, programs.back().steps.size()));
    }
  }
  Trace trace = hw::make_trace(programs, plan.schedule.operations.size(), sample);
  trace.origin = measured.at("origin").get<std::string>();
  return trace;
} catch (const Json::exception& error) {
  throw InputError(fmt::format("{}: {}", file, error.what()));
}

void print_report(const Report& report, const Invocation& invocation) {
  invocation.json ? print_json(to_json(report)) : print(to_text(report));
}

}  // namespace

Action declare_lower(Arguments& arguments) {
  struct Given {
    std::string file, output;
  };
  auto given = std::make_shared<Given>();
  arguments.text("file", given->file, "A scenario or a saved plan");
  arguments.text("-o,--output", given->output, "The folder for plan.json and RANK.program");
  return [given](const Invocation& invocation) {
    const std::filesystem::path folder = given->output;
    std::error_code error;
    if (!std::filesystem::is_directory(folder, error))
      throw InputError("name a folder that exists with -o FOLDER");
    note_output(folder / "plan.json");
    const sim::Run run = Input(given->file, invocation).run("");
    const program::Lowering lowering(run.plan);
    for (const Rank rank : run.plan.job->workload().ranks) {
      write_atomically(folder / fmt::format("{}.program", rank),
                       program::encode(lowering.program_of({rank})));
    }
    write_atomically(folder / "plan.json", [&](std::ostream& out) { write_saved(out, run.plan); });
    print_report(make_report(run.plan, run.trace), invocation);
    return 0;
  };
}

Action declare_trace(Arguments& arguments) {
  struct Given {
    std::string plan, steps, output;
  };
  auto given = std::make_shared<Given>();
  arguments.text("plan", given->plan, "The plan that was run");
  arguments.text("steps", given->steps, "When each rank ran each step, as JSON");
  arguments.text("-o,--output", given->output, "The trace file to write");
  return [given](const Invocation& invocation) {
    if (given->output.empty()) throw InputError("name the trace file with -o FILE");
    note_output(given->output);
    const Plan plan = obtain_plan(given->plan, "", invocation);
    const Trace trace = measured_trace(plan, given->steps);
    write_atomically(given->output, [&](std::ostream& out) {
      write_saved(out, plan, &trace, perfetto_events(plan, trace));
    });
    print_report(make_report(plan, trace), invocation);
    return 0;
  };
}

}  // namespace restitch::cli
