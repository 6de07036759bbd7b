#include "gui/data/difference.hpp"

#include <algorithm>
#include <map>

#include "gui/data/text_edit.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch::gui {
namespace {

using Leaves = std::map<std::string, std::string>;

/// The maps in a list go by their names, or else by their places.
void add_leaves(const Node& node, const std::string& key, Leaves& leaves) {
  const bool nested = node.kind == Node::Kind::map ||
                      (!node.children.empty() && node.children.front().kind == Node::Kind::map);
  if (!nested) {
    leaves[key] = field_text(node);
    return;
  }
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    const Node& child = node.children[i];
    const Node* name = find_path(child, "name");
    const std::string part = node.kind == Node::Kind::map ? child.key
                             : name != nullptr            ? name->scalar
                                                          : std::to_string(i);
    add_leaves(child, std::string(key).append(".").append(part), leaves);
  }
}

Leaves leaves_of(const Run& run, const std::string& section) {
  Leaves leaves;
  if (const Node* node = find_path(run.job().scenario.document, section))
    add_leaves(*node, section, leaves);
  return leaves;
}

/// The values that the run's presets give.
Leaves preset_leaves(const Run& run) {
  Leaves leaves;
  for (const Cluster& pool : run.job().cluster().parts()) {
    if (std::ranges::count(preset_names(), pool.preset) == 0) continue;
    Cluster preset = cluster_preset(pool.preset);
    if (preset.nics_per_node == 0) preset.nics_per_node = pool.gpus_per_node;
    Node keys = write_cluster(preset);
    keys.erase("preset");
    add_leaves(keys, run.job().cluster().pools.empty() ? "cluster" : "cluster.pools." + pool.name,
               leaves);
  }
  return leaves;
}

std::string section_of(const Run& run) {
  for (const char* key : {"redistribute", "collective", "weight_sync"}) {
    if (find_path(run.job().scenario.document, key) != nullptr) return key;
  }
  return "";
}

}  // namespace

std::string brief_key(const std::string& dotted_key) {
  for (const std::string_view section :
       {"weight_sync.", "redistribute.", "collective.", "cluster.", "options."}) {
    if (dotted_key.starts_with(section)) return dotted_key.substr(section.size());
  }
  return dotted_key;
}

std::vector<Difference> differences_of(const Run& a, const Run& b) {
  std::vector<Difference> found;
  const auto add = [&](const std::string& key, const std::string& in_a, const std::string& in_b) {
    if (in_a != in_b) found.push_back({key, {in_a, in_b}});
    return in_a != in_b;
  };
  const auto origin = [](const Run& run) { return run.simulated() ? "simulated" : "measured"; };
  const auto model = [](const Run& run) { return run.report.model ? run.report.model->name : ""; };
  add("", origin(a), origin(b));
  add("", a.plan.strategy, b.plan.strategy);
  const std::string section = section_of(a);
  if (section.empty() || section != section_of(b)) {
    if (!add("", a.job().name(), b.job().name())) add("", section, section_of(b));
    return found;
  }
  const bool other_model = add("", model(a), model(b));
  std::array presets{preset_leaves(a), preset_leaves(b)};
  for (const std::string& part : {section, std::string("options"), std::string("cluster")}) {
    std::array leaves{leaves_of(a, part), leaves_of(b, part)};
    for (const auto& entry : leaves[1]) leaves[0].try_emplace(entry.first);
    for (const auto& [key, in_a] : leaves[0]) {
      const std::string& in_b = leaves[1][key];
      const bool implied = (in_a == presets[0][key] && in_b == presets[1][key]) ||
                           (other_model && key.starts_with("weight_sync.model")) ||
                           key == "options.strategy";
      if (!implied)
        add(brief_key(key), in_a.empty() ? "unset" : in_a, in_b.empty() ? "unset" : in_b);
    }
  }
  if (found.empty()) add("", a.plan.schedule.method, b.plan.schedule.method);
  if (found.empty()) add("", a.job().name(), b.job().name());
  return found;
}

}  // namespace restitch::gui
