#pragma once

#include "gui/views/axis_view.hpp"
#include "gui/views/detail_card.hpp"

namespace restitch::gui {

/// The run over time, by node, GPU and link.
class TimelineView : public AxisView {
 public:
  explicit TimelineView(Session& session);

 private:
  void draw(Scene& scene, QRectF area) override;
  [[nodiscard]] bool takes_ranges() const override { return true; }
  void showEvent(QShowEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  /// Opens the selected rank, and pans to the selected operation.
  void reveal_selection();
  void zoom_to_selection();

  DetailCard card_;
  Selection revealed_;
};

}  // namespace restitch::gui
