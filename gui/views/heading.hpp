#pragma once

#include "gui/views/view.hpp"

// What stands above the picture of a view. Each takes its room from the top of `area`.
namespace restitch::gui {

/// A headline figure.
struct Figure {
  QString value;
  QString label;
  QString tip;
};

/// Figures for which there is no room are left out from the end. `of_run`: the view shows the
/// session's run, whose warnings then follow the title.
void draw_heading(Scene& scene, QRectF& area, const QString& title, const QString& subtitle,
                  std::vector<Figure> figures, bool of_run = true);
/// The heading of a view of the session's run, which must exist.
void draw_run_heading(Scene& scene, QRectF& area);
/// The pause of each run that has one, as a stacked bar with its range, all to one scale. Two runs
/// are A and B.
void draw_pauses(Scene& scene, QRectF& area, const std::vector<const Run*>& runs);
/// Names what is followed, if anything is.
void draw_trail_line(Scene& scene, QRectF& area, const QString& remark);
/// Names the bottleneck, and selects it on a click.
void draw_bottleneck_line(Scene& scene, QRectF row);
/// A warning sign, centred on `at`.
void draw_bottleneck_mark(Ink& ink, QPointF at);

/// Of A (0) or B (1).
QColor side_color(int index);
void draw_side_letter(Ink& ink, QRectF& row, int index);

}  // namespace restitch::gui
