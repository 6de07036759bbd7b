#include "gui/window/main_window.hpp"

#include <QCloseEvent>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QProgressBar>
#include <QPushButton>
#include <QScrollArea>
#include <QSettings>
#include <QSplitter>
#include <QStackedWidget>
#include <QStatusBar>
#include <QTabBar>

#include "gui/model/words.hpp"
#include "gui/views/compare_view.hpp"
#include "gui/views/sends_view.hpp"
#include "gui/views/stamps_view.hpp"
#include "gui/views/timeline_view.hpp"
#include "gui/window/form.hpp"
#include "gui/window/gallery.hpp"
#include "gui/window/icons.hpp"
#include "gui/window/text_editor.hpp"
#include "gui/window/transport.hpp"

namespace restitch::gui {
namespace {

QStringList recent_files() { return QSettings().value("recent").toStringList(); }

void remember_file(const QString& path) {
  QStringList files = recent_files();
  files.removeAll(path);
  files.prepend(path);
  QSettings().setValue("recent", files.mid(0, 10));
}

QString dropped_file(const QDropEvent& event) {
  const QList<QUrl> urls = event.mimeData()->urls();
  return urls.size() == 1 ? urls.front().toLocalFile() : QString();
}

QPushButton* push_button(const QString& text, const std::function<void()>& action) {
  auto* button = new QPushButton(text);
  button->setObjectName(text);
  button->setFocusPolicy(Qt::TabFocus);
  QObject::connect(button, &QPushButton::clicked, button, action);
  return button;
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

constexpr auto key_help = R"(<table cellspacing="6">
<tr><td><b>Ctrl+1 to Ctrl+4</b></td><td>Stamps, Sends, Timeline, Compare</td></tr>
<tr><td><b>Space</b></td><td>Play or pause</td></tr>
<tr><td><b>Left, Right</b></td><td>Step through the stages, or along the critical path</td></tr>
<tr><td><b>W, S, wheel</b></td><td>Zoom a timeline at the pointer</td></tr>
<tr><td><b>A, D, drag</b></td><td>Pan</td></tr>
<tr><td><b>Up, Down, Shift+wheel</b></td><td>Scroll the rows</td></tr>
<tr><td><b>F</b></td><td>Fit the whole run</td></tr>
<tr><td><b>E, C</b></td><td>Expand or collapse every node</td></tr>
<tr><td><b>Escape</b></td><td>Cancel the work in progress, or clear the selection and any message</td></tr>
</table>)";

}  // namespace

MainWindow::MainWindow(const QString& program) : session_(program) {
  setWindowIcon(make_icon(Icon::application));
  setAcceptDrops(true);
  auto* splitter = new QSplitter;
  splitter->setHandleWidth(1);
  splitter->addWidget(make_scenario_side());
  splitter->addWidget(make_view_side());
  splitter->setStretchFactor(1, 1);
  splitter->setCollapsible(1, false);
  splitter->setSizes({352, 928});
  setCentralWidget(splitter);
  make_menus();
  make_status_bar();
  resize(1280, 800);
  session_.watch(this, [this](Change change) {
    if (change != Change::cursor) show_status();
  });
  show_status();
  view().setFocus();
}

// The widgets use the session, so they go first.
MainWindow::~MainWindow() { delete takeCentralWidget(); }

QWidget* MainWindow::make_scenario_side() {
  auto* side = new QWidget;
  side->setObjectName("scenario");
  side->setMinimumWidth(310);
  auto* column = new QVBoxLayout(side);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  auto* buttons = new QHBoxLayout;
  buttons->setContentsMargins(12, 6, 12, 4);
  buttons->setSpacing(6);
  buttons->addWidget(push_button("Examples…", [this] { choose_example(); }));
  buttons->addWidget(push_button("Open…", [this] { open({}); }));
  buttons->addWidget(push_button("Save", [this] { save(false); }));
  column->addLayout(buttons);
  auto* form = new QScrollArea;
  form->setWidget(new Form(session_));
  form->setWidgetResizable(true);
  form->setFrameShape(QFrame::NoFrame);
  form->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  auto* splitter = new QSplitter(Qt::Vertical);
  splitter->setHandleWidth(1);
  splitter->addWidget(form);
  splitter->addWidget(new TextEditor(session_));
  splitter->setStretchFactor(0, 1);
  splitter->setSizes({560, 200});
  column->addWidget(splitter);
  return side;
}

QWidget* MainWindow::make_view_side() {
  auto* side = new QWidget;
  auto* column = new QVBoxLayout(side);
  column->setContentsMargins(0, 0, 0, 0);
  column->setSpacing(0);
  tabs_ = new QTabBar;
  tabs_->setDrawBase(false);
  tabs_->setExpanding(false);
  tabs_->setUsesScrollButtons(false);
  tabs_->setFocusPolicy(Qt::NoFocus);
  views_ = new QStackedWidget;
  auto* top = new QHBoxLayout;
  top->setContentsMargins(8, 0, 12, 0);
  top->setSpacing(6);
  top->addWidget(tabs_, 0, Qt::AlignBottom);
  for (View* view :
       std::initializer_list<View*>{new StampsView(session_), new SendsView(session_),
                                    new TimelineView(session_), new CompareView(session_)}) {
    const QString& name = view_names[views_->addWidget(view)];
    tabs_->addTab(name[0].toUpper() + name.mid(1));
    top->addWidget(view->controls(), 1);
    view->controls()->setVisible(views_->count() == 1);
  }
  top->addWidget(push_button("Export…", [this] { export_view(); }));
  banner_ = new QLabel;
  banner_->setObjectName("banner");
  banner_->setTextFormat(Qt::PlainText);
  banner_->setWordWrap(true);
  banner_->setMaximumHeight(90);
  banner_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  transport_ = new Transport(session_);
  transport_->follow(nullptr);
  column->addLayout(top);
  column->addWidget(banner_);
  column->addWidget(views_, 1);
  column->addWidget(transport_);
  connect(tabs_, &QTabBar::currentChanged, this, [this](int index) {
    view().controls()->hide();
    views_->setCurrentIndex(index);
    view().controls()->show();
    view().setFocus();
    transport_->follow(view_names[index] == "stamps" ? nullptr : &view());
    session_.want_comparison(view_names[index] == "compare");
  });
  return side;
}

void MainWindow::make_menus() {
  QMenu* file = menuBar()->addMenu("&File");
  file->addAction("E&xamples…", QKeySequence("Ctrl+G"), this, [this] { choose_example(); });
  file->addAction("&Open…", QKeySequence("Ctrl+O"), this, [this] { open({}); });
  QMenu* recent = file->addMenu("Open &recent");
  recent->setObjectName("recent");
  connect(recent, &QMenu::aboutToShow, this, [this, recent] { fill_recent(recent); });
  file->addSeparator();
  file->addAction("&Save", QKeySequence("Ctrl+S"), this, [this] { save(false); });
  file->addAction("Save &as…", QKeySequence("Ctrl+Shift+S"), this, [this] { save(true); });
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
                     [this, i] { tabs_->setCurrentIndex(i); });
  }
  views->addSeparator();
  views->addAction("&Find a tensor", QKeySequence("Ctrl+F"), this, [this] {
    show_view("stamps");
    findChild<QLineEdit*>("tensor")->setFocus();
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
  run->addActions(transport_->actions());

  menuBar()->addMenu("&Help")->addAction("&Keys", Qt::Key_F1, this,
                                         [this] { QMessageBox::about(this, "Keys", key_help); });
}

void MainWindow::make_status_bar() {
  status_ = new QLabel;
  status_->setObjectName("caption");
  status_->setTextFormat(Qt::PlainText);
  status_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  status_->setContentsMargins(8, 3, 0, 3);
  progress_ = new QProgressBar;
  progress_->setTextVisible(false);
  progress_->setFixedWidth(180);
  cancel_ = push_button("Cancel", [this] { session_.cancel(); });
  cancel_->setStyleSheet("padding: 1px 10px");
  statusBar()->setSizeGripEnabled(false);
  statusBar()->setContentsMargins(0, 0, 10, 0);
  statusBar()->addWidget(status_, 1);
  statusBar()->addPermanentWidget(progress_);
  statusBar()->addPermanentWidget(cancel_);
}

void MainWindow::show_status() {
  setWindowTitle(session_.name() + "[*] – Restitch");
  setWindowModified(session_.modified());
  const RunPtr& run = session_.run();
  const QString& message = session_.problem().message;
  banner_->setText(run && !session_.current()
                       ? message + "\nThe last plan that worked is still shown."
                       : message);
  banner_->setVisible(!message.isEmpty());
  const Worker* worker = session_.working();
  progress_->setVisible(worker != nullptr);
  cancel_->setVisible(worker != nullptr);
  if (worker != nullptr) {
    progress_->setMaximum(worker->fraction() < 0 ? 0 : 100);
    progress_->setValue(qRound(worker->fraction() * 100));
    status_->setText(worker->activity()[0].toUpper() + worker->activity().mid(1) + "…");
  } else if (session_.current()) {
    QString text =
        QString("Verified plan by %1 (%2): %3 %4, peak extra memory %5")
            .arg(qs(run->report.strategy), qs(run->report.method), seconds_text(run->trace.seconds),
                 qs(run->trace.origin), bytes_text(run->report.peak_extra_bytes));
    for (const std::string& unmet : run->report.unmet_expectations) text.prepend(qs(unmet) + ".  ");
    status_->setText(text);
  } else {
    status_->clear();
  }
}

View& MainWindow::view() const { return *static_cast<View*>(views_->currentWidget()); }

void MainWindow::show_view(const QString& name) {
  tabs_->setCurrentIndex(static_cast<int>(view_names.indexOf(name)));
}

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
  const QString chosen = !path.isEmpty()
                             ? path
                             : QFileDialog::getOpenFileName(
                                   this, "Open", session_.path(),
                                   "Scenarios, plans and traces (*.yaml *.yml *.json);;All (*)");
  if (chosen.isEmpty() || !may_leave()) return;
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

void MainWindow::closeEvent(QCloseEvent* event) { event->setAccepted(may_leave()); }

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (!dropped_file(*event).isEmpty()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  // Later, so that a question about unsaved edits does not hold up the program dragged from.
  QTimer::singleShot(0, this, [this, path = dropped_file(*event)] { open(path); });
}

}  // namespace restitch::gui
