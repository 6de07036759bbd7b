#pragma once

#include "gui/views/results_parts.hpp"

class QComboBox;

namespace restitch::gui {

/// The points of a sweep, a batch or advice, as a plot above a table.
class ResultsView : public View {
 public:
  explicit ResultsView(Session& session);

 private:
  void draw(Scene& scene, QRectF area) override;
  void draw_summary(Scene& scene, QRectF& area);
  void show_results();
  void show_open_row();

  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;

  QComboBox* across_;
  QComboBox* colors_;
  ResultsPtr results_;  // that the table is of; it outlasts a gap, to keep its order
  ResultsTable table_;
  int open_ = -1;
};

}  // namespace restitch::gui
