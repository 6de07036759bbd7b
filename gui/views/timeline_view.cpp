#include "gui/views/timeline_view.hpp"

#include <QKeyEvent>

#include "gui/model/words.hpp"
#include "gui/views/heading.hpp"

namespace restitch::gui {
namespace {

/// Where the time goes, and what no plan could do about it.
void draw_overview(Scene& scene, QRectF area, const Run& run) {
  Ink& ink = scene.ink;
  const Report& report = run.report;
  ink.card(area);
  area.adjust(12, 6, -12, -6);
  const double height = area.height() / 5;
  const auto line = [&](const QString& title, const QString& text) {
    QRectF row = cut_top(area, height);
    scene.spots.push_back({row, title, [text](QPointF) { return text; }});
    ink.word(row, title, {.bold = true});
    ink.text(row, text);
  };
  draw_bottleneck_line(scene, cut_top(area, height));
  QStringList terms;
  for (const auto& [term, seconds] : report.critical_path_s) {
    if (seconds > 0) terms << term_text(term) + ' ' + seconds_text(seconds);
  }
  line("Critical path", terms.join("  +  "));
  line("Floor", seconds_text(report.floor_s) + ": " + qs(report.floor_cause));
  line("Effective floor",
       seconds_text(report.effective_floor_s) + ": " + qs(report.effective_floor_cause));
  line("Memory", memory_text(run));
}

}  // namespace

TimelineView::TimelineView(Session& session) : AxisView(session, 1), card_(session, this) {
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
    const Session& now = this->session();
    if (change == Change::run) {
      pane(0).show(now.run());
      fit();
    } else if (change == Change::trail) {
      pane(0).follow(now.trail());
      now.trail() && !now.trail()->operations.empty() ? zoom_to(now.trail()->time) : fit();
    } else if (change == Change::cursor && isVisible()) {
      reveal_selection();
    }
  });
}

void TimelineView::showEvent(QShowEvent* /*event*/) {
  if (!session().trail()) pane(0).reveal(session().selection().rank);
  reveal_selection();
}

void TimelineView::reveal_selection() {
  const Selection& selection = session().selection();
  const Selection before = std::exchange(revealed_, selection);
  // What was clicked in the rows is in sight already, and must not move away.
  if (!session().run() || (selection.link < 0 && pane(0).area().contains(click_point()))) return;
  const bool other_operation =
      selection.operation != no_operation && selection.operation != before.operation;
  if (other_operation) {
    const Span& span = session().run()->trace.spans[selection.operation];
    bring_into_sight(std::clamp(axis().begin, span.start, span.end));
  }
  if ((other_operation || selection.rank != before.rank || selection.link != before.link) &&
      !session().trail())
    pane(0).reveal(selection.rank);
}

void TimelineView::zoom_to_selection() {
  const Selection& selection = session().selection();
  if (selection.range) return zoom_to(*selection.range);
  if (selection.operation != no_operation) {
    const Span& span = session().run()->trace.spans[selection.operation];
    return zoom_to({span.start, span.end});
  }
  if (session().trail()) zoom_to(session().trail()->time);
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
  const Interval range = session().selection().range.value_or(Interval{0, duration()});
  const double now = std::min(session().playhead(), duration());
  if (event->key() == Qt::Key_I) {
    session().select_range({now, range.end > now ? range.end : duration()});
  } else if (event->key() == Qt::Key_O) {
    session().select_range({range.begin < now ? range.begin : 0, now});
  } else if (event->key() == Qt::Key_Z) {
    zoom_to_selection();
  } else {
    AxisView::keyPressEvent(event);
  }
}

void TimelineView::draw(Scene& scene, QRectF area) {
  Ink& ink = scene.ink;
  if (!session().run()) return draw_placeholder(ink, area);
  const Run& run = *session().run();
  const TrailPtr& trail = session().trail();
  draw_run_heading(scene, area);
  if (!trail) draw_pauses(scene, area, {&run});
  draw_trail_line(scene, area,
                  trail && std::ssize(trail->hops) > most_hops_drawn
                      ? QString("; up to %1 are drawn").arg(most_hops_drawn)
                      : "");
  QRectF legend = cut_bottom(area, 18);
  if (trail) {
    ink.key(legend, "hop over the network", theme().outbound);
    ink.key(legend, "hop over NVLink", theme().nvlink);
  } else {
    draw_legend(ink, legend);
  }
  if (on_screen())
    ink.label(legend, "Drag along the ruler for totals.", small_print(Qt::AlignRight));
  cut_bottom(area, 4);
  const QRectF card = cut_bottom(area, DetailCard::height);
  cut_bottom(area, 6);
  card_.empty() ? draw_overview(scene, card, run) : card_.draw(scene, card);
  draw_ruler(scene, area);
  pane(0).draw(scene, area, axis());
  draw_range(ink, area.bottom());
  draw_playhead(ink, area.bottom());
}

}  // namespace restitch::gui
