#include <QMenuBar>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QSettings>
#include <QStackedWidget>
#include <QTabBar>

#include "gui/model/words.hpp"
#include "gui/views/compare_view.hpp"
#include "gui/window/main_window.hpp"
#include "gui/window/starters.hpp"
#include "gui/window/transport.hpp"

namespace restitch::gui {
namespace {

constexpr auto key_help = R"(<table cellspacing="5">
<tr><td><b>Ctrl+1 to Ctrl+5</b></td><td>Go to a view. The keys below work there.</td></tr>
<tr><td><b>N, P</b></td><td>Select the next or previous cell, operation, or strategy for B</td></tr>
<tr><td><b>G, Shift+G</b></td><td>Select the next or previous GPU</td></tr>
<tr><td><b>B</b></td><td>Select the bottleneck</td></tr>
<tr><td><b>I, O</b></td><td>Begin or end a range of time at the playhead</td></tr>
<tr><td><b>Page Up, Page Down, Ctrl+C</b></td><td>Turn the pages of the selection's list, or copy it</td></tr>
<tr><td><b>Space</b></td><td>Play or pause</td></tr>
<tr><td><b>Left, Right</b></td><td>Step through the stages, or along the critical path</td></tr>
<tr><td><b>W, S, wheel</b></td><td>Zoom</td></tr>
<tr><td><b>Z, F</b></td><td>Zoom to the selection, or show all</td></tr>
<tr><td><b>A, D, drag</b></td><td>Pan</td></tr>
<tr><td><b>Up, Down</b></td><td>Move through cells, rows or results</td></tr>
<tr><td><b>E, C</b></td><td>Expand or collapse every node</td></tr>
<tr><td><b>S, R, Enter</b></td><td>In Results: sort by the next column, reverse, open the point</td></tr>
<tr><td><b>Escape</b></td><td>Cancel the work in progress, or clear the selection and any message</td></tr>
</table>)";

}  // namespace

void MainWindow::make_menus() {
  QMenu* file = menuBar()->addMenu("&File");
  QMenu* fresh = file->addMenu("&New");
  for (const Starter& starter : starters) {
    fresh->addAction(starter.title, this, [this, &starter] {
      if (may_leave()) session_.open_example("untitled", qs(starter.text()));
    });
  }
  fresh->actions().back()->setShortcut(QKeySequence("Ctrl+N"));
  file->addAction("E&xamples…", QKeySequence("Ctrl+G"), this, [this] { choose_example(); });
  file->addAction("&Open…", QKeySequence("Ctrl+O"), this, [this] { open({}); });
  QMenu* recent = file->addMenu("Open &recent");
  recent->setObjectName("recent");
  connect(recent, &QMenu::aboutToShow, this, [this, recent] { fill_recent(recent); });
  file->addSeparator();
  file->addAction("&Save", QKeySequence("Ctrl+S"), this, [this] { save(false); });
  file->addAction("Save &as…", QKeySequence("Ctrl+Shift+S"), this, [this] { save(true); });
  file->addAction("Save &plan…", QKeySequence("Ctrl+P"), this, [this] { save_run(false); });
  file->addAction("Save &trace…", QKeySequence("Ctrl+T"), this, [this] { save_run(true); });
  file->addAction("&Export view…", QKeySequence("Ctrl+E"), this, [this] { export_view(); });
  file->addSeparator();
  file->addAction("&Quit", QKeySequence("Ctrl+Q"), this, [this] { close(); });

  QMenu* edit = menuBar()->addMenu("&Edit");
  const auto* editor = findChild<QPlainTextEdit*>("text");
  edit->addAction("&Undo", QKeySequence("Ctrl+Z"), editor, &QPlainTextEdit::undo);
  edit->addAction("&Redo", QKeySequence("Ctrl+Shift+Z"), editor, &QPlainTextEdit::redo);

  QMenu* views = menuBar()->addMenu("&View");
  for (int i = 0; i < tabs_->count(); ++i) {
    views->addAction(tabs_->tabText(i), QKeySequence(QString("Ctrl+%1").arg(i + 1)), this,
                     [this, i] { show_view(view_names[i]); });
  }
  views->addSeparator();
  views->addAction("&Follow a tensor", QKeySequence("Ctrl+F"), this, [this] {
    if (search_->isHidden()) show_view("timeline");
    search_->setFocus(Qt::ShortcutFocusReason);  // which selects what it has
  });
  const auto add_switch = [&](const QString& text, const char* keys, bool on,
                              std::function<void(bool)> action) {
    QAction* item = views->addAction(text, QKeySequence(keys));
    item->setCheckable(true);
    item->setChecked(on);
    connect(item, &QAction::toggled, this, std::move(action));
  };
  add_switch("&Scenario panel", "Ctrl+B", true,
             [this](bool on) { findChild<QWidget*>("scenario")->setVisible(on); });
  add_switch("&Dark theme", "Ctrl+D", theme().dark, [](bool dark) {
    set_dark(dark);
    QSettings().setValue("dark", dark);
  });

  QMenu* run = menuBar()->addMenu("&Run");
  run->addAction("&Plan again", Qt::Key_F5, this, [this] { session_.replan(); });
  run->addAction("&Cancel or deselect", Qt::Key_Escape, this,
                 [this] { session_.busy() ? session_.cancel() : session_.dismiss(); });
  run->addSeparator();
  auto* compare =
      static_cast<CompareView*>(views_->widget(static_cast<int>(view_names.indexOf("compare"))));
  run->addAction("&Keep as B", QKeySequence("Ctrl+K"), this, [this] { session_.keep_run(); });
  run->addAction("Open as &B…", QKeySequence("Ctrl+Shift+O"), this,
                 [compare] { compare->open_as_b(); });
  for (QAction* validate : compare->actions()) {
    run->addAction(validate);
    connect(validate, &QAction::triggered, this, [this] { show_view("compare"); });
  }
  run->addSeparator();
  run->addActions(transport_->actions());

  menuBar()->addMenu("&Help")->addAction("&Keys", Qt::Key_F1, this,
                                         [this] { QMessageBox::about(this, "Keys", key_help); });
}

}  // namespace restitch::gui
