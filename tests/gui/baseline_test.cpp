#include "tests/gui/window.hpp"

namespace restitch::gui {
namespace {

using testing::HasSubstr;

TEST_F(Window, ShowsWhatAnEditChangesAgainstTheKeptRun) {
  start_settled();
  open_text(one_send);
  show(4);
  settle();
  EXPECT_EQ(session().comparing().second, nullptr);
  push("Keep as B");
  const RunPtr kept = session().run();
  type("cluster.nic.bandwidth", "20 GB/s");
  type("redistribute.target.reserved", "1 GB");
  settle();
  EXPECT_EQ(session().comparing().second, kept);
  EXPECT_EQ(tip("change time"), "time: A 50 ms, B 20 ms, 2.50×");
  EXPECT_EQ(tip("change wire"), "wire: A 50 ms, B 20 ms, 2.50×");
  EXPECT_EQ(tip("change peak memory"), "peak memory: A 2 GB, B 1 GB, 2.00×");
  EXPECT_EQ(tip("change network"), "network: A 1 GB, B 1 GB, same");
  EXPECT_EQ(tip("name of A"), "target.reserved 1 GB\nnic.bandwidth 20 GB/s");
  EXPECT_EQ(tip("name of B"), "target.reserved unset\nnic.bandwidth 50 GB/s");
  click("drop B");
  EXPECT_EQ(session().comparing().second, nullptr);
}

TEST_F(Window, ShowsThePauseAndWhichOfItsTermsAnEditChanges) {
  start_settled();
  open_text(R"(weight_sync:
  model: Qwen3-0.6B
  source: {framework: fsdp2, gpus: 2}
  target: {framework: vllm, gpus: 2}
options: {strategy: direct})");
  show(3);
  EXPECT_FALSE(has("pause"));
  type("weight_sync.stack", "{from: restitch, costs: {drain: 2 s}}");
  type("weight_sync.measured", "9 s");
  settle();
  ASSERT_EQ(banner(), "");
  EXPECT_THAT(tip("pause"), testing::AllOf(HasSubstr("drain 2"), HasSubstr("You measured 9")));
  press(Qt::Key_K, Qt::ControlModifier);
  type("weight_sync.stack", "{from: restitch, costs: {drain: 1.5 s}}");
  show(4);
  settle();
  EXPECT_THAT(tip("change drain"), testing::EndsWith("−25%"));
  EXPECT_THAT(tip("change time"), testing::EndsWith("same"));
  EXPECT_THAT(tip("name of A"), testing::StartsWith("stack.costs.drain 1.5"));
  EXPECT_TRUE(has("pause") && has("pause of B"));
}

TEST_F(Window, BNeverChangesByItself) {
  start_settled();
  open_text(one_send);
  press(Qt::Key_K, Qt::ControlModifier);
  const RunPtr kept = session().run();
  show(4);
  for (const char* preset : {"nonsense", "h100"}) {
    type("cluster.preset", preset);
    settle();
    EXPECT_EQ(session().comparing().second, kept);
  }
  // Not by the dozens of values that the preset brings.
  EXPECT_EQ(tip("name of A"), "preset h100");
  EXPECT_EQ(tip("name of B"), "preset ideal");
  press(Qt::Key_F5);
  settle();
  window->open_example("collectives/uneven-broadcast");
  settle();
  EXPECT_EQ(session().comparing().second, kept);
  EXPECT_THAT(tip("name of B"), HasSubstr("case"));
}

TEST_F(Window, BCanBeAScenarioAPlanOrAMeasuredTrace) {
  start_settled();
  open_text(one_send);
  type("redistribute.tensors.*.shape", "4096");
  settle();
  const std::string same = folder.write("same.yaml", text());
  ASSERT_EQ(
      test::restitch({"plan", same, "--strategy", "etha", "-o", folder.path("plan.json")}).status,
      0);
  ASSERT_EQ(
      test::restitch({"validate", same, "--backend", "cpu", "--trace", folder.path("trace.json")})
          .status,
      0);
  write_atomically(folder.path("larger.yaml"), one_send);
  show(4);
  for (const auto& [file, name] : {std::pair{"larger.yaml", "tensors.w.shape 1000000000"},
                                   {"plan.json", "etha"},
                                   {"trace.json", "measured"}}) {
    name_file(folder.path(file));
    press(Qt::Key_O, Qt::ControlModifier | Qt::ShiftModifier);
    settle();
    EXPECT_EQ(tip("name of B"), name);
  }
  const RunPtr measured = session().comparing().second;
  name_file(folder.write("sweep.yaml", one_send + "sweep: {cluster.nodes: [2, 3]}"));
  push("Open as B…");
  settle();
  EXPECT_THAT(banner(), HasSubstr("B is one run"));
  EXPECT_EQ(session().comparing().second, measured);
}

}  // namespace
}  // namespace restitch::gui
