#include "restitch/calibrate/calibrate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/calibrate_stack.hpp"
#include "cli/command.hpp"
#include "cli/input.hpp"
#include "cli/terminal.hpp"
#include "restitch/base/files.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/calibrate/node_shape.hpp"
#include "restitch/calibrate/settle.hpp"
#include "restitch/calibrate/starting_cluster.hpp"
#include "restitch/scenario/sections.hpp"
#include "restitch/tensor/collective.hpp"

namespace restitch::cli {
namespace {

struct CalibrateArguments {
  std::vector<std::string> files;
  std::string output;
  std::string op;
  std::string costs;
};

struct ChangedKey {
  std::string key;
  std::string before;
  std::string after;
};

struct CalibrationInputs {
  std::vector<LogRun> runs;
  std::vector<NodeShape> shapes;
  std::vector<JobText> jobs;
};

/// A file's content says what it is.
CalibrationInputs read_inputs(const CalibrateArguments& arguments) {
  CalibrationInputs inputs;
  std::vector<std::vector<LogRun>> logs;
  for (const std::string& file : arguments.files) {
    const std::string text = input_text(file);
    if (is_job_text(text)) {
      inputs.jobs.push_back({file, text});
      continue;
    }
    std::optional<NodeShape> shape = parse_topology_xml(text, file);
    if (!shape) shape = parse_topology_matrix(text, file);
    if (shape) inputs.shapes.push_back(*shape);
    // A job's script may print the topology before its runs.
    if (!shape || text.find("algbw") != std::string::npos)
      logs.push_back(parse_nccl_log(text, file));
  }
  std::vector<CollectiveOp> ops;
  if (!arguments.op.empty()) {
    for (const std::string& name : split(arguments.op, ','))
      ops.push_back(parse_collective_op(name));
  }
  if (ops.size() > 1 && ops.size() != logs.size()) {
    throw InputError(fmt::format("--op names {} collectives for {} logs; give one, or one for each",
                                 ops.size(), logs.size()));
  }
  for (std::size_t i = 0; i < logs.size(); ++i) {
    for (LogRun& run : logs[i]) {
      if (!run.op && !ops.empty()) run.op = ops[i % ops.size()];
      inputs.runs.push_back(std::move(run));
    }
  }
  return inputs;
}

Node given_cluster(const std::vector<std::string>& settings) {
  Node document = parse_document("cluster: {}", "--set");
  for (const std::string& setting : settings) apply_setting(document, setting);
  document.allow_keys({"cluster"});
  return document.at("cluster");
}

/// Leaves the NICs to follow gpus_per_node where nothing has counted them.
Node section_to_write(const Cluster& cluster, const Node& given) {
  Node section = write_cluster(cluster);
  if (!is_given(given, "nic.per_node") && cluster.nics_per_node == cluster.gpus_per_node)
    std::ranges::find(section.children, "nic", &Node::key)->erase("per_node");
  return section;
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
  std::vector<std::string> confirmed = result.settled;
  for (const ChangedKey& change : changes) {
    keys.push_back({change.key, change.before, change.after});
    std::erase(confirmed, change.key);
  }
  std::vector<std::vector<std::string>> guesses{{"still a guess", "the run that would settle it"}};
  for (const Guess& guess : result.guesses) guesses.push_back({guess.key, guess.run});
  if (!result.runs.empty()) {
    print(fmt::format("Errors of the strategy nccl, before -> after fitting the preset {}:\n\n{}\n",
                      result.after.preset, format_table(runs, 2)));
    print(changes.empty() ? "No constant changes.\n\n" : format_table(keys) + '\n');
  }
  if (!confirmed.empty())
    print(fmt::format("The logs confirm {}.\n\n", fmt::join(confirmed, ", ")));
  if (!result.guesses.empty()) print(format_table(guesses, 2) + '\n');
  for (const std::string& note : result.notes) print(note + '\n');
  print(fmt::format("Wrote {0}; a scenario uses it as `cluster: {{from: {0}}}`.\n", output));
}

Json calibration_json(const Calibration& result, const std::vector<ChangedKey>& changes,
                      const std::string& output) {
  Json document{{"cluster", output},
                {"preset", result.after.preset},
                {"runs", Json::array()},
                {"fitted", Json::object()},
                {"notes", result.notes},
                {"settled", result.settled},
                {"guesses", Json::array()},
                {"gpus_per_node", result.after.gpus_per_node},
                {"nics_per_node", result.after.nics_per_node}};
  for (const Guess& guess : result.guesses)
    document["guesses"].push_back({{"key", guess.key}, {"run", guess.run}});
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
                                {"largest_error_after", run.after.largest},
                                {"explained", run.explained}});
  }
  for (const ChangedKey& change : changes) document["fitted"][change.key] = change.after;
  return document;
}

int run_calibrate(const CalibrateArguments& arguments, const Invocation& invocation) {
  if (arguments.output.empty())
    throw InputError("name the file to write with -o CLUSTER, or -o STACK");
  note_output(arguments.output);
  const CalibrationInputs inputs = read_inputs(arguments);
  if (!inputs.jobs.empty()) {
    if (inputs.jobs.size() < arguments.files.size() || !arguments.op.empty())
      throw InputError(
          "logs fit a cluster, and scenarios a stack; calibrate the cluster first, by itself");
    calibrate_stack(inputs.jobs, arguments.costs, arguments.output, invocation);
    return 0;
  }
  if (!arguments.costs.empty()) throw InputError("--costs is for a stack, which logs do not fit");
  Node given = given_cluster(invocation.settings);
  std::vector<std::string> notes;
  add_node_shapes(inputs.shapes, preset_of_runs(inputs.runs), given, notes);
  Calibration result = calibrate(inputs.runs, given);
  result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
  const bool has_gpu = !inputs.runs.empty() || names_gpu(given);
  if (!has_gpu) {
    result.notes.emplace_back(
        "Nothing names the GPU, so the file holds only the node's shape, and a scenario takes it "
        "for h100. Give the GPU with --set cluster.preset=NAME.");
  }
  Node file;
  file.set("version", scalar_node("1"));
  file.set("cluster", has_gpu ? section_to_write(result.after, given) : given);
  std::string text = to_yaml_text(file);
  for (const Guess& guess : result.guesses)
    text += fmt::format("# {} is a guess. To settle it, run {}.\n", guess.key, guess.run);
  write_atomically(arguments.output, text);

  std::vector<ChangedKey> changes;
  find_changes(write_cluster(result.before), write_cluster(result.after), "", changes);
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
  declared.texts("FILE", arguments->files,
                 "Output of nccl-tests or `nvidia-smi topo -m`, or NCCL's topology XML; or "
                 "scenarios with `measured`, or measured traces");
  declared.text("-o,--output", arguments->output, "The cluster or stack file to write");
  declared.text("--costs", arguments->costs,
                "The costs of a stack to fit, such as gather+load,copy; + ties them");
  declared.text("--op", arguments->op,
                "The collective of logs that do not name it: one, or one for each log with commas");
  return
      [arguments](const Invocation& invocation) { return run_calibrate(*arguments, invocation); };
}

}  // namespace restitch::cli
