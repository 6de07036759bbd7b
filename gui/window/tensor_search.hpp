#pragma once

#include <QLineEdit>

#include "gui/model/session.hpp"

class QStringListModel;

namespace restitch::gui {

/// Finds a tensor by any part of its name, and follows it.
class TensorSearch : public QLineEdit {
 public:
  /// `done` is called once a tensor is chosen.
  TensorSearch(Session& session, std::function<void()> done);

 private:
  void list_tensors();
  void choose(const QString& text);

  Session& session_;
  std::function<void()> done_;
  QStringListModel* names_;
};

}  // namespace restitch::gui
