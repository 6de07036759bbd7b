#pragma once

#include <QByteArray>

#include "gui/data/run.hpp"
#include "restitch/saved/saved.hpp"

// What goes to a child `restitch`, and what comes back.
namespace restitch::gui {

inline QByteArray child_input(const Scenario& scenario) {
  return QByteArray::fromStdString(to_json_text(scenario.document));
}

/// The file must have a trace.
inline RunPtr run_of(Saved saved) {
  Report report = make_report(saved.plan, *saved.trace);
  return index_run(std::move(saved.plan), std::move(*saved.trace), std::move(report));
}

}  // namespace restitch::gui
