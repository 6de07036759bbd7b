#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "restitch/base/text.hpp"
#include "restitch/report/expectations.hpp"
#include "restitch/report/pause_text.hpp"

namespace restitch {

Json to_json(const Report& report) {
  Json json{{"scenario", report.scenario},
            {"strategy", report.strategy},
            {"verified", true},
            {"time_s", report.time_s},
            {"floor_s", report.floor_s},
            {"ratio_to_floor", report.floor_s > 0 ? Json(report.time_s / report.floor_s) : Json()},
            {"effective_floor_s", report.effective_floor_s},
            {"fits", report.fits},
            {"needed_bytes", report.needed_bytes},
            {"network_bytes", report.network_bytes},
            {"nvlink_bytes", report.nvlink_bytes},
            {"peak_extra_bytes", report.peak_extra_bytes},
            {"peak_extra_rank", report.peak_extra_rank},
            {"peak_total_bytes", report.peak_total_bytes},
            {"peak_total_rank", report.peak_total_rank},
            {"gpu_memory_bytes", report.gpu_memory_bytes},
            {"operations", report.operations},
            {"bottleneck", report.bottleneck}};
  if (report.model) {
    json["model"] = report.model->name;
    json["parameters"] = report.model->parameters;
    json["tensors"] = report.model->tensors;
  }
  if (report.pause) json["pause"] = to_json(*report.pause);
  if (report.algorithm_bandwidth) json["algbw_bytes_per_s"] = *report.algorithm_bandwidth;
  if (report.bus_bandwidth) json["busbw_bytes_per_s"] = *report.bus_bandwidth;
  json["nccl_buffer_bytes"] = report.nccl_buffer_bytes;
  json["timed_as_library"] = report.timed_as_library;
  json["origin"] = report.origin;
  json["method"] = report.method;
  json["floor_cause"] = report.floor_cause;
  json["effective_floor_cause"] = report.effective_floor_cause;
  for (const auto& [term, seconds] : report.critical_path_s)
    json["critical_path_s"][term] = seconds;
  json["notes"] = report.notes;
  json["assumptions"] = report.assumptions;
  json["unmet_expectations"] = report.unmet_expectations;
  return json;
}

Json to_json(const Comparison& row) {
  return row.report ? to_json(*row.report)
                    : Json{{"strategy", row.strategy}, {"skipped", row.skipped}};
}

std::vector<std::string> unmet_expectations(const Scenario& scenario, const Report& report) {
  if (scenario.expectations.empty()) return {};
  std::vector<std::string> keys;
  std::vector<double> values;
  const Json flat = to_json(report).flatten();
  for (const auto& [pointer, value] : flat.items()) {
    const bool no_ratio = pointer == "/ratio_to_floor" && value.is_null();
    if (!value.is_number() && !value.is_boolean() && !no_ratio) continue;
    std::string& key = keys.emplace_back(pointer.substr(1));
    std::ranges::replace(key, '/', '.');
    values.push_back(no_ratio             ? (report.time_s > 0 ? unlimited : 1)
                     : value.is_boolean() ? static_cast<double>(value.get<bool>())
                                          : value.get<double>());
  }
  std::vector<std::string> unmet;
  for (const Expectation& expectation : scenario.expectations) {
    const auto found = std::ranges::find(keys, expectation.key);
    if (found == keys.end()) {
      scenario.document.at("expect")
          .at(expectation.key)
          .fail(fmt::format("the report has no number '{}'; {}", expectation.key,
                            suggest(expectation.key, keys)));
    }
    const double value = values[found - keys.begin()];
    if (expectation.min && value < *expectation.min)
      unmet.push_back(fmt::format("{} is {:.6g}, below the minimum of {:.6g}", expectation.key,
                                  value, *expectation.min));
    if (expectation.max && value > *expectation.max)
      unmet.push_back(fmt::format("{} is {:.6g}, above the maximum of {:.6g}", expectation.key,
                                  value, *expectation.max));
  }
  return unmet;
}

}  // namespace restitch
