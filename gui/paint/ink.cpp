#include "gui/paint/ink.hpp"

#include <QFontMetricsF>
#include <QGuiApplication>
#include <algorithm>
#include <cmath>
#include <utility>

#include "restitch/base/unicode.hpp"

namespace restitch::gui {
namespace {

QFont font_of(const Type& type) {
  QFont font = QGuiApplication::font();
  font.setPixelSize(type.size);
  font.setWeight(type.bold ? QFont::DemiBold : QFont::Normal);
  font.setHintingPreference(QFont::PreferVerticalHinting);  // the same widths at any scale
  font.setStyleStrategy(QFont::NoSubpixelAntialias);
  return font;
}

/// A font has nothing to draw for a control character, and SVG forbids most.
QString spelt_out(const QString& text, std::string (*spell)(std::string_view) = printable) {
  if (std::ranges::all_of(text, [](QChar c) { return c.isPrint(); })) return text;
  return QString::fromStdString(spell(text.toStdString()));
}

}  // namespace

QRectF cut_top(QRectF& area, double height) {
  const QRectF slice(area.left(), area.top(), area.width(), height);
  area.setTop(slice.bottom());
  return slice;
}

QRectF cut_bottom(QRectF& area, double height) {
  area.setBottom(area.bottom() - height);
  return {area.left(), area.bottom(), area.width(), height};
}

QRectF cut_left(QRectF& area, double width) {
  const QRectF slice(area.left(), area.top(), width, area.height());
  area.setLeft(slice.right());
  return slice;
}

QRectF cut_right(QRectF& area, double width) {
  area.setRight(area.right() - width);
  return {area.right(), area.top(), width, area.height()};
}

QRectF inset(const QRectF& area, double by) {
  const double x = std::min(by, area.width() / 4);
  const double y = std::min(by, area.height() / 4);
  return area.adjusted(x, y, -x, -y);
}

Ink::Ink(QPainter& painter) : painter_(painter) { painter.setRenderHint(QPainter::Antialiasing); }

void Ink::set_smooth(bool smooth) {
  if (std::exchange(smooth_, smooth) != smooth)
    painter_.setRenderHint(QPainter::Antialiasing, smooth);
}

double Ink::width(const QString& text, const Type& type) {
  return QFontMetricsF(font_of(type)).horizontalAdvance(spelt_out(text));
}

double Ink::text(const QRectF& area, const QString& text, const Type& type) {
  const QFont font = font_of(type);
  const QFontMetricsF metrics(font);
  QString shown = spelt_out(text);
  double advance = metrics.horizontalAdvance(shown);
  if (advance > area.width() + 0.5) {
    shown = metrics.elidedText(shown, Qt::ElideRight, area.width());
    advance = metrics.horizontalAdvance(shown);
  }
  const double spare = area.width() - advance;
  const double indent = type.align.testFlag(Qt::AlignRight)     ? spare
                        : type.align.testFlag(Qt::AlignHCenter) ? spare / 2
                                                                : 0;
  painter_.setFont(font);
  painter_.setPen(type.color);
  painter_.drawText(QPointF(area.left() + indent, area.center().y() + type.size * 0.36), shown);
  return advance;
}

bool Ink::label(const QRectF& area, const QString& text, const Type& type) {
  if (area.height() < type.size || area.width() < text.size() * type.size * 0.3 ||
      width(text, type) > area.width()) {
    return false;
  }
  this->text(area, text, type);
  return true;
}

void Ink::upright_text(const QRectF& area, const QString& text, const Type& type) {
  painter_.save();
  painter_.translate(area.bottomLeft());
  painter_.rotate(-90);
  this->text({{}, area.size().transposed()}, text, type);
  painter_.restore();
}

void Ink::paragraph(const QRectF& area, const QString& text, const Type& type) {
  painter_.setFont(font_of(type));
  painter_.setPen(type.color);
  painter_.drawText(area, static_cast<int>(type.align | Qt::AlignVCenter) | Qt::TextWordWrap,
                    spelt_out(text, printable_lines));
}

void Ink::fill(const QRectF& area, const QColor& color) {
  set_smooth(false);
  const int left = qRound(area.left());
  const int top = qRound(area.top());
  painter_.fillRect(left, top, std::max(1, qRound(area.right()) - left),
                    std::max(1, qRound(area.bottom()) - top), color);
}

void Ink::box(const QRectF& area, const QColor& color, double radius) {
  set_smooth(true);
  painter_.setPen(Qt::NoPen);
  painter_.setBrush(color);
  radius = std::min({radius, area.width() / 2, area.height() / 2});
  painter_.drawRoundedRect(area, radius, radius);
}

void Ink::frame(const QRectF& area, const QPen& pen, double radius) {
  set_smooth(true);
  painter_.setPen(pen);
  painter_.setBrush(Qt::NoBrush);
  radius = std::min({radius, area.width() / 2, area.height() / 2});
  painter_.drawRoundedRect(area, radius, radius);
}

void Ink::card(const QRectF& area) {
  box(area, theme().card, 10);
  frame(area, mix(theme().card, theme().line, 0.7), 10);
}

void Ink::hatch(const QRectF& area, const QColor& color, double gap) {
  const double w = area.width();
  const double h = area.height();
  for (int i = 1; i * gap < w + h; ++i) {
    const double d = i * gap;
    line(area.topLeft() + QPointF(std::min(d, w), std::max(0.0, d - w)),
         area.topLeft() + QPointF(std::max(0.0, d - h), std::min(d, h)), color);
  }
}

void Ink::line(QPointF from, QPointF to, const QPen& pen) {
  set_smooth(true);
  painter_.setPen(pen);
  painter_.drawLine(from, to);
}

void Ink::stroke(const QPainterPath& path, const QPen& pen) {
  set_smooth(true);
  painter_.setPen(pen);
  painter_.setBrush(Qt::NoBrush);
  painter_.drawPath(path);
}

void Ink::dot(QPointF centre, double radius, const QColor& color) {
  set_smooth(true);
  painter_.setPen(Qt::NoPen);
  painter_.setBrush(color);
  painter_.drawEllipse(centre, radius, radius);
}

void Ink::head(QPointF from, QPointF tip, double size, const QColor& color) {
  set_smooth(true);
  const QPointF delta = tip - from;
  const QPointF along = delta * size / std::max(1e-9, std::hypot(delta.x(), delta.y()));
  const QPointF across(-along.y() * 0.58, along.x() * 0.58);
  painter_.setPen(Qt::NoPen);
  painter_.setBrush(color);
  painter_.drawPolygon(QPolygonF({tip, tip - along + across, tip - along - across}));
}

QRectF Ink::pill(QRectF& row, const QString& text, const QColor& color, int size) {
  const Type type{size, text_on(color), true, Qt::AlignHCenter};
  const double height = size + 6;
  const QRectF patch(row.left(), row.center().y() - height / 2,
                     std::max(height, width(text, type) + 10), height);
  if (patch.width() > row.width()) return {};
  box(patch, color, 5);
  this->text(patch, text, type);
  cut_left(row, patch.width() + 5);
  return patch;
}

void Ink::word(QRectF& row, const QString& text, const Type& type) {
  if (row.width() > 12) cut_left(row, this->text(row, text, type) + 6);
}

void Ink::key(QRectF& row, const QString& text, const std::function<void(const QRectF&)>& sample) {
  if (width(text, small_print()) + 28 > row.width()) return;
  sample({row.left(), row.center().y() - 5, 22, 10});
  cut_left(row, 28);
  word(row, text, small_print());
  cut_left(row, 10);
}

void Ink::key(QRectF& row, const QString& text, const QColor& color) {
  key(row, text, [&](const QRectF& sample) { box(sample.adjusted(10, 0, 0, 0), color, 3); });
}

void Ink::ramp(QRectF& row, const QString& low, const QString& high,
               const std::function<QColor(double)>& color) {
  constexpr int steps = 16;
  if (width(low + high, small_print()) + 4 * steps + 12 > row.width()) return;
  word(row, low, small_print());
  for (int i = 0; i < steps; ++i) {
    fill({cut_left(row, 4).left(), row.center().y() - 5, 4, 10}, color(i / (steps - 1.0)));
  }
  cut_left(row, 6);
  word(row, high, small_print());
  cut_left(row, 12);
}

}  // namespace restitch::gui
