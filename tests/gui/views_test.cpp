#include <fmt/core.h>

#include <QComboBox>
#include <QSpinBox>
#include <QSvgRenderer>

#include "gui/views/axis_view.hpp"

#include "tests/gui/window.hpp"

namespace restitch::gui {
namespace {

using testing::HasSubstr;

TEST_F(Window, StepsThroughTheStagesAndTheRouteTableFills) {
  start_settled();
  click("Send");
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
  settle();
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

  press(Qt::Key_Escape);
  EXPECT_EQ(session().selection().rank, -1);
  const Flow flow = session().run()->flows(session().playhead()).back();
  click(QString("flow %1 %2").arg(flow.from).arg(flow.to));
  EXPECT_EQ(session().selection().operation, flow.operation);
  // Every NIC is full, and the report names one of them.
  ASSERT_TRUE(session().run()->bottleneck.has_value());
  EXPECT_EQ(session().run()->job().topology.links()[*session().run()->bottleneck].kind,
            Link::Kind::nic);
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
  turn_wheel(view, at, 5);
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
  press(Qt::Key_C);
  click("node 0");
  EXPECT_FALSE(view.spot("rank 2").isNull());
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
  choose("Validate on CPU");
  settle();
  ASSERT_EQ(banner(), "");
  const Comparing& pair = session().comparing();
  EXPECT_TRUE(pair.first->simulated());
  EXPECT_FALSE(pair.second->simulated());
  EXPECT_EQ(pair.first->plan.schedule, pair.second->plan.schedule);
  EXPECT_EQ(tip("name of A"), "simulated");
  EXPECT_EQ(tip("name of B"), "measured");
  EXPECT_EQ(pair.verdict.toStdString(), "8.19 kB checked, 0 wrong");
  auto& stretch = find<QAbstractButton>("stretch");
  stretch.setChecked(true);
  window->repaint();
  // A's critical path now ends where the axis does, whichever run is longer.
  const QRectF path = window->view().spot("critical path");
  EXPECT_THAT(window->view().tip_at({path.right() - 1, path.center().y()}).toStdString(),
              HasSubstr("on the critical path"));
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

TEST_F(Window, DrawsEveryViewOfLayoutFilesWithGapsAndOverlaps) {
  const auto side = [&](const char* name, std::initializer_list<Range> rows) {
    std::string ranks;
    for (int rank = 0; const Range range : rows) {
      ranks += fmt::format(
          R"({}{{"rank": {}, "buffers": [{{"name": "w", "shape": [2, {}], "dtype": "float32",
          "pieces": [{{"tensor": "w", "box": [[{}, {}], [0, 2]], "offset": [0, 0], "axes": [1, 0]}}]}}]}})",
          rank > 0 ? "," : "", rank, range.size(), range.begin, range.end);
      ++rank;
    }
    return folder.write(name, R"({"format": "restitch-layout", "version": 1, "tensors":
        {"w": {"shape": [9, 2], "dtype": "float32"}}, "ranks": [)" +
                                  ranks + "]}");
  };
  start_settled();
  open_text(fmt::format("weight_sync: {{source: {{layout: {}}}, target: {{layout: {}}}}}",
                        side("a.json", {{0, 4}, {2, 8}}), side("b.json", {{0, 3}, {5, 8}})));
  for (int tab = 4; tab >= 1; --tab) {
    show(tab);
    settle();
    EXPECT_EQ(banner(), "") << tab;
  }
  const std::string picture = folder.path("stamps.svg");
  name_file(picture);
  push("Export…");
  EXPECT_THAT(read_text(picture), HasSubstr(">rank 3<"));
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

  const std::string other = folder.path("other.svg");
  const std::string sweep = folder.write("sweep.yaml", one_send + "sweep: {cluster.nodes: [1, 2]}");
  EXPECT_EQ(gui({sweep, "--view", "results", "--export", other}).status, 0);
  EXPECT_THAT(read_text(other), testing::AllOf(HasSubstr("1 failed"), HasSubstr(">20 ms<")));
  EXPECT_EQ(
      gui({"--baseline", folder.write("b.yaml", one_send), "--view", "compare", "--export", other})
          .status,
      0);
  EXPECT_THAT(read_text(other), HasSubstr("20 ms, simulated"));

  const test::Outcome bad = gui({folder.write("bad.yaml", "clustr: {}"), "--export", out});
  EXPECT_EQ(bad.status, 2);
  EXPECT_THAT(bad.err, HasSubstr("bad.yaml:1: clustr"));
  EXPECT_EQ(read_text(out), picture);
  EXPECT_EQ(gui({"--view", "stamp", "--export", out}).status, 2);
  EXPECT_EQ(gui({"--export", folder.path("out.gif")}).status, 2);
  EXPECT_EQ(gui({}).status, 3);
}

TEST(GuiCommand, AnExportKeepsItsInputsAndSpellsOutControlCharacters) {
  const test::TempFolder folder;
  const std::string site = folder.write("site.svg", "cluster: {preset: ideal}");
  const std::string file = folder.write("s\x1b.yaml", R"(
name: &odd "a\e\x7f\x9b\0\uffffz"
cluster: {from: site.svg}
redistribute:
  source: {mesh: [2], placements: [Shard(0)]}
  target: {mesh: [2], placements: [Shard(1)]}
  tensors: [{name: *odd, shape: [4, 4], dtype: bf16}])");
  const std::string gui = test::program("restitch-gui");
  const test::Outcome refused = test::execute({gui, file, "--export", site});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("s\\u001b.yaml"));
  EXPECT_EQ(read_text(site), "cluster: {preset: ideal}");

  const std::string out = folder.path("out.svg");
  for (const char* view : {"sends", "timeline", "compare", "stamps"}) {
    ASSERT_EQ(test::execute({gui, file, "--view", view, "--export", out}).status, 0);
    const std::string svg = read_text(out);
    EXPECT_TRUE(QSvgRenderer(QByteArray::fromStdString(svg)).isValid());
    for (const char* raw : {"\x1b", "\x7f", "\u009b"})
      EXPECT_THAT(svg, testing::Not(HasSubstr(raw)));
  }
  EXPECT_THAT(read_text(out), HasSubstr(R"(a\u001b\u007f\u009b\u0000\uffffz)"));
}

}  // namespace
}  // namespace restitch::gui
