#pragma once

#include "gui/data/difference.hpp"
#include "gui/views/axis_view.hpp"

class QCheckBox;

namespace restitch::gui {

/// The run, A, against every strategy and against B, above both on one axis.
class CompareView : public AxisView {
 public:
  explicit CompareView(Session& session);

  /// Asks for a file, and makes it B.
  void open_as_b();

 private:
  void draw(Scene& scene, QRectF area) override;
  /// Makes the next strategy B.
  void step(int by) override;
  void draw_run(Scene& scene, QRectF area, int index);
  void draw_run_title(Scene& scene, QRectF row, int index, bool stretched);
  void show_runs();
  /// The strategies of A and B, each where that is a run of the session's scenario.
  [[nodiscard]] std::array<QString, 2> marked();

  QCheckBox* stretch_;
  std::vector<Difference> differences_;
  int stepped_to_ = -1;  // a row of the table
};

}  // namespace restitch::gui
