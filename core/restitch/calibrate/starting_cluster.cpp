#include "restitch/calibrate/starting_cluster.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "restitch/calibrate/names.hpp"
#include "restitch/calibrate/run_shape.hpp"
#include "restitch/calibrate/settle.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

[[noreturn]] void ask_for_preset(std::span<const LogRun> runs) {
  const auto named = std::ranges::find_if(runs, [](const LogRun& run) { return !run.gpu.empty(); });
  const LogRun& run = named != runs.end() ? *named : runs.front();
  const std::string cause = !run.gpu.empty() ? fmt::format("no preset is known for '{}'", run.gpu)
                            : run.devices.empty() && run.hosts.empty()
                                ? "the log lists no devices, so its GPU is unknown"
                                : "the log does not name its GPU";
  throw InputError(fmt::format("{}: {}; give the nearest with --set cluster.preset=NAME: {}",
                               run.origin, cause, fmt::join(preset_names(), ", ")));
}

}  // namespace

bool names_gpu(const Node& section) {
  return is_given(section, "preset") || is_given(section, "from");
}

std::string preset_of_runs(std::span<const LogRun> runs) {
  const LogRun* named = nullptr;
  for (const LogRun& run : runs) {
    // Drivers call a GPU that they do not know yet a "Graphics Device".
    if (run.gpu.empty() || run.gpu.ends_with("Graphics Device")) continue;
    if (named != nullptr && preset_of_gpu(run.gpu) != preset_of_gpu(named->gpu)) {
      throw InputError(fmt::format("{} ran on {}, but {} on {}; calibrate one cluster at a time",
                                   named->origin, named->gpu, run.origin, run.gpu));
    }
    named = &run;
  }
  return named != nullptr ? preset_of_gpu(named->gpu) : "";
}

Cluster starting_cluster(std::span<const LogRun> runs, Node section,
                         std::vector<std::string>& notes) {
  const std::string preset = preset_of_runs(runs);
  if (!runs.empty() && !names_gpu(section)) {
    if (preset.empty()) ask_for_preset(runs);
    section.set("preset", scalar_node(preset));
  }
  int widest = 0;
  for (const LogRun& run : runs) widest = std::max(widest, gpus_per_node_of(run));
  if (widest > 0 && !is_given(section, "gpus_per_node")) {
    Node base = section;
    base.erase("nic");
    base.erase("faults");
    if (const int usual = read_cluster(base, {}).gpus_per_node; widest != usual) {
      notes.push_back(fmt::format(
          "gpus_per_node is {}, the most that a run used. If the nodes have {}, give that with "
          "--set cluster.gpus_per_node={}.",
          widest, usual, usual));
    }
    section.set("gpus_per_node", scalar_node(std::to_string(widest)));
  }
  Cluster cluster = read_cluster(section, {});
  if (!cluster.pools.empty()) section.fail("calibrate one pool at a time, with its own logs");
  if (!preset.empty() && preset != cluster.preset) {
    notes.push_back(fmt::format("The logs' GPU has the preset {}, but the fit starts from {}.",
                                preset, cluster.preset));
  }
  return cluster;
}

}  // namespace restitch
