#include "gui/views/timeline_view.hpp"

#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

/// What the time of the critical path goes to.
void draw_critical_terms(Ink& ink, QRectF area, const Report& report) {
  QRectF row = cut_top(area, area.height() / 2);
  ink.word(row, "Critical path", {.bold = true});
  QStringList terms;
  for (const auto& [term, seconds] : report.critical_path_s) {
    if (seconds > 0) terms << qs(term).replace('_', ' ') + ' ' + seconds_text(seconds);
  }
  ink.text(row, terms.join("  +  "));
  ink.word(area, "Bottleneck", {.bold = true});
  ink.text(area, qs(report.bottleneck));
}

}  // namespace

TimelineView::TimelineView(Session& session) : AxisView(session, 1) {
  for (const bool open : {true, false}) {
    add_button(open ? "Expand" : "Collapse", open ? "Open every node (E)" : "Close every node (C)",
               [this, open] {
                 pane(0).open_all(open);
                 update();
               });
  }
  add_button("Fit",
             "Show the whole run (F). Zoom with the wheel or W and S; pan by dragging or A and D.",
             [this] { fit(); });
  session.watch(this, [this](Change change) {
    if (change != Change::run) return;
    pane(0).show(this->session().run());
    fit();
  });
}

void TimelineView::showEvent(QShowEvent* /*event*/) { pane(0).reveal(session().selection().rank); }

void TimelineView::draw_selection(Scene& scene, QRectF area, int id) {
  Ink& ink = scene.ink;
  const Run& run = *session().run();
  const QStringList lines = operation_details(run, id);
  QRectF top = cut_top(area, area.height() / 2);
  ink.word(top, lines[0], {.bold = true});
  ink.text(top, lines[1], small_print(Qt::AlignRight));
  const int cause = run.trace.spans[id].cause;
  const QRectF before = area;
  ink.word(area, lines[3], {.color = cause == no_operation ? theme().text : theme().accent});
  cut_left(area, 12);
  ink.text(area, lines[2], small_print(Qt::AlignRight));
  if (cause == no_operation) return;
  scene.spots.push_back(
      {{before.topLeft(), area.bottomLeft()}, "cause", {}, [this, cause](QPointF) {
         session().select_operation(cause);
         pane(0).reveal(session().selection().rank);
         bring_into_sight(session().run()->trace.spans[cause].start);
       }});
}

void TimelineView::draw(Scene& scene, QRectF area) {
  Ink& ink = scene.ink;
  if (!draw_run_heading(ink, area)) return;
  QRectF legend = cut_bottom(area, 18);
  draw_legend(ink, legend);
  if (on_screen())
    ink.label(legend, "Wheel or W, S zooms. Drag or A, D pans.", small_print(Qt::AlignRight));
  cut_bottom(area, 6);
  const QRectF card = cut_bottom(area, 50);
  cut_bottom(area, 8);
  ink.card(card);
  if (const int id = session().selection().operation; id != no_operation) {
    draw_selection(scene, card.adjusted(12, 6, -12, -6), id);
  } else {
    draw_critical_terms(ink, card.adjusted(12, 6, -12, -6), session().run()->report);
  }
  draw_ruler(scene, area);
  pane(0).draw(scene, area, axis());
  draw_playhead(ink, area.bottom());
}

}  // namespace restitch::gui
