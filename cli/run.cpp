#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/input.hpp"
#include "cli/points.hpp"
#include "cli/size_table.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/export/perfetto.hpp"
#include "restitch/pause/predict.hpp"
#include "restitch/report/pause_text.hpp"

namespace restitch::cli {
namespace {

struct RunArguments {
  std::string file;
  std::string strategy;
  std::string trace;
  bool no_perfetto = false;
};

std::string sweep_table(const Json& results) {
  std::vector<std::vector<std::string>> rows(1);
  for (const auto& entry : results.front().at("point").items()) rows[0].push_back(entry.key());
  const auto swept = static_cast<int>(rows[0].size());
  rows[0].insert(rows[0].end(),
                 {fmt::format("time ({})", sim::origin_of()), "floor", "vs floor", "extra memory"});
  const bool has_pauses = std::any_of(results.begin(), results.end(),
                                      [](const Json& result) { return result.contains("pause"); });
  if (has_pauses) rows[0].emplace_back("pause (predicted)");
  for (const Json& result : results) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const Json& value : result.at("point"))
      row.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    if (result.contains("error")) {
      row.push_back(result.at("error").get<std::string>());
      continue;
    }
    const Json& ratio = result.at("ratio_to_floor");
    row.insert(row.end(),
               {format_seconds(result.at("time_s")), format_seconds(result.at("floor_s")),
                ratio.is_null() ? "-" : fmt::format("{:.2f}x", ratio.get<double>()),
                format_bytes(result.at("peak_extra_bytes"))});
    if (const auto pause = result.find("pause"); pause != result.end()) {
      row.push_back(
          format_pause_range(pause->at("low_s"), pause->at("likely_s"), pause->at("high_s")));
    } else if (has_pauses) {
      row.emplace_back("-");
    }
    if (!result.at("fits").get<bool>()) row.emplace_back("DOES NOT FIT");
    for (const Json& unmet : result.at("unmet_expectations"))
      row.push_back("NOT MET: " + unmet.get<std::string>());
  }
  return format_table(rows, swept);
}

int run_sweep(const Input& input, const Sweep& sweep, const RunArguments& arguments,
              const Invocation& invocation) {
  if (!arguments.trace.empty())
    throw InputError("--trace takes one point; remove the sweep with --set sweep=");
  Json results = Json::array();
  int status = 0;
  for (Index point = 0; point < sweep.size(); ++point) {
    results.push_back(run_point(sweep, point, input.origin(), arguments.strategy));
    status = std::max(status, status_of(results.back()));
  }
  if (invocation.json) {
    print_json({{"results", results}});
  } else {
    print(size_tables(sweep, results, input.origin()).value_or(sweep_table(results)));
  }
  return status;
}

int run(const RunArguments& arguments, const Invocation& invocation) {
  note_output(arguments.trace);
  Input input(arguments.file, invocation);
  if (const std::optional<Sweep> sweep = input.sweep())
    return run_sweep(input, *sweep, arguments, invocation);
  const sim::Run result = std::move(input).run(arguments.strategy);
  const Report report = make_report(result.plan, result.trace);
  if (!arguments.trace.empty()) {
    write_atomically(arguments.trace, [&](std::ostream& out) {
      write_saved(out, result.plan, &result.trace,
                  arguments.no_perfetto ? nullptr : perfetto_events(result.plan, result.trace));
    });
  }
  if (invocation.json) {
    print_json(to_json(report));
  } else {
    print(to_text(report));
  }
  return report.unmet_expectations.empty() ? 0 : 1;
}

/// The scenario's own stack and the built-in ones, shortest first. `restitch` runs the plan of the
/// scenario's strategy, if that applies.
std::vector<Pause> pauses_of_stacks(const Job& job, const std::vector<Comparison>& rows) {
  if (!job.workload().model) return {};
  std::vector<Stack> stacks;
  if (job.scenario.stack) stacks.push_back(*job.scenario.stack);
  for (const Stack& stack : gpu_stacks()) {
    if (!job.scenario.stack || job.scenario.stack->name != stack.name)
      stacks.push_back(with_bucket_of(job.scenario, stack));
  }
  const auto own = std::ranges::find(rows, job.options().strategy, &Comparison::strategy);
  const bool is_planned = own != rows.end() && own->report;
  std::vector<Pause> pauses;
  for (const Stack& stack : stacks) {
    if (is_planned || stack.method != Stack::Method::plan)
      pauses.push_back(predict_pause(job, stack, is_planned ? own->report->time_s : 0));
  }
  std::ranges::stable_sort(pauses, {}, &Pause::likely_s);
  return pauses;
}

}  // namespace

Action declare_run(Arguments& arguments) {
  auto given = std::make_shared<RunArguments>();
  arguments.text("file", given->file,
                 "A scenario, a saved plan or a built-in example; - for standard input");
  arguments.text("--strategy", given->strategy,
                 "Instead of the scenario's own, which by default is auto");
  arguments.text("--trace", given->trace, "Save the plan and its timing, for the GUI and Perfetto");
  arguments.flag("--no-perfetto", given->no_perfetto, "Leave Perfetto's events out of the trace");
  return [given](const Invocation& invocation) { return run(*given, invocation); };
}

Action declare_compare(Arguments& arguments) {
  auto file = std::make_shared<std::string>();
  arguments.text("file", *file, "A scenario");
  return [file](const Invocation& invocation) {
    const JobPtr job = obtain_job(*file, invocation);
    const std::vector<Comparison> rows = sim::compare(job);
    if (std::ranges::none_of(rows, [](const Comparison& row) { return row.report.has_value(); }))
      throw InputError(*file + ": " + rows.front().skipped);
    const std::vector<Pause> pauses = pauses_of_stacks(*job, rows);
    if (invocation.json) {
      Json document{{"results", Json::array()}};
      for (const Comparison& row : rows) document["results"].push_back(to_json(row));
      for (const Pause& pause : pauses) document["stacks"].push_back(to_json(pause));
      print_json(document);
    } else {
      print(to_text(rows) + (pauses.empty() ? "" : "\n" + to_text(pauses)));
    }
    return 0;
  };
}

}  // namespace restitch::cli
