#include "gui/window/main_window.hpp"

#include <QCloseEvent>
#include <QLabel>
#include <QMimeData>
#include <QProgressBar>
#include <QPushButton>
#include <QScrollArea>
#include <QSplitter>
#include <QStackedWidget>
#include <QStatusBar>
#include <QTabBar>

#include "gui/model/words.hpp"
#include "gui/views/compare_view.hpp"
#include "gui/views/results_view.hpp"
#include "gui/views/sends_view.hpp"
#include "gui/views/stamps_view.hpp"
#include "gui/views/timeline_view.hpp"
#include "gui/window/form.hpp"
#include "gui/window/icons.hpp"
#include "gui/window/point_bar.hpp"
#include "gui/window/tensor_search.hpp"
#include "gui/window/text_editor.hpp"
#include "gui/window/transport.hpp"

namespace restitch::gui {
namespace {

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

/// The wheel scrolls the form past a selector, and must not change it.
class WheelGuard : public QObject {
 public:
  using QObject::QObject;

 private:
  bool eventFilter(QObject* /*selector*/, QEvent* event) override {
    if (event->type() != QEvent::Wheel) return false;
    event->ignore();
    return true;
  }
};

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
  auto* guard = new WheelGuard(this);
  for (QWidget* widget : findChildren<QWidget*>()) {
    if (!widget->inherits("QComboBox") && !widget->inherits("QSpinBox") && widget != tabs_)
      continue;
    widget->installEventFilter(guard);
    if (widget != tabs_) widget->setFocusPolicy(Qt::StrongFocus);
  }
  resize(1280, 800);
  session_.guard_text([this] { return may_leave(); });
  session_.watch(this, [this](Change change) {
    if (change != Change::cursor) show_status();
    if (change == Change::results && !session_.results_file().isEmpty()) show_view("results");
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
  column->addWidget(new PointBar(session_));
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
  splitter->setSizes({600, 170});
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
  search_ = new TensorSearch(session_, [this] { view().setFocus(); });
  top->addWidget(search_, 10);
  for (View* view : std::initializer_list<View*>{
           new StampsView(session_), new SendsView(session_), new TimelineView(session_),
           new CompareView(session_), new ResultsView(session_)}) {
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
    const QString& name = view_names[index];
    transport_->setVisible(name != "results");
    search_->setVisible(name != "compare" && name != "results");
    session_.want_comparison(name == "compare");
    session_.want_results(name == "results");
  });
  return side;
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
  setWindowTitle(session_.name().isEmpty() ? "Restitch[*]" : session_.name() + "[*] – Restitch");
  setWindowModified(session_.modified());
  const RunPtr& run = session_.run();
  const QString& message = session_.problem().message;
  banner_->setText(run && !session_.current()
                       ? message + "\nEvery view still shows the last plan that worked."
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
  view().setFocus();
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
