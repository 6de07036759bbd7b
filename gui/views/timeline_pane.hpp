#pragma once

#include "gui/data/time_axis.hpp"
#include "gui/data/tracks.hpp"
#include "gui/views/view.hpp"

namespace restitch::gui {

/// The rows of one run, on an axis that it may share with another.
class TimelinePane {
 public:
  /// Keeps what is open while the run stays the same.
  void show(const RunPtr& run, const RunPtr& rival = nullptr);
  /// Opens a rank and scrolls to it.
  void reveal(Rank rank);
  /// Keeps to the rows of a trail, and draws its hops. Null brings back the usual rows.
  void follow(const TrailPtr& trail);
  void scroll(double pixels) { scroll_ += pixels; }
  void open_all(bool open);

  /// Labels go left of the axis.
  void draw(Scene& scene, const QRectF& area, const TimeAxis& axis);

  [[nodiscard]] const RunPtr& run() const { return run_; }
  [[nodiscard]] const QRectF& area() const { return area_; }

 private:
  void open_what_fits(double height);
  void relist();
  [[nodiscard]] double total_height() const;
  /// Notes `row` as that of each rank that the track stands for.
  void stand_for(const Track& track, const QRectF& row, std::vector<QRectF>& rank_rows) const;
  void draw_label(Scene& scene, QRectF row, const Track& track);

  RunPtr run_, rival_;
  TrailPtr trail_;
  bool fresh_ = false;  // not yet drawn, so free to open what fits
  Outline outline_;
  std::vector<Track> tracks_;
  double scroll_ = 0;  // of the rows below the summary
  Rank scroll_to_ = -1;
  Rank bottleneck_ = -1;
  QRectF area_;
};

/// The most hops that a timeline draws at once. Of more, it draws an even sample.
inline constexpr Index most_hops_drawn = 120;

/// Fades `area`, and draws a trail's hops over it. `rows` has the row that stands for each rank.
void draw_trail(Scene& scene, const QRectF& area, const TimeAxis& axis, const Run& run,
                const Trail& trail, const std::vector<QRectF>& rows);

/// Draws the part of a row that lies on the axis. Its cost depends on its pixels, not on how many
/// operations they cover.
void draw_track(Scene& scene, const QRectF& row, const TimeAxis& axis, const RunPtr& run,
                const Track& track, bool open);

}  // namespace restitch::gui
