#include <QSpinBox>

#include "tests/gui/window.hpp"

namespace restitch::gui {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Points of 100, 10 and 50 ms, each once with room and once without, and two that are illegal.
const std::string swept_send = one_send + R"(sweep:
  cluster.nic.bandwidth: [10 GB/s, 100 GB/s, 20 GB/s, fast]
  redistribute.target.reserved: [500 GB, 0]
)";

TEST_F(Window, ResultsSortMarkAndOpenByMouse) {
  start_settled();
  open_text(swept_send);
  show(5);
  settle();
  EXPECT_THAT(drawn(), HasSubstr("3 do not fit"));
  EXPECT_THAT(tip("row 0"), AllOf(HasSubstr("time: 10 ms"), HasSubstr("does not fit")));
  EXPECT_THAT(tip("best that fits"), AllOf(HasSubstr("100 GB/s"), HasSubstr("reserved: 0")));
  EXPECT_THAT(tip("row 7"), HasSubstr("fast"));
  click("column time");
  EXPECT_THAT(tip("row 0"), HasSubstr("time: 100 ms"));
  click("column nic.bandwidth");
  click("row 5");
  settle();
  EXPECT_NEAR(session().run()->trace.seconds, 0.05, 1e-6);
  EXPECT_EQ(field("cluster.nic.bandwidth"), "20 GB/s");
  click("best");
  settle();
  EXPECT_NEAR(session().run()->trace.seconds, 0.01, 1e-6);
  EXPECT_TRUE(session().run()->report.fits);
  EXPECT_FALSE(session().modified());
}

TEST_F(Window, ResultsSortAndOpenByKeyboard) {
  start_settled();
  open_text(swept_send);
  show(5);
  settle();
  press(Qt::Key_R);
  press(Qt::Key_Down);
  press(Qt::Key_Return);
  settle();
  EXPECT_EQ(field("cluster.nic.bandwidth"), "10 GB/s");
  EXPECT_EQ(field("redistribute.target.reserved"), "0");
  for (int i = 0; i < 3; ++i) press(Qt::Key_S);  // to the peak memory
  EXPECT_THAT(tip("row 2"), HasSubstr("peak memory: 1 GB"));
  EXPECT_THAT(tip("row 3"), HasSubstr("peak memory: 501 GB"));
  press(Qt::Key_End);
  press(Qt::Key_Return);
  settle();
  EXPECT_EQ(field("cluster.nic.bandwidth"), "fast");
  EXPECT_THAT(banner(), HasSubstr("fast"));
  EXPECT_EQ(session().run(), nullptr);  // rather than another point's
  EXPECT_TRUE(has("row 7"));
}

TEST_F(Window, TheFormShowsTheValuesOfThePointOnScreen) {
  start_settled();
  open_text(R"(weight_sync:
  model: Qwen3-0.6B
  source: {framework: fsdp2, gpus: 2}
  target: {framework: vllm, gpus: 8, tp: 8}
options: {strategy: auto}
sweep: {weight_sync.target.tp: [2, 4], options.strategy: [direct]}
)");
  EXPECT_EQ(session().run()->plan.strategy, "direct");
  EXPECT_EQ(field("options.strategy"), "direct");
  EXPECT_EQ(field("weight_sync.target.tp"), "2");
  type("weight_sync.target.tp", "1");  // which the sweep would override
  EXPECT_FALSE(session().modified());
  QTest::keyClick(&find<QSpinBox>("point"), Qt::Key_Up);
  EXPECT_EQ(field("weight_sync.target.tp"), "4");
  EXPECT_EQ(session().run(), nullptr);
  push("Keep point");
  settle();
  EXPECT_THAT(text(),
              AllOf(HasSubstr("tp: 4}"), HasSubstr("strategy: direct"), Not(HasSubstr("sweep"))));
  EXPECT_FALSE(find<QLineEdit>("weight_sync.target.tp").isReadOnly());
}

TEST_F(Window, AnEditRunsTheSweepAgain) {
  start_settled();
  open_text(swept_send);
  show(5);
  settle();
  type("redistribute.tensors.*.shape", "2000000000");
  settle();
  EXPECT_THAT(tip("row 0"), HasSubstr("time: 20 ms"));
}

TEST_F(Window, AdviceIsRankedAndAChangeOpensWithoutEditingTheText) {
  start_settled();  // on two nodes, whose GPUs the sides could share
  const double before = session().run()->trace.seconds;
  show(5);
  push("Advise");
  settle();
  ASSERT_EQ(banner(), "");
  click("row 0");
  settle();
  EXPECT_LT(session().run()->trace.seconds, before / 2);
  EXPECT_EQ(session().run()->trace.seconds, session().results()->rows[session().result()].time_s);
  EXPECT_NE(field("redistribute.target.ranks"), "");
  EXPECT_FALSE(session().modified());
  push("Drop point");
  settle();
  EXPECT_EQ(session().run()->trace.seconds, before);

  // Saved advice is about its own scenario only.
  window->open(
      folder.write("advice.json", test::restitch({"advise", "walkthrough", "--json"}).out).c_str());
  settle();
  press(Qt::Key_Return);
  settle();
  EXPECT_LT(session().run()->trace.seconds, before / 2);
  open_text(one_send);
  window->open(folder.path("advice.json").c_str());
  settle();
  press(Qt::Key_Return);
  EXPECT_THAT(banner(), HasSubstr("Open walkthrough first"));
}

TEST_F(Window, APointOfABatchOpensItsOwnScenario) {
  const std::string file = folder.write("swept.yaml", swept_send);
  ASSERT_EQ(test::restitch({"batch", file, "uneven", "--set", "options.bucket=1 GiB", "-o",
                            folder.path("out")})
                .status,
            2);
  start_settled();
  type("cluster.preset", "a100");
  window->open(folder.path("out/results.json").c_str());
  settle();
  const auto open_row = [&](const std::string& words) {
    for (int row = 0; has(QString("row %1").arg(row)); ++row) {
      if (tip(QString("row %1").arg(row)).find(words) == std::string::npos) continue;
      click(QString("row %1").arg(row));
      return settle();
    }
    FAIL() << words;
  };
  answer(QMessageBox::Cancel);
  open_row("20 GB/s");
  EXPECT_THAT(text(), HasSubstr("a100"));
  answer(QMessageBox::Discard);
  open_row("20 GB/s");
  EXPECT_EQ(session().path().toStdString(), file);
  EXPECT_NEAR(session().run()->trace.seconds, 0.05, 1e-6);
  EXPECT_EQ(field("options.bucket"), "1 GiB");
  open_row("uneven");
  EXPECT_EQ(session().run()->report.scenario, "uneven");
  std::filesystem::remove(file);
  open_row("20 GB/s");
  EXPECT_THAT(banner(), HasSubstr("no longer there"));
}

}  // namespace
}  // namespace restitch::gui
