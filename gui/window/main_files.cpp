#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QSettings>
#include <QStatusBar>
#include <QTabBar>

#include "gui/model/words.hpp"
#include "gui/window/gallery.hpp"
#include "gui/window/main_window.hpp"

// What the File menu does.
namespace restitch::gui {
namespace {

QStringList recent_files() { return QSettings().value("recent").toStringList(); }

void remember_file(const QString& path) {
  QStringList files = recent_files();
  files.removeAll(path);
  files.prepend(path);
  QSettings().setValue("recent", files.mid(0, 10));
}

/// Adds the chosen type's suffix before asking whether to overwrite.
QString ask_save_name(QWidget* parent, const QString& title, const QString& proposal,
                      const QStringList& suffixes) {
  QFileDialog dialog(parent, title, proposal);
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  QStringList filters;
  for (const QString& suffix : suffixes) filters << suffix.toUpper() + " (*." + suffix + ')';
  dialog.setNameFilters(filters);
  dialog.setDefaultSuffix(suffixes.front());
  QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog, [&](const QString& filter) {
    dialog.setDefaultSuffix(filter.section(' ', 0, 0).toLower());
  });
  return dialog.exec() == QDialog::Accepted ? dialog.selectedFiles().value(0) : QString();
}

}  // namespace

bool MainWindow::open_example(const QString& name) {
  for (const Example& example : examples()) {
    if (qs(example.name) != (name.isEmpty() ? qs(first_example) : name)) continue;
    session_.open_example(qs(example.name), qs(example.text));
    return true;
  }
  return false;
}

void MainWindow::fill_recent(QMenu* menu) {
  menu->clear();
  for (const QString& path : recent_files()) {
    menu->addAction(QString(path).replace('&', "&&"), this, [this, path] { open(path); });
  }
  if (menu->isEmpty()) menu->addAction("None yet")->setEnabled(false);
}

bool MainWindow::may_leave() {
  if (!session_.modified()) return true;
  const auto answer = QMessageBox::warning(
      this, "Unsaved edits", "Save the edits to " + session_.name() + '?',
      QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
  return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save(false));
}

void MainWindow::open(const QString& path) {
  const QString chosen =
      !path.isEmpty() ? path
                      : QFileDialog::getOpenFileName(
                            this, "Open", session_.path(),
                            "Scenarios, plans, traces and results (*.yaml *.yml *.json);;All (*)");
  if (chosen.isEmpty()) return;
  session_.open(chosen);
  if (QFileInfo(chosen).isFile()) remember_file(QFileInfo(chosen).absoluteFilePath());
}

void MainWindow::choose_example() {
  if (gallery_ == nullptr) {
    gallery_ = new Gallery(this, [this](const Example& example) {
      if (may_leave()) session_.open_example(qs(example.name), qs(example.text));
    });
  }
  gallery_->open();
}

bool MainWindow::save(bool ask_name) {
  QString path = session_.path();
  if (ask_name || path.isEmpty()) {
    path = ask_save_name(this, "Save", path.isEmpty() ? session_.name() : path, {"yaml"});
  }
  if (path.isEmpty() || !session_.save(path)) return false;
  remember_file(session_.path());
  return true;
}

void MainWindow::save_run(bool with_trace) {
  const QString kind = with_trace ? "trace" : "plan";
  const QFileInfo scenario(session_.path().isEmpty() ? session_.name() : session_.path());
  const QString proposal =
      scenario.dir().filePath(scenario.completeBaseName() + '-' + kind + ".json");
  const QString path = ask_save_name(this, "Save " + kind, proposal, {"json"});
  if (!path.isEmpty()) session_.save_run(path, with_trace);
}

void MainWindow::export_view() {
  const QString proposal =
      QFileInfo(session_.name()).completeBaseName() + '-' + view_names[tabs_->currentIndex()];
  const QString path = ask_save_name(this, "Export", proposal, {"png", "svg"});
  if (path.isEmpty()) return;
  try {
    view().export_to(path, view().size());
    statusBar()->showMessage("Exported " + path, 4000);
  } catch (const InputError& error) {
    session_.report(qs(error.what()));
  }
}

}  // namespace restitch::gui
