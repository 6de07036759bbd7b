#include <cmath>
#include <map>
#include <numbers>

#include "gui/data/time_axis.hpp"
#include "gui/model/words.hpp"
#include "gui/views/results_parts.hpp"

namespace restitch::gui {
namespace {

constexpr std::size_t most_smooth_points = 1500;
constexpr std::size_t most_joined_points = 200;
constexpr int most_hues = 8;

/// Maps values to shares of a length: from zero, or by their logarithms where they lie far apart.
struct Scale {
  double low = unlimited;
  double high = 0;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  [[nodiscard]] bool logarithmic() const { return low > 0 && high > 20 * low; }
  [[nodiscard]] double share(double value) const {
    if (logarithmic()) return std::log(1.3 * value / low) / std::log(1.69 * high / low);
    return high > 0 ? value / (1.06 * high) : 0;
  }
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> all;
    if (logarithmic()) {
      const int first = static_cast<int>(std::floor(std::log10(low)));
      for (int power = first; power <= std::log10(1.3 * high); ++power) {
        for (const double multiple : {1.0, 3.0}) {
          if (multiple == 1 || high < 1e3 * low) all.push_back(multiple * std::pow(10.0, power));
        }
      }
    } else if (high > 0) {
      const double step = TimeAxis{.end = high}.tick_step(0.17);
      for (int i = 0; i < 8; ++i) all.push_back(i * step);
    }
    std::erase_if(all, [&](double tick) { return share(tick) < 0 || share(tick) > 1; });
    return all;
  }
};

class ResultsPlot {
 public:
  ResultsPlot(Scene& scene, const Results& results, int across, int colors)
      : scene_(scene),
        ink_(scene.ink),
        results_(results),
        across_(across < std::ssize(results.axes) ? across : -1),
        colors_(colors < std::ssize(results.axes) ? colors : -1),
        smooth_(results.rows.size() <= most_smooth_points) {
    for (const Result& result : results.rows) {
      if (result.failed()) continue;
      up_.include(measure_of(result, results.goal));
      memory_.include(result.total_bytes);
    }
  }

  void draw(QRectF area) {
    ink_.card(area);
    area.adjust(12, 6, -16, -4);
    draw_legend(cut_top(area, 20));
    ink_.text(cut_bottom(area, 15), across_ < 0 ? "peak memory" : qs(results_.axes[across_].key),
              {11, theme().muted, true, Qt::AlignHCenter});
    frame_ = area.adjusted(52, 6, 0, -16);
    draw_grid();
    std::vector<QPointF> places;
    places.reserve(results_.rows.size());
    for (const Result& result : results_.rows)
      places.push_back(result.failed() ? QPointF(-99, -99) : place_of(result));
    if (across_ >= 0 && !results_.advice && places.size() <= most_joined_points) join(places);
    for (const bool fits : {false, true}) {
      for (std::size_t i = 0; i < places.size(); ++i) {
        const Result& result = results_.rows[i];
        if (!result.failed() && result.fits == fits) draw_mark(places[i], fits, color_of(result));
      }
    }
    if (results_.best >= 0) {
      draw_ring(places[results_.best], 6.5, theme().inbound);
      scene_.spots.push_back({QRectF(places[results_.best] - QPointF(1, 1), QSizeF(2, 2)), "best"});
    }
    if (const int open = scene_.session.result(); open >= 0 && !results_.rows[open].failed())
      draw_ring(places[open], 9, theme().text);
    add_spot(std::move(places));
  }

 private:
  [[nodiscard]] Index levels(int axis) const { return std::ssize(results_.axes[axis].levels); }

  [[nodiscard]] QColor shade(double share) const {
    return mix(theme().tint(theme().inbound, 0.75), theme().dark ? 0xb28cff : 0x3b2191, share);
  }

  [[nodiscard]] QColor color_of(const Result& result) const {
    if (colors_ < 0) return theme().accent;
    const int level = result.levels[colors_];
    return levels(colors_) <= most_hues ? rank_color(level)
                                        : shade(level / (levels(colors_) - 1.0));
  }

  [[nodiscard]] QPointF place_of(const Result& result) const {
    double share = memory_.share(result.total_bytes);
    if (across_ >= 0) {
      double within = 0.5;
      if (results_.rows.size() > most_joined_points) {
        // The colours of one level stand side by side, and equal points do not hide each other.
        const double aside = std::fmod((&result - results_.rows.data()) * std::numbers::phi, 1);
        within = 0.1 + 0.8 * (colors_ < 0
                                  ? aside
                                  : (result.levels[colors_] + 0.1 + 0.8 * aside) / levels(colors_));
      }
      share = (result.levels[across_] + within) / levels(across_);
    }
    return {frame_.left() + share * frame_.width(),
            frame_.bottom() - up_.share(measure_of(result, results_.goal)) * frame_.height()};
  }

