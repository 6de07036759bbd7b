#include <QComboBox>
#include <QDialog>
#include <QSpinBox>
#include <QTabBar>
#include <QToolButton>

#include "tests/gui/window.hpp"

namespace restitch::gui {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Window, ANewScenarioHasNothingOfTheWalkthrough) {
  const auto expect_clean = [&] {
    settle();
    EXPECT_EQ(session().scenario()->cluster.gpus_per_node, 8);
    EXPECT_THAT(text(), Not(HasSubstr("#")));
  };
  start_settled();
  press(Qt::Key_N, Qt::ControlModifier);
  expect_clean();
  EXPECT_THAT(text(), HasSubstr("weight_sync:"));
  choose("Collective");
  expect_clean();
  EXPECT_THAT(text(), HasSubstr("collective:"));
  window->open_example();
  settle();
  QTest::keyClick(&find<QComboBox>("kind"), Qt::Key_Down);
  expect_clean();
}

TEST_F(Window, SavesAPlanAndATraceThatTheCommandLineTakes) {
  start_settled();
  open_text(one_send);
  name_file(folder.path("plan"));
  press(Qt::Key_P, Qt::ControlModifier);
  settle();
  EXPECT_EQ(test::restitch({"verify", folder.path("plan.json")}).status, 0);
  name_file(folder.path("trace.json"));
  choose("Save trace…");
  settle();
  EXPECT_THAT(read_text(folder.path("trace.json")), HasSubstr("traceEvents"));
  EXPECT_THAT(test::restitch({"run", folder.path("trace.json")}).out, HasSubstr("20 ms"));

  type("cluster.preset", "nonsense");
  settle();
  name_file(folder.path("stale.json"));
  choose("Save plan…");
  settle();
  EXPECT_FALSE(std::filesystem::exists(folder.path("stale.json")));
  EXPECT_THAT(banner(), HasSubstr("no plan of this text"));
}

TEST_F(Window, TheWalkthroughBeginsAtTheStartAndSaysWhatStampsAreFor) {
  start_settled();
  EXPECT_EQ(session().stage(), 1);
  EXPECT_THAT(drawn(), HasSubstr("stamps find out who must send what"));
  click("Send");
  EXPECT_THAT(drawn(), HasSubstr("Only stamps are sent here, not weights"));
  click("All-gather");
  EXPECT_THAT(drawn(), HasSubstr("no weight has moved"));
}

TEST_F(Window, AfterAnErrorEveryViewShowsTheSameRun) {
  start_settled();
  // This scenario reads well, and only its planning fails.
  type("redistribute.tensors.*.shape", "64, 64");
  type("options.strategy", "gather-broadcast");
  type("options.extra_memory", "1");
  settle();
  ASSERT_NE(banner(), "");
  EXPECT_EQ(session().run()->report.needed_bytes, 8192 * 8192 * 2);
  EXPECT_THAT(drawn(), HasSubstr("8192 × 8192"));
  for (int tab = 1; tab <= 4; ++tab) {
    show(tab);
    EXPECT_TRUE(has("out of date")) << tab;
  }
}

TEST_F(Window, TheWheelChangesNoSelector) {
  start_settled();
  open_text(one_send + "sweep: {cluster.nodes: [2, 3]}");
  const std::string before = text();
  for (const int notches : {-1, 1}) {
    for (const char* name : {"kind", "point", "picture"})
      turn_wheel(find<QWidget>(name), {5, 5}, notches);
    turn_wheel(*window->findChild<QTabBar*>(), {5, 5}, notches);
    EXPECT_EQ(text(), before);
    EXPECT_EQ(session().point().index, 0);
    EXPECT_EQ(find<QComboBox>("picture").currentIndex(), 0);
    EXPECT_EQ(window->findChild<QTabBar*>()->currentIndex(), 0);
  }
}

