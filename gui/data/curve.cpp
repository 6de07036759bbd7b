#include "gui/data/curve.hpp"

#include <algorithm>

namespace restitch::gui {

void Curve::add(double start, double end, double level) {
  if (end <= start || level <= 0) return;
  changes_.push_back({start, level});
  changes_.push_back({end, -level});
}

void Curve::add(const Curve& finished) {
  const std::vector<Point>& points = finished.points_;
  for (std::size_t i = 1; i < points.size(); ++i) {
    add(points[i - 1].time, points[i].time, std::min(points[i - 1].level, finished.most_));
  }
}

void Curve::finish(double most) {
  std::sort(changes_.begin(), changes_.end(),
            [](const Change& a, const Change& b) { return a.time < b.time; });
  most_ = most;
  int open = 0;
  double level = 0;
  Point point;
  for (std::size_t i = 0; i < changes_.size();) {
    point.area += point.level * (changes_[i].time - point.time);
    point.time = changes_[i].time;
    for (; i < changes_.size() && changes_[i].time == point.time; ++i) {
      level += changes_[i].by;
      open += changes_[i].by > 0 ? 1 : -1;
    }
    if (open == 0) level = 0;  // rounding must not leave an idle link looking busy
    point.level = level;
    peak_ = std::max(peak_, std::min(level, most));
    points_.push_back(point);
  }
  changes_ = std::vector<Change>();
  points_.shrink_to_fit();
}

Curve::Point Curve::point_at(double time) const {
  const auto after = std::upper_bound(points_.begin(), points_.end(), time,
                                      [](double t, const Point& p) { return t < p.time; });
  return after == points_.begin() ? Point{} : *(after - 1);
}

double Curve::level(double time) const { return std::min(point_at(time).level, most_); }

double Curve::area(double time) const {
  const Point point = point_at(time);
  return point.area + point.level * (time - point.time);
}

}  // namespace restitch::gui
