#pragma once

#include <QPlainTextEdit>

#include "gui/model/session.hpp"

namespace restitch::gui {

/// The scenario's text, coloured, with the line of an error marked. Its undo covers the form too.
class TextEditor : public QPlainTextEdit {
 public:
  explicit TextEditor(Session& session);

 private:
  void show_text();
  void show_problem();

  Session& session_;
  bool showing_ = false;
  int marked_line_ = 0;
};

}  // namespace restitch::gui