TEST_F(Window, AnErrorMovesNoField) {
  start_settled();
  const auto places = [&] {
    std::vector<QRect> all;
    for (const QLineEdit* edit : find<QWidget>("scenario").findChildren<QLineEdit*>()) {
      if (edit->isVisible()) all.emplace_back(edit->mapTo(window.get(), QPoint()), edit->size());
    }
    return all;
  };
  const std::vector<QRect> before = places();
  ASSERT_GT(before.size(), 10);
  type("redistribute.source.mesh", "four");
  settle();
  ASSERT_THAT(banner(), HasSubstr("redistribute.source.mesh"));
  EXPECT_TRUE(places() == before);
}

TEST_F(Window, TheButtonsOfAFileDialogShowTheirIcons) {
  start_settled();
  int buttons = 0;
  in_dialog([&](QWidget& dialog) {
    for (QToolButton* button : dialog.findChildren<QToolButton*>()) {
      if (!button->isVisible() || !button->isEnabled()) continue;
      ++buttons;
      const QImage face = button->grab().toImage();
      const QColor ground = face.pixelColor(2, face.height() / 2);
      int inked = 0;
      for (int y = 3; y < face.height() - 3; ++y) {
        for (int x = 3; x < face.width() - 3; ++x)
          inked += std::abs(face.pixelColor(x, y).lightness() - ground.lightness()) > 50 ? 1 : 0;
      }
      EXPECT_GT(inked, 40) << button->objectName().toStdString();
    }
    static_cast<QDialog&>(dialog).reject();
  });
  push("Open…");
  EXPECT_GE(buttons, 4);
}

TEST_F(Window, TheKeyboardSelectsACellAGpuAnOperationAndB) {
  start_settled();
  press(Qt::Key_N);  // from the last cell round to the first
  press(Qt::Key_Down);
  settle();
  EXPECT_EQ(session().selection().element, (Coordinates{2048, 0}));
  EXPECT_EQ(session().selection().rank, 4);
  press(Qt::Key_Escape);

  show(2);
  press(Qt::Key_G, Qt::ShiftModifier);
  EXPECT_EQ(session().selection().rank, 7);
  for (int i = 0; i < 3; ++i) press(Qt::Key_G);
  EXPECT_EQ(session().selection().rank, 2);
  show(3);
  press(Qt::Key_N);
  const int first = session().selection().operation;
  EXPECT_EQ(session().run()->operation(first).from.rank, 2);
  press(Qt::Key_N);
  EXPECT_NE(session().selection().operation, first);
  press(Qt::Key_P);
  EXPECT_EQ(session().selection().operation, first);

  show(4);
  settle();
  std::vector<std::string> seen{session().run()->plan.strategy};
  for (int i = 0; i < 2; ++i) {
    press(Qt::Key_N);
    settle();
    EXPECT_THAT(seen, Not(testing::Contains(tip("name of B"))));
    seen.push_back(session().comparing().second->plan.strategy);
  }
}

TEST_F(Window, ThirtyTwoTilesHaveLabelsAndZoom) {
  start_settled();
  open_text(R"(redistribute:
  source: {mesh: [32], placements: [Shard(0)]}
  target: {mesh: [32], ranks: 128-159, placements: [Shard(1)]}
  tensors: [{name: w, shape: [64, 64], dtype: int8}]
options: {strategy: direct})");
  for (int i = 0; i < 32; ++i) {
    for (const int rank : {i, 128 + i}) EXPECT_TRUE(has(QString("label %1").arg(rank))) << rank;
  }
  const QRectF whole = window->view().spot("grid 0");
  turn_wheel(window->view(), whole.center().toPoint(), 1);
  press(Qt::Key_W);
  EXPECT_NEAR(window->view().spot("grid 0").width(), 4 * whole.width(), 1);
  EXPECT_FALSE(has("grid 1023"));
  EXPECT_THAT(drawn(), AllOf(HasSubstr(">rank 7<"), Not(HasSubstr(">rank 8<"))));
  press(Qt::Key_F);
  EXPECT_TRUE(has("grid 1023"));
}

}  // namespace
}  // namespace restitch::gui
