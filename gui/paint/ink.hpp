#pragma once

#include <QPainter>
#include <QPainterPath>
#include <functional>

#include "gui/paint/theme.hpp"

namespace restitch::gui {

/// How a text is set. It is centred vertically.
struct Type {
  int size = 12;  // pixels
  QColor color = theme().text;
  bool bold = false;
  Qt::Alignment align = Qt::AlignLeft;
};

inline Type small_print(Qt::Alignment align = Qt::AlignLeft) {
  return {.size = 11, .color = theme().muted, .align = align};
}

/// Removes a slice from one side of `area`, and returns it.
QRectF cut_top(QRectF& area, double height);
QRectF cut_bottom(QRectF& area, double height);
QRectF cut_left(QRectF& area, double width);
QRectF cut_right(QRectF& area, double width);
/// Shrinks on every side, but never to less than half.
QRectF inset(const QRectF& area, double by);

/// The shapes that views are made of. None relies on clipping or pattern brushes, which Qt's SVG
/// writer drops.
class Ink {
 public:
  explicit Ink(QPainter& painter);

  [[nodiscard]] static double width(const QString& text, const Type& type);

  /// Shortens what does not fit. Returns the width drawn.
  double text(const QRectF& area, const QString& text, const Type& type = {});
  /// Draws nothing, and returns false, where the whole text does not fit.
  bool label(const QRectF& area, const QString& text, const Type& type);
  /// Reads from the bottom up.
  void upright_text(const QRectF& area, const QString& text, const Type& type);
  void paragraph(const QRectF& area, const QString& text, const Type& type);

  /// A plain rectangle on whole pixels: the fast way, for dense data.
  void fill(const QRectF& area, const QColor& color);
  void box(const QRectF& area, const QColor& color, double radius = 0);
  void frame(const QRectF& area, const QPen& pen, double radius = 0);
  void card(const QRectF& area);
  void hatch(const QRectF& area, const QColor& color, double gap = 7);
  void line(QPointF from, QPointF to, const QPen& pen);
  void stroke(const QPainterPath& path, const QPen& pen);
  void dot(QPointF centre, double radius, const QColor& color);
  /// An arrowhead that points from `from` to `tip`.
  void head(QPointF from, QPointF tip, double size, const QColor& color);

  // These take their room from the left of `row`, and draw nothing where too little is left.
  /// A text on a rounded patch.
  QRectF pill(QRectF& row, const QString& text, const QColor& color, int size = 11);
  void word(QRectF& row, const QString& text, const Type& type = {});
  /// An entry of a legend. `sample` draws the sign in the rectangle that it is given.
  void key(QRectF& row, const QString& text, const std::function<void(const QRectF&)>& sample);
  void key(QRectF& row, const QString& text, const QColor& color);
  void ramp(QRectF& row, const QString& low, const QString& high,
            const std::function<QColor(double)>& color);

 private:
  void set_smooth(bool smooth);

  QPainter& painter_;
  bool smooth_ = true;
};

}  // namespace restitch::gui
