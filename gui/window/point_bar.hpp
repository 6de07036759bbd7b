#pragma once

#include <QWidget>

#include "gui/model/session.hpp"

class QLabel;
class QSpinBox;

namespace restitch::gui {

/// Names the point that is open, and steps through a sweep. Hidden where the text alone is run.
class PointBar : public QWidget {
 public:
  explicit PointBar(Session& session);

 private:
  void show_point();

  Session& session_;
  QSpinBox* index_;
  QLabel* values_;
  QWidget* drop_;
};

}  // namespace restitch::gui
