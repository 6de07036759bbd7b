// A plan is for its problem. The scenario beside it is only read again where a setting changes it.

#include "restitch/saved/saved_problem.hpp"

#include <fmt/core.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "restitch/base/digest.hpp"
#include "restitch/problem/problem_json.hpp"
#include "restitch/saved/format1.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

/// Changes when positions mean other elements.
std::string positions_digest(const Demand& demand) {
  Digest digest;
  for (const Piece& piece : demand.pieces) {
    digest.mix(piece.range.end);
    digest.mix(demand.families[piece.family].tensors.front());
    for (const Range range : piece.box) digest.mix(range.begin);
  }
  return digest.text();
}

/// Goes by values, so that a tool may write the file with other spaces or another order of keys.
void add_values(const nlohmann::json& value, Digest& digest) {
  if (value.is_number()) return digest.add({'n', std::bit_cast<Index>(value.get<double>())});
  if (value.is_string()) {
    digest.add({'s', std::ssize(value.get_ref<const std::string&>())});
    return digest.add(value.get_ref<const std::string&>());
  }
  if (!value.is_structured()) return digest.add(value.dump());
  digest.add({value.is_array() ? '[' : '{', static_cast<Index>(value.size())});
  for (auto member = value.begin(); member != value.end(); ++member) {
    if (value.is_object()) digest.add(member.key());
    add_values(*member, digest);
  }
}

std::string checksum_of(const nlohmann::json& scenario, const nlohmann::json& problem) {
  Digest digest;
  add_values(scenario, digest);
  add_values(problem, digest);
  return digest.text();
}

std::string section_text(const Node& document, std::string_view key) {
  const Node* section = document.find(key);
  return section != nullptr ? to_json_text(*section) : "";
}

/// Reads the scenario with its settings applied. Each part of the problem stays as it was saved,
/// unless a setting changes the section that it came from.
JobPtr job_with_settings(Problem problem, const Node& saved, std::string_view origin,
                         const std::vector<std::string>& settings) {
  Node document = saved;
  for (const std::string& setting : settings) apply_setting(document, setting);
  if (const Node* cluster = document.find("cluster");
      cluster != nullptr && cluster->find("nccl") != nullptr &&
      section_text(*cluster, "preset") != section_text(saved.at("cluster"), "preset")) {
    cluster->at("preset").fail(
        "a plan holds every value of its cluster, which would override this; replace them all with "
        "--set 'cluster={preset: ...}'");
  }
  if (const Node* cluster = document.find("cluster");
      cluster != nullptr && cluster->find("pools") != nullptr &&
      section_text(*cluster, "pools") == section_text(saved.at("cluster"), "pools")) {
    for (const Node& key : cluster->children) {
      if (key.key == "pools" || key.key == "links" || key.key == "faults") continue;
      key.fail(
          "a plan holds every value of each pool, which would override this; set it in "
          "cluster.pools.NAME");
    }
  }
  const auto changed = [&](std::string_view key) {
    return section_text(document, key) != section_text(saved, key);
  };
  Scenario scenario = read_scenario_with(
      document, origin,
      [&](Node& section, const std::filesystem::path& folder, const Cluster& cluster) {
        if (changed(section.key)) return read_workload(section, folder, cluster);
        const int gpus = gpu_limit(cluster);
        if (problem.workload.ranks.empty() || problem.workload.ranks.back() >= gpus)
          document.at("cluster").fail(fmt::format("the plan needs more than these {} GPUs", gpus));
        return std::move(problem.workload);
      });
  problem.workload = std::move(scenario.workload);
  if (changed("name")) problem.name = scenario.name;
  if (changed("options")) problem.options = scenario.options;
  if (changed("cluster")) problem.links = link_graph_of(scenario.cluster, problem.workload.ranks);
  return make_job(std::move(problem), std::move(scenario));
}

}  // namespace

std::string job_members(const Job& job) {
  const std::string scenario = to_json_text(job.scenario.document);
  const std::string problem = problem_text(job.problem());
  // A scenario that is named after a file whose name is not UTF-8 has no form in JSON.
  const nlohmann::json checked = nlohmann::json::parse(scenario, nullptr, false);
  const bool keeps_scenario = !checked.is_discarded();
  return fmt::format(
      ",\n\"scenario\": {},\n\"problem\": {},\n\"checksum\": \"{}\",\n\"positions\": \"{}\"",
      keeps_scenario ? scenario : "null", problem,
      checksum_of(keeps_scenario ? checked : nlohmann::json(), nlohmann::json::parse(problem)),
      positions_digest(job.demand));
}

JobPtr read_job(const nlohmann::json& file, std::string_view scenario, std::string_view origin,
                const std::vector<std::string>& settings) {
  const auto require_unchanged = [&](bool holds, std::string_view key) {
    if (holds) return;
    throw InputError(fmt::format(
        "{}: {}: the schedule was made for other tensors or layouts, or another cluster, than the "
        "file now has; plan again, or change a saved plan with --set",
        origin, key));
  };
  Node document = parse_document(scenario, fmt::format("{} (its scenario)", origin));
  Problem problem;
  if (file.at("version") == 1) {
    Scenario migrated = read_format1_scenario(std::move(document), origin);
    document = std::move(migrated.document);
    problem = problem_of(std::move(migrated));
  } else {
    require_unchanged(file.at("checksum") == checksum_of(file.at("scenario"), file.at("problem")),
                      "checksum");
    problem = read_problem(file.at("problem"));
  }
  const bool has_scenario = document.kind != Node::Kind::null;
  if (!has_scenario && !settings.empty())
    throw InputError(fmt::format("{}: a program made this plan, so it has no keys to set", origin));
  JobPtr job = has_scenario ? job_with_settings(std::move(problem), document, origin, settings)
                            : make_job(std::move(problem));
  require_unchanged(file.at("positions") == positions_digest(job->demand), "positions");
  return job;
}

}  // namespace restitch
