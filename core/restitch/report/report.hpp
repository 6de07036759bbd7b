#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "restitch/pause/pause.hpp"
#include "restitch/schedule/plan.hpp"
#include "restitch/trace/trace.hpp"

namespace restitch {

using Json = nlohmann::ordered_json;

/// What one verified plan costs.
struct Report {
  std::string scenario;
  std::string strategy;
  std::string method;
  std::string origin;  // of the trace
  double time_s = 0;
  double floor_s = 0;
  std::string floor_cause;
  Index needed_bytes = 0;
  Index network_bytes = 0;
  Index nvlink_bytes = 0;
  Index peak_extra_bytes = 0;
  Rank peak_extra_rank = 0;
  Index peak_total_bytes = 0;  // source, target, reserve and extra, on the GPU that is fullest
  Rank peak_total_rank = 0;
  Index gpu_memory_bytes = 0;
  Index operations = 0;
  std::string bottleneck;
  std::optional<LinkId> busiest_link;
  std::vector<std::pair<std::string, double>> critical_path_s;  // by cost term; sums to time_s
  std::vector<std::string> notes;                               // such as hidden expansion
  std::vector<std::string> assumptions;
  std::vector<std::string> unmet_expectations;
  std::optional<ModelSummary> model;
  // Of a collective, as nccl-tests defines them, in bytes per second.
  std::optional<double> algorithm_bandwidth;
  std::optional<double> bus_bandwidth;
  bool timed_as_library = false;  // as the library that the strategy stands for, not our own sends
  Index nccl_buffer_bytes = 0;    // of the worst rank; no part of the peaks
  bool fits = true;               // every GPU's peak is within its memory
  double effective_floor_s = 0;
  std::string effective_floor_cause;
  std::optional<Pause> pause;  // where the scenario names a stack
};

/// Throws InputError where the scenario expects something of a key that the report does not have.
Report make_report(const Plan& plan, const Trace& trace);

/// One row of a comparison: a report, or why the strategy does not apply.
struct Comparison {
  std::string strategy;
  std::optional<Report> report;
  std::string skipped;
};

Json to_json(const Report& report);
Json to_json(const Comparison& row);
std::string to_text(const Report& report);
std::string to_text(const std::vector<Comparison>& rows);

}  // namespace restitch
