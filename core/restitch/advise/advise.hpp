#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "restitch/advise/changes.hpp"
#include "restitch/report/report.hpp"

namespace restitch {

struct Advice {
  struct Result {
    Change change;
    Report report;
  };

  Report baseline;
  std::vector<Result> results;  // fastest first; each is better than the baseline
  std::vector<std::string> notes;
  int weighed = 0;    // legal changes
  int simulated = 0;  // of those
};

/// Plans a job by its own strategy, and times that.
using Reporter = std::function<Report(const JobPtr&)>;

/// What advice is ranked by: the likely pause with a stack, and otherwise the transfer's time.
double seconds_to_shorten(const Report& report);

/// Looks for changes that shorten the scenario's sync. `vary` has "ranks" or degrees such as
/// "target.tp", and is "ranks" if empty. Throws InputError.
Advice advise(const Node& document, const std::filesystem::path& origin,
              std::vector<std::string> vary, const Reporter& reporter);

Json to_json(const Advice& advice);
std::string to_text(const Advice& advice);

}  // namespace restitch
