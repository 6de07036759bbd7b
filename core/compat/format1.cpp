// A file of format 1 holds a scenario in place of its problem, and positions that are right only
// for the layouts of that time. So its models are placed by compat/restitch/model, which is frozen,
// and no preset adds anything to its cluster.

#include "restitch/saved/format1.hpp"

#include "restitch/base/limits.hpp"
#include "restitch/model/weight_sync.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {

Scenario read_format1_scenario(Node document, std::string_view origin) {
  // The file has a value for every key of its time, and `ideal` gives later keys no effect.
  const Node preset = document.at("cluster").at("preset");
  document.set("cluster.preset", scalar_node("ideal"));
  Scenario scenario = read_scenario_with(
      std::move(document), origin,
      [](Node& section, const std::filesystem::path& folder, const Cluster& cluster) {
        return section.key == "weight_sync" ? read_weight_sync(section, folder, gpu_limit(cluster))
                                            : read_workload(section, folder, cluster);
      });
  scenario.workload.waves = 1;
  scenario.cluster.preset = preset.text();
  scenario.document.set("cluster.preset", preset);
  return scenario;
}

/// Only the chains of `auto` and `ring` are our own sends.
bool format1_timed_as_library(std::string_view strategy, const Schedule& schedule) {
  return schedule.library ||
         (strategy != "auto" && strategy != "ring" &&
          std::ranges::count(schedule.operations, OpKind::broadcast, &Operation::kind) > 0);
}

}  // namespace restitch
