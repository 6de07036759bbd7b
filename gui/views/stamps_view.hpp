#pragma once

#include "gui/views/stamp_parts.hpp"

class QComboBox;
class QSpinBox;

namespace restitch::gui {

/// One tensor's source, common grid and target, through the six stages of the stamp map.
class StampsView : public View {
 public:
  explicit StampsView(Session& session);

 private:
  void draw(Scene& scene, QRectF area) override;
  [[nodiscard]] StampFocus focus() const;
  /// Selects the cell `by` further in the grid.
  void step(int by) override;
  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void zoom(int by);
  void show_stamps();
  void show_slice();
  void select_slice(int slice);

  QComboBox* rows_;
  QComboBox* columns_;
  QSpinBox* slice_;
  int page_shift_ = 0;
  int zoom_ = 0;
  int turned_ = 0;        // of the wheel, short of a notch
  Coordinates anchor_;    // an element to keep in sight; empty: the selected one
  Coordinates selected_;  // when last heard of
};

}  // namespace restitch::gui
