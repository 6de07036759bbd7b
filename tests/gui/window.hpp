#pragma once

#include <gmock/gmock.h>

#include <QApplication>
#include <QLabel>
#include <QLineEdit>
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
