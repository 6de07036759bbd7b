#include "restitch/pause/predict.hpp"

#include <fmt/core.h>

#include "restitch/pause/paths.hpp"

namespace restitch {
namespace {

std::vector<std::string> notes_on_pause(const Job& job, const Stack& stack) {
  std::vector<std::string> notes;
  const Workload& workload = job.workload();
  if (stack.costs[Work::drain] == 0)
    notes.emplace_back(
        "the wait for running requests is left out; the stack's costs.drain adds it");
  if (stack.method == Stack::Method::plan) return notes;
  if (!workload.quantizations.empty() && stack.quantizer &&
      stack.quantizer != workload.quantizations.front().side) {
    notes.push_back(fmt::format("{} quantises on the {}, unlike the plan", stack.name,
                                stack.quantizer == Side::source ? "source" : "target"));
  }
  if (workload.ranks.size() < workload.source_ranks.size() + workload.target_ranks.size()) {
    notes.emplace_back(
        "the sides share GPUs, and the built-in stacks are fitted only to sides that do not");
  }
  return notes;
}

}  // namespace

Pause predict_pause(const Job& job, const Stack& stack, double transfer_s) {
  const ByWork seconds = longest_path(work_paths(job, stack, transfer_s), stack.costs);
  Pause pause{.stack = stack.name,
              .fitted = stack.pauses > 0,
              .basis = stack.basis,
              .likely_s = sum_of(seconds),
              .measured_s = measured_pause(job.scenario),
              .notes = notes_on_pause(job, stack)};
  // Waits that the user has stated are not in doubt.
  const double stated = seconds[Work::drain] + seconds[Work::offload];
  const double modelled = pause.likely_s - stated;
  // A simulation has no other traffic, so until a fit says otherwise it is the best case.
  const bool is_simulated = stack.method == Stack::Method::plan && !pause.fitted;
  const double least = is_simulated ? seconds[Work::wire] : job.floor.seconds;
  pause.low_s = stated + std::max(modelled / stack.spread, std::min(modelled, least));
  pause.high_s = stated + modelled * stack.spread;
  for (std::size_t w = 0; w < work_names.size(); ++w) {
    if (seconds.values[w] > 0 || static_cast<Work>(w) == Work::wire)
      pause.terms.emplace_back(work_names[w], seconds.values[w]);
  }
  std::ranges::stable_sort(pause.terms, std::greater{}, &std::pair<std::string, double>::second);
  return pause;
}

std::vector<Stack> gpu_stacks() {
  std::vector<Stack> stacks;
  for (const StackFile& file : stack_files())
    stacks.push_back(read_stack(scalar_node(std::string(file.name))));
  std::erase_if(stacks, [](const Stack& stack) { return stack.for_cpus; });
  return stacks;
}

Stack with_bucket_of(const Scenario& scenario, Stack stack) {
  const Node* options = scenario.document.find("options");
  if (stack.bucket && options != nullptr && options->find("bucket") != nullptr)
    stack.bucket = scenario.options.bucket;
  return stack;
}

std::optional<double> measured_pause(const Scenario& scenario) {
  const Node* section = scenario.document.find("weight_sync");
  const Node* measured = section != nullptr ? section->find("measured") : nullptr;
  if (measured == nullptr) return std::nullopt;
  if (measured->seconds() == 0) measured->fail("a pause takes some time; give it, such as 2.4 s");
  return measured->seconds();
}

}  // namespace restitch
