#include <QComboBox>
#include <QFile>
#include <QListWidget>
#include <QMenu>
#include <QMimeData>
#include <QSpinBox>
#include <QTextBlock>

#include "tests/gui/window.hpp"

namespace restitch::gui {
namespace {

using testing::HasSubstr;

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

TEST_F(Window, AnotherKindOfWorkloadStartsWorkingAndCanBeUndone) {
  start_settled();
  open_text(text());  // a file of the user's own keeps its cluster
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

TEST_F(Window, ASideShowsTheDegreesOfItsFramework) {
  start_settled();
  open_text(R"(weight_sync:
  model: Mixtral-8x7B
  only: "*.layers.0.*"
  source: {framework: megatron, gpus: 8, tp: 2, ep: 4}
  target: {framework: vllm, gpus: 8, tp: 8}
options: {strategy: direct})");
  type("weight_sync.source.etp", "1");
  settle();
  EXPECT_EQ(banner(), "");
  EXPECT_THAT(text(), HasSubstr("ep: 4, etp: 1}"));
  EXPECT_TRUE(find<QLineEdit>("weight_sync.source.etp").isVisible());
  EXPECT_FALSE(find<QLineEdit>("weight_sync.target.etp").isVisible());
  EXPECT_FALSE(find<QLineEdit>("weight_sync.target.dp_attention").isVisible());
  type("weight_sync.target.framework", "sglang");
  EXPECT_TRUE(find<QLineEdit>("weight_sync.target.dp_attention").isVisible());

  // A layout file takes the place of the framework and its degrees.
  const std::string layout = folder.path("engine.json");
  ASSERT_EQ(test::restitch({"layout", folder.path("case.yaml"), "--set", "weight_sync.source.etp=1",
                            "--side", "target", "-o", layout})
                .status,
            0);
  type("weight_sync.target.layout", "engine.json");
  settle();
  EXPECT_EQ(banner(), "");
  EXPECT_THAT(text(), HasSubstr("target: {layout: engine.json}"));
  EXPECT_FALSE(find<QLineEdit>("weight_sync.target.tp").isVisible());
}

TEST_F(Window, TheFormBuildsAFleetOfTwoSites) {
  start_settled();
  open_text(one_send);
  type("cluster.nodes", "1");
  type("redistribute.target.ranks", "1");
  settle();
  push("add pool");
  type("cluster.pools.*.site", "north");
  push("add pool");
  type("cluster.pools.*.site", "south");
  push("add link");
  type("cluster.links.*.bandwidth", "10 GB/s");
  type("cluster.links.*.latency", "");
  type("redistribute.target.ranks", "");
  type("redistribute.target.pool", "pool1");
  settle();
  ASSERT_EQ(banner(), "") << text();
  EXPECT_NEAR(session().run()->trace.seconds, 0.1, 1e-6);
  show(2);
  EXPECT_THAT(drawn(), testing::AllOf(HasSubstr("pool1 (ideal)"), HasSubstr("in south")));
  click("north → south");
  EXPECT_THAT(copied(), HasSubstr("rank 0 → rank 8\t1 GB"));
}

TEST_F(Window, AReserveThatLeavesNoRoomIsMarked) {
  start_settled();
  open_text(one_send);
  show(3);
  EXPECT_FALSE(has("does not fit"));
  type("redistribute.target.reserved", "500 GB");
  settle();
  EXPECT_THAT(tip("does not fit"),
              testing::AllOf(HasSubstr("Rank 8 needs 501 GB"), HasSubstr("500 GB reserved")));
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
    EXPECT_EQ(field("options.strategy"), strategy);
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

}  // namespace
}  // namespace restitch::gui
