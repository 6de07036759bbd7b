#pragma once

#include "gui/model/session.hpp"

namespace restitch::gui {

/// What there is to say about the selection.
struct Details {
  struct Entry {
    QString name;
    QString value;
    std::function<void()> select;  // may be empty
  };

  QString title;  // empty where nothing is selected
  QString note;
  Entry lead;                 // beside the list's heading
  std::vector<Entry> phases;  // a column of their own
  QString heading;
  // The list, whose entries are made as they are shown.
  Index count = 0;
  std::function<Entry(Index)> entry;

  /// All of it, as lines of tab-separated values.
  [[nodiscard]] QString text() const;
};

/// Of the selected range, link or operation, or else of the trail.
Details details_of(Session& session);

}  // namespace restitch::gui
