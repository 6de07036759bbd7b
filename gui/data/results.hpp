#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "gui/data/point.hpp"

// The points of a sweep, a batch or advice, as the commands print them with `--json`.
namespace restitch::gui {

struct Result {
  std::string scenario;
  std::string file;               // of a batch
  std::vector<Setting> settings;  // that make this point of the scenario
  std::vector<int> levels;        // by axis
  std::string error;              // where there are no figures
  std::string remark;             // an unmet expectation, or else the bottleneck
  bool fits = true;
  bool unmet = false;
  double time_s = 0;
  double floor_s = 0;
  double pause_s = 0;  // 0 without a stack
  double extra_bytes = 0;
  double total_bytes = 0;

  [[nodiscard]] bool failed() const { return !error.empty(); }
};

/// Something that varies among the points.
struct Axis {
  std::string key;
  std::vector<std::string> levels;  // quantities by size, and words as they first come
};

/// The figures of a result. A table's columns are its axes and then these.
enum class Measure : std::uint8_t { pause, time, ratio, extra, total };
inline constexpr int measure_count = 5;

double measure_of(const Result& result, Measure measure);

struct Results {
  bool advice = false;  // whose first row is the scenario as it is
  std::vector<Axis> axes;
  std::vector<Result> rows;
  Measure goal = Measure::time;  // the pause, where every point has one
  int best = -1;                 // by the goal, among those that fit
  int failed = 0;
  int misfits = 0;
  Index pending = 0;               // of a batch in shards
  std::vector<std::string> notes;  // of advice
  std::string origin;              // of the times

  [[nodiscard]] int column_of(Measure measure) const {
    return static_cast<int>(axes.size()) + static_cast<int>(measure);
  }
  /// The rows in the order of a column. Those that failed come last either way.
  [[nodiscard]] std::vector<int> sorted(int column, bool descending) const;
};

using ResultsPtr = std::shared_ptr<const Results>;

bool is_results(std::string_view text);
/// Throws InputError, which names `origin`.
ResultsPtr parse_results(std::string_view text, const std::string& origin);

}  // namespace restitch::gui
