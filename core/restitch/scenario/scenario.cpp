#include "restitch/problem/scenario.hpp"

#include <fmt/core.h>

#include "restitch/base/limits.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/pause/predict.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

void refuse_large_workload(const Node& section, const Workload& workload) {
  double bytes = 0;
  for (const Tensor& tensor : workload.tensors) {
    bytes += static_cast<double>(volume(tensor.shape())) * static_cast<double>(tensor.count) *
             std::max(size_of(tensor.source.dtype), size_of(tensor.target.dtype));
  }
  if (bytes > limits::total_bytes) {
    section.fail(fmt::format(
        "the tensors are too large: {} overflow the limit of {}; use smaller shapes or counts",
        format_bytes(bytes), format_bytes(limits::total_bytes)));
  }
}

Options read_options(const Node& section, const Workload& workload) {
  section.allow_keys({"strategy", "extra_memory", "bucket", "broadcast_all_nics"});
  Options options;
  if (const Node* strategy = section.find("strategy")) {
    const std::vector<std::string> names = strategy_names(workload);
    options.strategy = names[strategy->choice(names)];
  }
  if (const Node* cap = section.find("extra_memory");
      cap != nullptr && to_lower(cap->text()) != "unlimited") {
    options.extra_memory = cap->bytes();
  }
  if (const Node* bucket = section.find("bucket")) {
    options.bucket = bucket->bytes();
    if (options.bucket < 8)
      bucket->fail("a bucket must hold at least one element; give 8 bytes or more");
  }
  if (const Node* all_nics = section.find("broadcast_all_nics"))
    options.broadcast_all_nics = all_nics->boolean();
  return options;
}

/// A number in the report's own unit, or a time, size or rate with its unit.
std::optional<double> read_bound(const Node* bound, std::string_view key) {
  if (bound == nullptr) return std::nullopt;
  const std::string& text = bound->text();
  if (text.empty() || std::isalpha(static_cast<unsigned char>(text.back())) == 0)
    return bound->number();
  if (key.ends_with("_bytes")) return static_cast<double>(bound->bytes());
  if (key.ends_with("_per_s")) return bound->rate();
  return key.ends_with("_s") ? bound->seconds() : bound->number();
}

std::vector<Expectation> read_expectations(const Node& section) {
  if (section.kind != Node::Kind::map) section.fail("expected {report_key: {min: x, max: y}}");
  std::vector<Expectation> expectations;
  for (const Node& node : section.children) {
    node.allow_keys({"min", "max"});
    const Expectation bounds{node.key, read_bound(node.find("min"), node.key),
                             read_bound(node.find("max"), node.key)};
    if (!bounds.min && !bounds.max) node.fail("give min, max or both");
    if (bounds.min && bounds.max && *bounds.min > *bounds.max)
      node.fail("min is above max; swap them");
    expectations.push_back(bounds);
  }
  return expectations;
}

/// A stack that is not built in is written out, so that the scenario no longer depends on `folder`.
void read_scenario_stack(Scenario& scenario, const std::filesystem::path& folder) {
  measured_pause(scenario);
  const Node* node = workload_section(scenario.document).find("stack");
  if (node == nullptr) return;
  const Stack stack = read_stack(*node, folder);
  if (node->kind == Node::Kind::map) scenario.document.set("weight_sync.stack", write_stack(stack));
  scenario.stack = std::make_shared<const Stack>(with_bucket_of(scenario, stack));
}

}  // namespace

const Node& workload_section(const Node& document) {
  const Node* section = nullptr;
  for (const Node& child : document.children) {
    if (child.key != "redistribute" && child.key != "collective" && child.key != "weight_sync")
      continue;
    if (section != nullptr)
      child.fail(
          fmt::format("a scenario has one job, and '{}' is given too; keep one", section->key));
    section = &child;
  }
  if (section == nullptr)
    document.fail("there is no job; add one of redistribute, collective or weight_sync");
  return *section;
}

void read_memories(const Node& section, Workload& workload) {
  const auto on_host = [&](const char* side) {
    const Node* memory = section.at(side).find("memory");
    return memory != nullptr && memory->choice({"gpu", "host"}) == 1;
  };
  workload.source_on_host = on_host("source");
  workload.target_on_host = on_host("target");
  if (const Node* reserved = section.at("source").find("reserved"))
    workload.source_reserved = reserved->bytes();
  if (const Node* reserved = section.at("target").find("reserved"))
    workload.target_reserved = reserved->bytes();
}

Workload read_workload(Node& section, const std::filesystem::path& folder, const Cluster& cluster) {
  return section.key == "weight_sync"  ? read_weight_sync_section(section, folder, cluster)
         : section.key == "collective" ? read_collective(section, gpu_limit(cluster))
                                       : read_redistribute(section, cluster);
}

Scenario read_scenario(Node document, const std::filesystem::path& origin) {
  return read_scenario_with(std::move(document), origin, read_workload);
}

Scenario read_scenario_with(Node document, const std::filesystem::path& origin,
                            const std::function<decltype(read_workload)>& read_section) {
  if (document.kind == Node::Kind::null)
    document.fail("the file is empty; `restitch example` prints scenarios to start from");
  check_version(document);
  document.allow_keys({"version", "name", "cluster", "redistribute", "collective", "weight_sync",
                       "options", "sweep", "expect"});
  if (const Node* sweep = document.find("sweep")) {
    sweep->fail(
        "this command takes one point; use `run` or `batch` on a sweep, or remove it with --set "
        "sweep=");
  }
  Scenario scenario;
  const Node* name = document.find("name");
  scenario.name = name != nullptr ? name->text() : origin.stem().string();

  const Node cluster_section =
      document.find("cluster") != nullptr ? document.at("cluster") : Node{};
  Cluster& cluster = scenario.cluster;
  cluster = read_cluster(cluster_section, origin.parent_path());
  Node& section = document.children[&workload_section(document) - document.children.data()];
  scenario.workload = read_section(section, origin.parent_path(), cluster);
  refuse_large_workload(section, scenario.workload);
  fit_cluster(cluster_section, scenario.workload.ranks.back(), cluster);

  if (const Node* options = document.find("options"))
    scenario.options = read_options(*options, scenario.workload);
  if (const Node* expect = document.find("expect"))
    scenario.expectations = read_expectations(*expect);

  document.set("version", scalar_node("1"));
  document.set("name", scalar_node(scenario.name));
  document.set("cluster", write_cluster(cluster));
  scenario.document = std::move(document);
  read_scenario_stack(scenario, origin.parent_path());
  return scenario;
}

Scenario load_scenario(const std::filesystem::path& path,
                       const std::vector<std::string>& settings) {
  Node document = load_document(path);
  for (const std::string& setting : settings) apply_setting(document, setting);
  return read_scenario(std::move(document), path);
}

}  // namespace restitch
