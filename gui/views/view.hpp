#pragma once

#include <QBoxLayout>
#include <QWidget>
#include <functional>
#include <vector>

#include "gui/model/session.hpp"
#include "gui/paint/ink.hpp"

namespace restitch::gui {

/// A part of a picture that answers the pointer. Later spots lie on top.
struct Spot {
  QRectF area;
  QString name;  // to find it by; may be empty
  std::function<QString(QPointF)> tip;
  std::function<void(QPointF)> click;
};

/// What a part of a picture is drawn with.
struct Scene {
  Ink& ink;
  Session& session;
  std::vector<Spot>& spots;
};

/// One picture of the session. The same code draws it on the screen, as PNG and as SVG.
class View : public QWidget {
 public:
  explicit View(Session& session);

  /// The view's own controls, for the window to place.
  [[nodiscard]] QWidget* controls() const { return controls_; }
  /// How far the playhead can go here, in seconds.
  [[nodiscard]] virtual double duration() const;
  /// Where the named spot was last drawn; null if it was not.
  [[nodiscard]] QRectF spot(const QString& name) const;
  [[nodiscard]] QString tip_at(QPointF point) const;

  /// Writes a PNG at twice `size`, or an SVG, as the name says. Throws InputError.
  void export_to(const QString& path, QSize size);

 protected:
  virtual void draw(Scene& scene, QRectF area) = 0;
  /// Selects the next or previous of what the view shows: by default, an operation.
  virtual void step(int by) { session_.step_operation(by); }

  [[nodiscard]] Session& session() const { return session_; }
  /// False while drawing for export, where hints about the pointer make no sense.
  [[nodiscard]] bool on_screen() const { return on_screen_; }
  void add_control(QWidget* control, const QString& name, const QString& tip);
  void add_button(const QString& text, const QString& tip, std::function<void()> action);
  /// Of the topmost spot there.
  [[nodiscard]] QString name_at(QPointF point) const;
  /// Where the click is that a spot is now answering; outside the view at other times.
  [[nodiscard]] QPointF click_point() const { return click_point_; }
  /// False where no spot takes the click.
  bool click_at(QPointF point);
  void draw_placeholder(Ink& ink, const QRectF& area, const QString& reason = {}) const;

  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;

 private:
  void draw_all(QPainter& painter, QSize size, std::vector<Spot>& spots);

  Session& session_;
  QWidget* controls_;
  std::vector<Spot> spots_;
  QPointF click_point_{-1, -1};
  bool on_screen_ = true;
  bool drawn_current_ = false;
};

}  // namespace restitch::gui
