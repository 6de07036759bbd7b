#include "gui/views/axis_view.hpp"

#include <QMouseEvent>
#include <cmath>

#include "gui/model/words.hpp"

namespace restitch::gui {
namespace {

/// With as many decimals as it takes to tell ticks `step` apart.
QString tick_text(double time, double step, double end) {
  const auto [unit, name] = end >= 1      ? std::pair(1.0, " s")
                            : end >= 1e-3 ? std::pair(1e-3, " ms")
                                          : std::pair(1e-6, " µs");
  const int decimals = std::max(0, static_cast<int>(std::ceil(-std::log10(step / unit) - 1e-9)));
  return QString::number(time / unit, 'f', decimals) + name;
}

}  // namespace

AxisView::AxisView(Session& session, int panes) : View(session), panes_(panes) {}

double AxisView::duration() const {
  double seconds = 0;
  for (const TimelinePane& pane : panes_) {
    if (pane.run()) seconds = std::max(seconds, pane.run()->trace.seconds);
  }
  return seconds;
}

void AxisView::fit() {
  axis_.fit(duration());
  update();
}

void AxisView::zoom_to(Interval times) {
  axis_.show(times.begin, times.end);
  update();
}

void AxisView::bring_into_sight(double time) {
  if (time < axis_.begin || time > axis_.end)
    axis_.pan(axis_.x(time) - axis_.left - axis_.width / 3);
}

void AxisView::draw_ruler(Scene& scene, QRectF& area) {
  Ink& ink = scene.ink;
  axis_.left = area.left() + 164;
  axis_.width = area.right() - axis_.left;
  ruler_ = cut_top(area, 22);
  ruler_.setLeft(axis_.left);
  scene.spots.push_back(
      {ruler_, "ruler", {}, [this](QPointF at) { session().set_playhead(axis_.time(at.x())); }});
  const double step = axis_.tick_step(96);
  const Type type{.size = 10, .color = theme().muted};
  const double playhead = axis_.x(session().playhead());
  for (auto i = static_cast<Index>(std::ceil(axis_.begin / step)); i * step <= axis_.end; ++i) {
    const double x = axis_.x(i * step);
    ink.fill({x, ruler_.top() + 6, 1, area.bottom() - ruler_.top() - 6},
             theme().tint(theme().line, 0.6));
    const QString text = tick_text(i * step, step, axis_.end);
    if (playhead > x - 36 && playhead < x + Ink::width(text, type) + 40) continue;
    ink.label({x + 4, ruler_.top(), ruler_.right() + 16 - x, ruler_.height()}, text, type);
  }
}

void AxisView::draw_playhead(Ink& ink, double bottom) const {
  const double time = session().playhead();
  if (time < axis_.begin || time > axis_.end) return;
  const double x = axis_.x(time);
  ink.line({x, ruler_.center().y()}, {x, bottom}, QPen(theme().text, 1.3));
  const QString text = tick_text(time, axis_.tick_step(2), axis_.end);
  const double width = Ink::width(text, {.size = 10, .bold = true}) + 10;
  QRectF row(std::min(x - width / 2, axis_.right() + 14 - width), ruler_.top(), width + 1,
             ruler_.height());
  ink.pill(row, text, theme().text, 10);
}

void AxisView::draw_range(Ink& ink, double bottom) const {
  const std::optional<Interval>& range = session().selection().range;
  if (!range || range->end < axis_.begin || range->begin > axis_.end) return;
  const double left = std::max(axis_.x(range->begin), axis_.left);
  const double right = std::min(axis_.x(range->end), axis_.right());
  const QRectF band(left, ruler_.top(), right - left, bottom - ruler_.top());
  ink.fill(band, with_alpha(theme().accent, 0.16));
  for (const double x : {left, right})
    ink.fill({x - 1, band.top(), 2, band.height()}, theme().accent);
}

void AxisView::draw_legend(Ink& ink, QRectF& row) {
  const auto senders = [&](double strength) {
    return [&ink, strength](QRectF at) {
      for (Rank rank = 0; rank < 3; ++rank) {
        ink.fill(cut_left(at, 7), theme().tint(rank_color(rank), strength));
      }
    };
  };
  ink.key(row, "network, by source rank", senders(1));
  ink.key(row, "NVLink", senders(0.55));
  ink.key(row, "local", theme().local);
  ink.key(row, "critical", [&](QRectF at) {
    ink.fill(at, theme().line);
    ink.fill(cut_bottom(at, 2), theme().text);
  });
  ink.word(row, "Load:", {11, theme().muted, true});
  cut_left(row, -10);
  for (const auto& [name, color] : {std::pair{"NIC out", theme().outbound},
                                    {"NIC in", theme().inbound},
                                    {"NVLink", theme().nvlink}}) {
    ink.key(row, name, color);
    cut_left(row, -12);
  }
}

void AxisView::scroll_at(QPointF point, double pixels) {
  const auto pane = std::find_if(panes_.begin(), panes_.end() - 1, [&](const TimelinePane& p) {
    return point.y() < p.area().bottom();
  });
  pane->scroll(pixels);
}

void AxisView::wheelEvent(QWheelEvent* event) {
  const QPointF at = event->position();
  const QPoint turn = event->angleDelta();
  if (at.x() < axis_.left || at.x() > axis_.right() || event->modifiers() == Qt::ShiftModifier) {
    scroll_at(at, -turn.y() / 2.0);
  } else {
    axis_.zoom(at.x(), std::pow(1.3, turn.y() / 120.0));
    axis_.pan(-turn.x() / 2.0);
  }
  update();
}

void AxisView::mousePressEvent(QMouseEvent* event) {
  pressed_at_ = pointer_ = event->position();
  dragged_ = false;
  ranging_ = takes_ranges() && session().run() && pressed_at_.x() >= axis_.left &&
             pressed_at_.x() <= axis_.right() &&
             (ruler_.contains(pressed_at_) || event->modifiers() == Qt::ShiftModifier);
  mouseMoveEvent(event);
}

void AxisView::mouseMoveEvent(QMouseEvent* event) {
  const QPointF at = event->position();
  if (!event->buttons().testFlag(Qt::LeftButton)) {
    View::mouseMoveEvent(event);
  } else if (ranging_) {
    dragged_ |= std::abs(at.x() - pressed_at_.x()) > 3;
    if (dragged_) {
      session().select_range(
          {axis_.time(pressed_at_.x()), std::clamp(axis_.time(at.x()), axis_.begin, axis_.end)});
    }
  } else if (ruler_.contains(pressed_at_)) {
    dragged_ = true;
    session().set_playhead(std::clamp(axis_.time(at.x()), axis_.begin, axis_.end));
  } else if (pressed_at_.x() > axis_.right()) {
    click_at({pressed_at_.x(), at.y()});  // the scroll bar
  } else if (dragged_ || (at - pressed_at_).manhattanLength() > 4) {
    dragged_ = true;
    setCursor(Qt::ClosedHandCursor);
    axis_.pan(pointer_.x() - at.x());
    scroll_at(pressed_at_, pointer_.y() - at.y());
    update();
  } else {
    return;
  }
  pointer_ = at;
}

void AxisView::mouseReleaseEvent(QMouseEvent* event) {
  if (!dragged_ && pressed_at_.x() <= axis_.right()) View::mouseReleaseEvent(event);
}

void AxisView::keyPressEvent(QKeyEvent* event) {
  const bool pointing = pointer_.x() >= axis_.left && pointer_.x() <= axis_.right();
  const double pivot = pointing
                           ? pointer_.x()
                           : std::clamp(axis_.x(session().playhead()), axis_.left, axis_.right());
  const int key = event->key();
  if (key == Qt::Key_W || key == Qt::Key_S) {
    axis_.zoom(pivot, key == Qt::Key_W ? 1.3 : 1 / 1.3);
  } else if (key == Qt::Key_A || key == Qt::Key_D) {
    axis_.pan(axis_.width * (key == Qt::Key_D ? 0.1 : -0.1));
  } else if (key == Qt::Key_Up || key == Qt::Key_Down) {
    for (TimelinePane& pane : panes_) pane.scroll(key == Qt::Key_Down ? 40 : -40);
  } else if (key == Qt::Key_E || key == Qt::Key_C) {
    for (TimelinePane& pane : panes_) pane.open_all(key == Qt::Key_E);
  } else if (key == Qt::Key_F) {
    fit();
  } else {
    return View::keyPressEvent(event);
  }
  update();
}

}  // namespace restitch::gui
