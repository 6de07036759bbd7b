#pragma once

#include "gui/views/axis_view.hpp"

class QCheckBox;

namespace restitch::gui {

/// Every strategy against the floor, above two runs on one axis.
class CompareView : public AxisView {
 public:
  explicit CompareView(Session& session);

 private:
  void draw(Scene& scene, QRectF area) override;
  void draw_table(Scene& scene, QRectF& area);
  void draw_run(Scene& scene, QRectF area, int index);
  void show_runs();

  QCheckBox* stretch_;
};

}  // namespace restitch::gui
