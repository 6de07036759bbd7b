#pragma once

#include <optional>

#include "gui/views/timeline_pane.hpp"

namespace restitch::gui {

/// A view with timelines on one axis, which zooms and pans.
class AxisView : public View {
 public:
  AxisView(Session& session, int panes);

  [[nodiscard]] const TimeAxis& axis() const { return axis_; }
  [[nodiscard]] double duration() const override;

 protected:
  [[nodiscard]] TimelinePane& pane(int index) { return panes_[index]; }
  /// Fits the axis to the run, or runs, that the panes now show.
  void fit();
  void zoom_to(Interval times);
  /// Pans, if it must, so that a moment is in sight.
  void bring_into_sight(double time);
  /// Whether a drag along the ruler, or with Shift, selects a range. Else it moves the playhead.
  [[nodiscard]] virtual bool takes_ranges() const { return false; }
  /// Lays the axis along `area`, and takes the ruler's room from its top.
  void draw_ruler(Scene& scene, QRectF& area);
  void draw_playhead(Ink& ink, double bottom) const;
  void draw_range(Ink& ink, double bottom) const;
  static void draw_legend(Ink& ink, QRectF& row);

  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void scroll_at(QPointF point, double pixels);

  std::vector<TimelinePane> panes_;
  TimeAxis axis_;
  QRectF ruler_;
  QPointF pointer_{-1, -1};
  QPointF pressed_at_;
  bool dragged_ = false;
  bool ranging_ = false;
};

}  // namespace restitch::gui
