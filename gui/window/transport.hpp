#pragma once

#include <QElapsedTimer>
#include <QWidget>

#include "gui/views/view.hpp"

class QAction;
class QLabel;
class QSlider;

namespace restitch::gui {

/// Plays and steps the view in front: through the stages of the stamp map, or through time.
class Transport : public QWidget {
 public:
  explicit Transport(Session& session);

  /// Null for the stamps view.
  void follow(const View* timed);

 private:
  /// From 0 to 1.
  [[nodiscard]] double position() const;
  void move_to(double position);
  void set_playing(bool playing);
  void step(int direction);
  void show_position();

  Session& session_;
  const View* timed_ = nullptr;
  QAction* play_ = nullptr;
  QSlider* slider_;
  QLabel* label_;
  QTimer ticker_;
  QElapsedTimer since_tick_;
};

}  // namespace restitch::gui
