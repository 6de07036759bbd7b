#pragma once

#include "gui/views/axis_view.hpp"

namespace restitch::gui {

/// The run over time, by node, GPU and link.
class TimelineView : public AxisView {
 public:
  explicit TimelineView(Session& session);

 private:
  void draw(Scene& scene, QRectF area) override;
  void showEvent(QShowEvent* event) override;
  void draw_selection(Scene& scene, QRectF area, int id);
};

}  // namespace restitch::gui
