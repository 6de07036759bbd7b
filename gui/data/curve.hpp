#pragma once

#include <limits>
#include <vector>

namespace restitch::gui {

/// A level that changes in steps over time, such as a link's rate. Its mean over any interval takes
/// logarithmic time, so a chart costs as much as it has pixels.
class Curve {
 public:
  /// Raises the level from `start` to `end`. Queries see it after `finish`.
  void add(double start, double end, double level);
  void add(const Curve& finished);
  /// Levels above `most` are cut to it, but areas are not.
  void finish(double most = std::numeric_limits<double>::infinity());

  [[nodiscard]] bool empty() const { return points_.empty(); }
  [[nodiscard]] double peak() const { return peak_; }
  [[nodiscard]] double level(double time) const;
  /// The integral of the level up to `time`.
  [[nodiscard]] double area(double time) const;

 private:
  struct Change {
    double time = 0;
    double by = 0;
  };
  struct Point {
    double time = 0;
    double level = 0;  // from here on
    double area = 0;   // up to here
  };

  [[nodiscard]] Point point_at(double time) const;

  std::vector<Change> changes_;
  std::vector<Point> points_;
  double peak_ = 0;
  double most_ = 0;
};

}  // namespace restitch::gui
