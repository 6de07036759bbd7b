#pragma once

#include <gmock/gmock.h>

#include <QApplication>
#include <QClipboard>
#include <QLabel>
#include <QLineEdit>
#include <QMenuBar>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSettings>
#include <QTest>

#include "gui/window/main_window.hpp"
#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

// Qt Test's mouse and keyboard drive the real window, which runs the real `restitch`.
namespace restitch::gui {

/// 1 GB from rank 0 to rank 8, which takes 20 ms at 50 GB/s.
inline const std::string one_send = R"(cluster: {preset: ideal}
redistribute:
  source: {mesh: [1], placements: [R]}
  target: {mesh: [1], ranks: 8, placements: [R]}
  tensors: [{name: w, shape: [1000000000], dtype: int8}]
options: {strategy: direct}
)";

class Window : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    static int count = 1;
    static std::string name = "gui_tests";
    static char* arguments = name.data();
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qInstallMessageHandler([](QtMsgType, const QMessageLogContext&, const QString& message) {
      if (!message.startsWith("This plugin does not support")) std::puts(qPrintable(message));
    });
    application = std::make_unique<QApplication>(count, &arguments);
    QApplication::setOrganizationName("restitch-tests");
  }
  static void TearDownTestSuite() { application.reset(); }

  void SetUp() override {
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, folder.path().c_str());
    set_dark(false);
  }

  void start(const std::string& program = test::program("restitch")) {
    window = std::make_unique<MainWindow>(program.c_str());
    window->resize(1280, 720);
    window->show();
    ASSERT_TRUE(QTest::qWaitForWindowActive(window.get()));
    window->open_example();
  }
  void start_settled() {
    start();
    settle();
  }
  void settle() {
    QTest::qWait(0);
    ASSERT_TRUE(QTest::qWaitFor([&] { return !session().busy(); }, 300'000));
    window->repaint();
  }
  void open_text(const std::string& text) {
    window->open(folder.write("case.yaml", text).c_str());
    settle();
  }

  Session& session() { return window->session(); }
  template <class Widget>
  Widget& find(const QString& name) {
    auto* widget = window->findChild<Widget*>(name);
    if (widget == nullptr) throw std::runtime_error("no widget " + name.toStdString());
    return *widget;
  }
  void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
    window->activateWindow();  // after a dialog no window manager does
    ASSERT_TRUE(QTest::qWaitForWindowActive(window.get()));
    QTest::keyClick(&window->view(), key, modifiers);
    window->repaint();
  }
  void show(int tab) { press(static_cast<Qt::Key>(Qt::Key_0 + tab), Qt::ControlModifier); }
  void click(const QString& spot) {
    const QRectF area = window->view().spot(spot);
    ASSERT_FALSE(area.isNull()) << spot.toStdString();
    QTest::mouseClick(&window->view(), Qt::LeftButton, {}, area.center().toPoint());
    window->repaint();
  }
  void push(const QString& button) {
    QTest::mouseClick(&find<QAbstractButton>(button), Qt::LeftButton);
  }
  /// Chooses the item of the menu bar, at any depth, whose text this is.
  void choose(const QString& item) {
    for (QMenu* menu : window->menuBar()->findChildren<QMenu*>()) {
      for (QAction* action : menu->actions()) {
        if (action->text().remove('&') != item) continue;
        menu->popup({});
        QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(action).center());
        return;
      }
    }
    FAIL() << "no menu item " << item.toStdString();
  }
  static void turn_wheel(QWidget& widget, QPoint at, int notches) {
    QWheelEvent wheel(at, widget.mapToGlobal(at), {}, {0, 120 * notches}, {}, {}, Qt::NoScrollPhase,
                      false);
    QApplication::sendEvent(&widget, &wheel);
  }
  bool has(const QString& spot) { return !window->view().spot(spot).isNull(); }
  std::string tip(const QString& spot) {
    return has(spot) ? window->view().tip_at(window->view().spot(spot).center()).toStdString()
                     : "no spot " + spot.toStdString();
  }
  /// The view's picture as SVG, which has its words.
  std::string drawn() {
    window->view().export_to(folder.path("drawn.svg").c_str(), window->view().size());
    window->repaint();
    return read_text(folder.path("drawn.svg"));
  }
  /// The details of the selection.
  std::string copied() {
    QApplication::clipboard()->clear();
    press(Qt::Key_C, Qt::ControlModifier);
    return QApplication::clipboard()->text().toStdString();
  }
  std::string field(const QString& name) { return find<QLineEdit>(name).text().toStdString(); }
  void type(const QString& field, const QString& text) {
    auto& edit = find<QLineEdit>(field);
    edit.selectAll();
    QTest::keyClick(&edit, Qt::Key_Backspace);
    QTest::keyClicks(&edit, text);
  }
  /// Acts on the next modal dialog, once it is up.
  static void in_dialog(const std::function<void(QWidget&)>& act) {
    QTimer::singleShot(20, [act] {
      QWidget* dialog = QApplication::activeModalWidget();
      dialog != nullptr ? act(*dialog) : in_dialog(act);
    });
  }
  static void answer(QMessageBox::StandardButton button) {
    in_dialog([button](QWidget& box) { static_cast<QMessageBox&>(box).button(button)->click(); });
  }
  static void name_file(const std::string& path) {
    in_dialog([path](QWidget& dialog) {
      auto* name = dialog.findChild<QLineEdit*>("fileNameEdit");
      name->setText(path.c_str());
      QTest::keyClick(name, Qt::Key_Return);
    });
  }
  std::string text() { return find<QPlainTextEdit>("text").toPlainText().toStdString(); }
  std::string banner() {
    const auto& label = find<QLabel>("banner");
    return label.isVisible() ? label.text().toStdString() : "";
  }
  std::string script(const std::string& body) {
    std::string path = folder.write("worker", "#!/bin/sh\n" + body + '\n');
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return path;
  }

  static inline std::unique_ptr<QApplication> application;
  test::TempFolder folder;
  std::unique_ptr<MainWindow> window;
};

}  // namespace restitch::gui
