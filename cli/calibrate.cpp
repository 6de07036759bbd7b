#include "restitch/calibrate/calibrate.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/scenario/sections.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::cli {
namespace {

struct CalibrateArguments {
  std::vector<std::string> logs;
  std::string output;
  std::string op;
};

struct ChangedKey {
  std::string key;
  std::string before;
  std::string after;
};

std::vector<LogRun> read_runs(const CalibrateArguments& arguments) {
  std::vector<CollectiveOp> ops;
  if (!arguments.op.empty()) {
    for (const std::string& name : split(arguments.op, ','))
      ops.push_back(parse_collective_op(name));
  }
  if (ops.size() > 1 && ops.size() != arguments.logs.size()) {
    throw InputError(fmt::format("--op names {} collectives for {} logs; give one, or one for each",
                                 ops.size(), arguments.logs.size()));
  }
  std::vector<LogRun> runs;
  for (std::size_t i = 0; i < arguments.logs.size(); ++i) {
    const std::string& log = arguments.logs[i];
    for (LogRun& run : parse_nccl_log(read_text(log), log)) {
      if (!run.op && ops.empty()) {
        throw InputError(fmt::format(
            "{}: the log does not name its collective; give it with --op, as in --op all_reduce",
            run.origin));
      }
      if (!run.op) run.op = ops[i % ops.size()];
      runs.push_back(std::move(run));
    }
  }
  return runs;
}

Node given_cluster(const std::vector<std::string>& settings) {
  Node document = parse_document("cluster: {}", "--set");
  for (const std::string& setting : settings) apply_setting(document, setting);
  document.allow_keys({"cluster"});
  return document.at("cluster");
}

void find_changes(const Node& before, const Node& after, const std::string& prefix,
                  std::vector<ChangedKey>& changes) {
  if (after.scalar != before.scalar) changes.push_back({prefix, before.scalar, after.scalar});
  for (std::size_t i = 0; i < after.children.size(); ++i) {
    const Node& child = after.children[i];
    find_changes(before.children[i], child, prefix.empty() ? child.key : prefix + "." + child.key,
                 changes);
  }
}

void print_calibration(const Calibration& result, const std::vector<ChangedKey>& changes,
                       const std::string& output) {
  std::vector<std::vector<std::string>> runs{
      {"run", "collective", "ranks", "nodes", "rows", "median error", "largest size", "its error"}};
  for (const CalibratedRun& run : result.runs) {
    runs.push_back(
        {run.origin, std::string(name_of(run.op)), std::to_string(run.ranks),
         std::to_string(run.nodes), std::to_string(run.rows),
         fmt::format("{:.1f}% -> {:.1f}%", 100 * run.before.median, 100 * run.after.median),
         format_bytes(run.largest_bytes),
         fmt::format("{:+.1f}% -> {:+.1f}%", 100 * run.before.largest, 100 * run.after.largest)});
  }
  std::vector<std::vector<std::string>> keys{{"key", "before", "after"}};
  for (const ChangedKey& change : changes)
    keys.push_back({change.key, change.before, change.after});
  print(
      fmt::format("Errors of the strategy nccl, before -> after fitting the preset {}:\n\n{}\n{}\n",
                  result.after.preset, format_table(runs, 2), format_table(keys)));
  for (const std::string& note : result.notes) print(note + '\n');
  print(fmt::format("Wrote {0}; a scenario uses it as `cluster: {{from: {0}}}`.\n", output));
}

Json calibration_json(const Calibration& result, const std::vector<ChangedKey>& changes,
                      const std::string& output) {
  Json document{{"cluster", output},
                {"preset", result.after.preset},
                {"runs", Json::array()},
                {"fitted", Json::object()},
                {"notes", result.notes}};
  for (const CalibratedRun& run : result.runs) {
    document["runs"].push_back({{"log", run.origin},
                                {"op", name_of(run.op)},
                                {"ranks", run.ranks},
                                {"nodes", run.nodes},
                                {"rows", run.rows},
                                {"largest_bytes", run.largest_bytes},
                                {"median_error_before", run.before.median},
                                {"median_error_after", run.after.median},
                                {"largest_error_before", run.before.largest},
                                {"largest_error_after", run.after.largest}});
  }
  for (const ChangedKey& change : changes) document["fitted"][change.key] = change.after;
  return document;
}

int run_calibrate(const CalibrateArguments& arguments, const Invocation& invocation) {
  if (arguments.output.empty()) throw InputError("name the cluster file to write with -o CLUSTER");
  note_output(arguments.output);
  const Calibration result = calibrate(read_runs(arguments), given_cluster(invocation.settings));
  Node file;
  file.set("version", scalar_node("1"));
  file.set("cluster", write_cluster(result.after));
  write_atomically(arguments.output, to_yaml_text(file));

  std::vector<ChangedKey> changes;
  find_changes(write_cluster(result.before), file.at("cluster"), "", changes);
  if (invocation.json) {
    print_json(calibration_json(result, changes, arguments.output));
  } else {
    print_calibration(result, changes, arguments.output);
  }
  return 0;
}

}  // namespace

Action declare_calibrate(Arguments& declared) {
  const auto arguments = std::make_shared<CalibrateArguments>();
  declared.texts("LOG", arguments->logs, "Output of nccl-tests");
  declared.text("-o,--output", arguments->output, "The cluster file to write");
  declared.text("--op", arguments->op,
                "The collective of logs that do not name it: one, or one for each log with commas");
  return
      [arguments](const Invocation& invocation) { return run_calibrate(*arguments, invocation); };
}

}  // namespace restitch::cli
