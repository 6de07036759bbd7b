#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hw/run/measure.hpp"
#include "restitch/report/report.hpp"

namespace restitch::hw {

/// A plan, and what became of it.
struct Attempt {
  std::optional<Plan> plan;
  std::optional<double> predicted_seconds;
  std::optional<Measurement> measured;
  std::string skipped;  // why there is no measurement
  std::string note;     // on the prediction

  [[nodiscard]] bool failed() const { return measured && measured->findings.mismatches > 0; }
};

/// One scenario, or one point of a sweep.
struct Case {
  std::string name;
  std::optional<Node> point;
  Index full_bytes = 0;  // of all sources and targets
  Index scaled_bytes = 0;
  Attempt ours;
  std::optional<Attempt> nccl;  // of a collective on GPUs

  [[nodiscard]] bool failed() const { return ours.failed() || (nccl && nccl->failed()); }
};

struct Platform {
  std::string backend;
  std::string hardware;
  int processes = 1;
  std::vector<Variable> environment;
  std::vector<std::string> notes;
};

Json to_json(const Case& outcome, const Platform& platform);
std::string to_text(const Case& outcome, const Platform& platform);
/// A row for each case.
std::string to_text(const std::vector<Case>& outcomes, const Platform& platform);

std::string json_line(const Json& document);

}  // namespace restitch::hw
