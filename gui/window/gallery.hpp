#pragma once

#include <QDialog>

#include "gui/model/worker.hpp"
#include "restitch/scenario/examples.hpp"

class QListWidget;

namespace restitch::gui {

/// The example that the program starts with.
inline constexpr std::string_view first_example = "walkthrough";

/// The built-in examples, each with a picture of its two layouts.
class Gallery : public QDialog {
 public:
  Gallery(QWidget* parent, std::function<void(const Example&)> open);

 private:
  /// Draws the pictures one after another, on another thread.
  void illustrate_next();

  std::vector<Example> examples_;
  int illustrated_ = 0;
  QListWidget* list_;
  Worker illustrator_;
};

}  // namespace restitch::gui