  void draw_legend(QRectF row) {
    ink_.word(row, results_.goal == Measure::pause ? "Pause" : "Time", {.bold = true});
    if (up_.logarithmic()) ink_.word(row, "log scale", small_print());
    const auto ring = [&](const QString& text, const QColor& color) {
      ink_.key(row, text,
               [&](const QRectF& at) { draw_ring(at.center() + QPointF(5, 0), 5, color); });
      cut_left(row, -10);
    };
    ring("best", theme().inbound);
    if (scene_.session.result() >= 0) ring("open", theme().text);
    if (results_.misfits > 0) {
      ink_.key(row, "does not fit",
               [&](const QRectF& at) { draw_mark(at.center() + QPointF(6, 0), false, {}); });
    }
    if (colors_ < 0) return;
    const Axis& axis = results_.axes[colors_];
    cut_left(row, 12);
    ink_.word(row, qs(axis.key), {11, theme().muted, true});
    if (levels(colors_) > most_hues) {
      return ink_.ramp(row, qs(axis.levels.front()), qs(axis.levels.back()),
                       [&](double share) { return shade(share); });
    }
    for (int level = 0; level < levels(colors_); ++level) {
      cut_left(row, level == 0 ? -8 : -16);
      ink_.key(row, qs(axis.levels[level]), rank_color(level));
    }
  }

  void draw_grid() {
    const Type type{10, theme().muted, false, Qt::AlignHCenter};
    for (const double tick : up_.ticks()) {
      const double y = frame_.bottom() - up_.share(tick) * frame_.height();
      ink_.fill({frame_.left(), y, frame_.width(), 1}, theme().line);
      ink_.text({frame_.left() - 60, y - 6, 54, 12}, seconds_text(tick),
                {10, theme().muted, false, Qt::AlignRight});
    }
    const auto label = [&](double share, double room, const QString& text) {
      const double x = frame_.left() + share * frame_.width();
      ink_.fill({x, frame_.bottom(), 1, 3}, theme().muted);
      ink_.text({x - room / 2, frame_.bottom() + 3, room, 13}, text, type);
    };
    if (across_ < 0) {
      for (const double tick : memory_.ticks()) label(memory_.share(tick), 60, bytes_text(tick));
      return;
    }
    const double pitch = frame_.width() / levels(across_);
    const auto every = static_cast<Index>(std::ceil(56 / pitch));
    for (Index level = 0; level < levels(across_); level += every) {
      label((level + 0.5) / levels(across_), every * pitch - 4,
            qs(results_.axes[across_].levels[level]));
    }
  }

  /// Joins the points that differ only across.
  void join(const std::vector<QPointF>& places) {
    std::map<std::vector<int>, std::map<int, std::size_t>> series;
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (results_.rows[i].failed()) continue;
      std::vector<int> others = results_.rows[i].levels;
      const int level = std::exchange(others[across_], 0);
      series[others][level] = i;
    }
    for (const auto& [others, points] : series) {
      for (auto from = points.begin(), to = std::next(from); to != points.end(); from = to++) {
        ink_.line(places[from->second], places[to->second],
                  QPen(with_alpha(color_of(results_.rows[to->second]), 0.4), 1.3));
      }
    }
  }

  void draw_mark(QPointF at, bool fits, const QColor& color) {
    const double radius = results_.rows.size() <= most_joined_points ? 3.6 : 2.4;
    if (fits && smooth_) return ink_.dot(at, radius, color);
    if (fits) return ink_.fill({at - QPointF(1.5, 1.5), QSizeF(3, 3)}, color);
    if (!smooth_) {
      ink_.fill({at.x() - 3, at.y() - 0.5, 6, 1}, theme().danger);
      return ink_.fill({at.x() - 0.5, at.y() - 3, 1, 6}, theme().danger);
    }
    for (const double down : {radius, -radius})
      ink_.line(at - QPointF(radius, down), at + QPointF(radius, down), QPen(theme().danger, 1.4));
  }

  void draw_ring(QPointF at, double radius, const QColor& color) {
    ink_.frame({at - QPointF(radius, radius), QSizeF(radius, radius) * 2}, QPen(color, 2), radius);
  }

  void add_spot(std::vector<QPointF> places) {
    const auto nearest = [places = std::move(places), &results = results_](QPointF point) {
      int found = -1;
      double least = 10;
      for (int i = 0; i < std::ssize(places); ++i) {
        const double distance = (places[i] - point).manhattanLength() - (i == results.best ? 2 : 0);
        if (distance < least) std::tie(found, least) = std::pair(i, distance);
      }
      return found;
    };
    scene_.spots.push_back({frame_.adjusted(-8, -8, 8, 8), "plot",
                            [nearest, &results = results_](QPointF point) {
                              const int row = nearest(point);
                              return row < 0 ? QString() : result_tip(results, row);
                            },
                            [nearest, &session = scene_.session](QPointF point) {
                              if (const int row = nearest(point); row >= 0)
                                session.show_result(row);
                            }});
  }

  Scene& scene_;
  Ink& ink_;
  const Results& results_;
  int across_;
  int colors_;
  bool smooth_;
  Scale up_, memory_;
  QRectF frame_;
};

}  // namespace

void draw_results_plot(Scene& scene, QRectF area, const Results& results, int across, int colors) {
  ResultsPlot(scene, results, across, colors).draw(area);
}

}  // namespace restitch::gui
