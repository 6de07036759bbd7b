#include <gmock/gmock.h>

#include <QApplication>
#include <QComboBox>
#include <QFile>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QMenu>
#include <QMessageBox>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSettings>
#include <QSpinBox>
#include <QSvgRenderer>
#include <QTest>
#include <QTextBlock>

#include "gui/views/axis_view.hpp"
#include "gui/window/main_window.hpp"
#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

// Qt Test's mouse and keyboard drive the real window, which runs the real `restitch`.
namespace restitch::gui {
namespace {

using testing::HasSubstr;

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

TEST_F(Window, StartsOnAWorkingExample) {
  start_settled();
  EXPECT_EQ(banner(), "");
  ASSERT_TRUE(session().current());
  EXPECT_EQ(session().run()->report.needed_bytes, 8192 * 8192 * 2);
  EXPECT_EQ(find<QLineEdit>("redistribute.target.mesh").text(), "2, 2");
  EXPECT_TRUE(window->close());  // nothing to ask
}

TEST_F(Window, TheGalleryOpensAnExample) {
  start_settled();
  push("Examples…");
  auto& list = find<QListWidget>("examples");
  QListWidgetItem* item = list.findItems("uneven", Qt::MatchExactly).at(0);
  list.scrollToItem(item);
  QTest::mouseClick(list.viewport(), Qt::LeftButton, {}, list.visualItemRect(item).center());
  settle();
  EXPECT_EQ(session().run()->report.scenario, "uneven");
}

TEST_F(Window, FormAndTextStayInStepAndReplan) {
  start_settled();
  std::string wanted = text();
  wanted.replace(wanted.find("[8192, 8192]"), 12, "[64, 32]");
  type("redistribute.tensors.*.shape", "64 x 32");
  EXPECT_EQ(text(), wanted);
  settle();
  EXPECT_EQ(session().run()->report.needed_bytes, 64 * 32 * 2);

  auto& editor = find<QPlainTextEdit>("text");
  editor.moveCursor(QTextCursor::End);
  QTest::keyClicks(&editor, "options: {strategy: direct}");
  settle();
  EXPECT_EQ(find<QLineEdit>("options.strategy").text(), "direct");
  EXPECT_EQ(session().run()->plan.strategy, "direct");

  push("add tensor");
  settle();
  EXPECT_EQ(session().run()->report.needed_bytes, 2 * 64 * 32 * 2);
}

TEST_F(Window, AnErrorIsMarkedWhereItIsAndTheLastPlanStays) {
  start_settled();
  type("redistribute.target.placements", "Shard(0), Shard(7)");
  settle();
  EXPECT_THAT(banner(), HasSubstr("redistribute.target.placements"));
  EXPECT_TRUE(find<QLineEdit>("redistribute.target.placements").property("wrong").toBool());
  EXPECT_FALSE(find<QLineEdit>("redistribute.source.placements").property("wrong").toBool());
  const auto marks = find<QPlainTextEdit>("text").extraSelections();
  ASSERT_EQ(marks.size(), 1);
  EXPECT_THAT(marks[0].cursor.block().text().toStdString(), HasSubstr("Shard(7)"));
  EXPECT_NE(session().run(), nullptr);

  type("redistribute.target.placements", "Shard(0), R");
  settle();
  EXPECT_EQ(banner(), "");
  EXPECT_EQ(session().run()->report.needed_bytes, 2 * 8192 * 8192 * 2);
}

TEST_F(Window, StepsThroughTheStagesAndTheRouteTableFills) {
  start_settled();
  click("Align");
  EXPECT_TRUE(window->view().spot("route 7").isNull());
  for (int i = 0; i < 4; ++i) press(Qt::Key_Right);
  EXPECT_EQ(session().stage(), 5);
  EXPECT_FALSE(window->view().spot("route 7").isNull());  // of rank 7, whose cell is selected
  EXPECT_TRUE(window->view().spot("route 0").isNull());
  push("Step forward");
  window->repaint();
  EXPECT_FALSE(window->view().spot("route 0").isNull());
  press(Qt::Key_Space);
  EXPECT_TRUE(QTest::qWaitFor([&] { return session().stage() > 0.05 && session().stage() < 6; }));
}

TEST_F(Window, OneSelectionServesEveryView) {
  start_settled();
  EXPECT_THAT(window->view().tip_at(window->view().spot("grid 7").center()).toStdString(),
              HasSubstr("Stamp 76, by rank 3"));
  click("grid 5");  // rows 4096 to 6144, right half: from rank 2 to rank 7
  EXPECT_EQ(session().selection().element, (Coordinates{4096, 4096}));
  EXPECT_EQ(session().selection().rank, 7);
  const int delivery = session().selection().operation;
  ASSERT_NE(delivery, no_operation);
  EXPECT_EQ(session().run()->operation(delivery).to.back().rank, 7);
  show(3);
  EXPECT_EQ(session().selection().operation, delivery);
  click("cause");
  EXPECT_EQ(session().selection().operation, session().run()->trace.spans[delivery].cause);
  show(2);
  click("rank 5");
  EXPECT_EQ(session().selection().rank, 5);
}

TEST_F(Window, ChoosesTensorAxesAndSlice) {
  start_settled();
  open_text(R"(redistribute:
  source: {mesh: [2, 2], placements: [Shard(0), Shard(1)]}
  target: {mesh: [3], placements: [Shard(2)]}
  tensors: [{name: first, shape: [4, 4, 6], dtype: int8}, {name: up_proj, shape: [8, 8, 12], dtype: int8}])");
  press(Qt::Key_F, Qt::ControlModifier);
  type("tensor", "UP_");
  QTest::keyClick(&find<QLineEdit>("tensor"), Qt::Key_Return);
  settle();
  EXPECT_EQ(session().stamps()->tensor().name, "up_proj");
  // Of the 2 x 2 x 3 grid, dims 0 and 2 are drawn, at the last index of dim 1.
  EXPECT_TRUE(window->view().spot("grid 0").isNull());
  QTest::keyClick(&find<QSpinBox>("slice"), Qt::Key_Down);
  window->repaint();
  EXPECT_FALSE(window->view().spot("grid 0").isNull());
  EXPECT_TRUE(window->view().spot("grid 9").isNull());
  QTest::keyClick(&find<QComboBox>("rows"), Qt::Key_Down);
  window->repaint();
  EXPECT_FALSE(window->view().spot("grid 9").isNull());
}

TEST_F(Window, TheTimelineZoomsPansFitsAndFolds) {
  start_settled();
  show(3);
  auto& view = static_cast<AxisView&>(window->view());
  const TimeAxis& axis = view.axis();
  const QPoint at(qRound(axis.left + axis.width / 4), 300);
  const double under_pointer = axis.time(at.x());
  QWheelEvent wheel(at, view.mapToGlobal(at), {}, {0, 600}, {}, {}, Qt::NoScrollPhase, false);
  QApplication::sendEvent(&view, &wheel);
  EXPECT_LT(axis.end - axis.begin, axis.total / 3);
  EXPECT_NEAR(axis.time(at.x()), under_pointer, axis.total * 1e-9);
  QTest::mousePress(&view, Qt::LeftButton, {}, at);
  QTest::mouseMove(&view, at + QPoint(80, 0));
  QTest::mouseRelease(&view, Qt::LeftButton, {}, at + QPoint(80, 0));
  EXPECT_NEAR(axis.time(at.x() + 80), under_pointer, axis.total * 1e-9);
  const double begin = axis.begin;
  press(Qt::Key_D);
  EXPECT_GT(axis.begin, begin);
  press(Qt::Key_F);
  EXPECT_EQ(axis.end - axis.begin, session().run()->trace.seconds);

  click("ruler");
  EXPECT_NEAR(session().playhead(), axis.total / 2, axis.total / 200);
  click("critical path");
  EXPECT_TRUE(session().run()->on_critical_path.at(session().selection().operation));
  EXPECT_THAT(view.tip_at(view.spot("critical path").center()).toStdString(),
              HasSubstr("Waited for"));
  click("node 0");
  EXPECT_TRUE(view.spot("rank 2").isNull());
  press(Qt::Key_E);
  EXPECT_FALSE(view.spot("rank 2").isNull());
}

TEST_F(Window, ALargeClusterGetsAHeatMapDownToRanks) {
  start_settled();
  open_text(R"(redistribute:
  source: {mesh: [64], placements: [Shard(0)]}
  target: {mesh: [64], placements: [Shard(0)]}
  tensors: [{name: w, shape: [64, 1000], dtype: int8}]
options: {strategy: direct})");
  show(2);
  View& view = window->view();
  const QPointF corner = view.spot("matrix").bottomRight() - QPointF(4, 4);
  EXPECT_EQ(view.tip_at(corner).toStdString(), "node 7 → node 15: 8 kB");
  QTest::mouseClick(&view, Qt::LeftButton, {}, corner.toPoint());
  window->repaint();
  EXPECT_EQ(view.tip_at(view.spot("ranks").topLeft() + QPointF(4, 4)).toStdString(),
            "rank 56 → rank 120: 1 kB");
  click("rank 100");
  show(3);
  EXPECT_FALSE(window->view().spot("nodes 12–15").isNull());
  EXPECT_FALSE(window->view().spot("rank 100").isNull());
}

TEST_F(Window, AnotherKindOfWorkloadStartsWorkingAndCanBeUndone) {
  start_settled();
  const std::string before = text();
  QTest::keyClick(&find<QComboBox>("kind"), Qt::Key_Down);
  type("collective.size", "1 MiB");
  settle();
  ASSERT_EQ(banner(), "");
  EXPECT_EQ(session().run()->job().workload().collective->bytes, 1 << 20);
  EXPECT_THAT(text(), HasSubstr("gpus_per_node: 4"));
  for (int i = 0; i < 10; ++i) press(Qt::Key_Z, Qt::ControlModifier);
  EXPECT_EQ(text(), before);
  EXPECT_FALSE(session().modified());
}

TEST_F(Window, StepsThroughTheSweepPoints) {
  start_settled();
  open_text(text() + "sweep: {redistribute.tensors.0.dtype: [int8, float32]}\n");
  EXPECT_EQ(session().run()->report.needed_bytes, 8192 * 8192);
  QTest::keyClick(&find<QSpinBox>("point"), Qt::Key_Up);
  settle();
  EXPECT_EQ(session().run()->report.needed_bytes, 8192 * 8192 * 4);
}

TEST_F(Window, ComparesStrategiesOnOneAxis) {
  start_settled();
  show(4);
  settle();
  click("gather-broadcast");
  settle();
  const RunPtr second = session().comparing().second;
  ASSERT_NE(second, nullptr);
  EXPECT_EQ(second->plan.strategy, "gather-broadcast");
  EXPECT_GT(second->trace.seconds, session().run()->trace.seconds);
  EXPECT_EQ(static_cast<AxisView&>(window->view()).axis().end, second->trace.seconds);
}

TEST_F(Window, ValidatesAndLaysMeasuredBesideSimulated) {
  start_settled();
  type("redistribute.tensors.*.shape", "64, 64");
  show(4);
  settle();
  push("Validate on CPU");
  settle();
  ASSERT_EQ(banner(), "");
  const Comparing& pair = session().comparing();
  EXPECT_TRUE(pair.first->simulated());
  EXPECT_FALSE(pair.second->simulated());
  EXPECT_EQ(pair.first->plan.schedule, pair.second->plan.schedule);
  EXPECT_EQ(pair.verdict.toStdString(), "8.19 kB checked, 0 wrong");
}

TEST_F(Window, OpensPlansAndTracesOfTheCommandLine) {
  const std::string scenario = test::source_path("scenarios/uneven.yaml");
  ASSERT_EQ(test::restitch({"plan", scenario, "--strategy", "direct", "-o", folder.path("p.json")})
                .status,
            0);
  ASSERT_EQ(
      test::restitch({"run", scenario, "--strategy", "etha", "--trace", folder.path("t.json")})
          .status,
      0);
  start_settled();
  for (const auto& [file, strategy] : {std::pair{"p.json", "direct"}, {"t.json", "etha"}}) {
    window->open(folder.path(file).c_str());
    settle();
    EXPECT_EQ(session().run()->plan.strategy, strategy);
    EXPECT_EQ(session().path(), "");  // so that Save cannot overwrite the plan
  }
  show(4);
  name_file(folder.path("p.json"));
  push("Open as B…");
  settle();
  EXPECT_EQ(session().comparing().second->plan.strategy, "direct");
}

TEST_F(Window, OpensADroppedFileAndRemembersIt) {
  start_settled();
  const QString path = test::source_path("scenarios/uneven.yaml").c_str();
  QMimeData data;
  data.setUrls({QUrl::fromLocalFile(path)});
  QDragEnterEvent enter({600, 400}, Qt::CopyAction, &data, {}, {});
  QDropEvent drop({600, 400}, Qt::CopyAction, &data, {}, {});
  QApplication::sendEvent(window.get(), &enter);
  QApplication::sendEvent(window.get(), &drop);
  settle();
  EXPECT_EQ(session().path(), path);
  auto& recent = find<QMenu>("recent");
  recent.popup({});
  EXPECT_EQ(recent.actions().at(0)->text(), path);
}

TEST_F(Window, ClosingAsksAndSavingKeepsTheText) {
  start_settled();
  open_text(text() + "expect: {time_s: {max: 1}}  # no field shows this\n");
  type("cluster.preset", "a100");
  answer(QMessageBox::Cancel);
  EXPECT_FALSE(window->close());
  answer(QMessageBox::Save);
  EXPECT_TRUE(window->close());
  EXPECT_EQ(read_text(folder.path("case.yaml")), text());
  EXPECT_THAT(text(),
              testing::AllOf(HasSubstr("preset: a100"), HasSubstr("# no field shows this")));
}

TEST_F(Window, ABadFileOrAFailedSaveKeepsTheText) {
  start_settled();
  const std::string before = text();
  ASSERT_EQ(test::restitch(
                {"plan", test::source_path("scenarios/uneven.yaml"), "-o", folder.path("p.json")})
                .status,
            0);
  const std::string plan = read_text(folder.path("p.json"));
  for (const std::string& path :
       {folder.path("absent.yaml"), folder.write("binary", std::string("\xff\0\1", 3)),
        folder.write("cut.json", plan.substr(0, plan.size() / 2))}) {
    window->open(path.c_str());
    settle();
    EXPECT_THAT(banner(), HasSubstr(std::filesystem::path(path).filename().string()));
    EXPECT_EQ(text(), before);
  }
  type("cluster.preset", "a100");
  EXPECT_FALSE(session().save(folder.path("p.json/under-a-file.yaml").c_str()));
  EXPECT_TRUE(session().modified());
}

TEST_F(Window, ACrashedOrMissingWorkerGivesAMessage) {
  start(script("kill -KILL $$"));
  settle();
  EXPECT_THAT(banner(), HasSubstr("crashed while planning"));
  EXPECT_THAT(text(), HasSubstr("redistribute:"));
  start(folder.path("absent"));
  settle();
  EXPECT_THAT(banner(), HasSubstr("Cannot start"));
}

TEST_F(Window, SlowWorkShowsProgressAndIsCancelledWithItsChildren) {
  start(script("sleep 600 & echo $! > " + folder.path("pid") +
               "; echo progress 0.25 routing >&2; wait"));
  ASSERT_TRUE(QTest::qWaitFor(
      [&] { return session().stamps() && session().working()->activity() == "routing"; }, 60'000));
  EXPECT_EQ(session().working()->fraction(), 0.25);
  window->repaint();
  click("Gather");  // the window still answers
  EXPECT_EQ(session().stage(), 3);
  push("Cancel");
  EXPECT_FALSE(session().busy());
  const int child = std::stoi(read_text(folder.path("pid")));
  EXPECT_TRUE(QTest::qWaitFor([&] {
    QFile state(QString("/proc/%1/stat").arg(child));
    return !state.open(QIODevice::ReadOnly) || state.readAll().contains(") Z ");
  }));
}

TEST_F(Window, ExportsEveryViewInBothThemes) {
  start_settled();
  for (int tab = 1; tab <= 4; ++tab) {
    show(tab);
    settle();
    press(Qt::Key_D, Qt::ControlModifier);
    const std::string stem = folder.path(std::to_string(tab));
    for (const char* suffix : {".png", ".svg"}) {
      name_file(stem + suffix);
      push("Export…");
    }
    const QImage png((stem + ".png").c_str());
    ASSERT_EQ(png.size(), window->view().size() * 2);
    EXPECT_EQ(png.pixelColor(0, 0).lightness() < 128, tab % 2 == 1);
    const std::string svg = read_text(stem + ".svg");
    EXPECT_TRUE(QSvgRenderer(QByteArray::fromStdString(svg)).isValid());
    EXPECT_THAT(
        svg, testing::AllOf(HasSubstr(">rank 3<"), HasSubstr(rank_color(3).name().toStdString())));
  }
}

TEST_F(Window, DrawsEveryViewOfOddScenarios) {
  start_settled();
  for (const char* sides :
       {"source: {mesh: [2], placements: [Partial(max)]}, target: {mesh: [1], placements: [R]}",
        "source: {mesh: [1], placements: [R]}, target: {mesh: [1], ranks: 0, placements: [R]}"}) {
    for (const char* shape : {"[]", "[0, 4]", "[7]"}) {
      open_text(std::string("cluster: {preset: ideal}\nredistribute: {") + sides +
                ", tensors: [{name: w, dtype: float32, shape: " + shape + "}]}");
      for (int tab = 4; tab >= 1; --tab) {
        show(tab);
        settle();
        EXPECT_EQ(banner(), "") << sides << shape;
      }
    }
  }
}

TEST(GuiCommand, ExportsWithoutADisplayAndRefusesBadInput) {
  const test::TempFolder folder;
  const auto gui = [](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"env", "-u", "DISPLAY", "-u", "WAYLAND_DISPLAY", "-u",
                                         "QT_QPA_PLATFORM", test::program("restitch-gui")});
    return test::execute(arguments);
  };
  const std::string out = folder.path("out.svg");
  EXPECT_EQ(gui({"--view", "sends", "--export", out}).status, 0);
  const std::string picture = read_text(out);
  EXPECT_THAT(picture, HasSubstr("Bottleneck"));

  const test::Outcome bad = gui({folder.write("bad.yaml", "clustr: {}"), "--export", out});
  EXPECT_EQ(bad.status, 2);
  EXPECT_THAT(bad.err, HasSubstr("bad.yaml:1: clustr"));
  EXPECT_EQ(read_text(out), picture);
  EXPECT_EQ(gui({"--view", "stamp", "--export", out}).status, 2);
  EXPECT_EQ(gui({"--export", folder.path("out.gif")}).status, 2);
  EXPECT_EQ(gui({}).status, 3);
}

}  // namespace
}  // namespace restitch::gui
