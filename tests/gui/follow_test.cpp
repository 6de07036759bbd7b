#include <fmt/core.h>

#include <set>

#include "gui/model/words.hpp"
#include "gui/views/axis_view.hpp"
#include "tests/gui/window.hpp"

namespace restitch::gui {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Twelve tensors, whose halves go from ranks 0 and 1 to every target, from rank 8 on, and a
/// large one that goes after them.
std::string small_tensors(int targets = 2) {
  std::string text = fmt::format(R"(cluster: {{preset: ideal}}
options: {{strategy: direct, bucket: 1 MB}}
redistribute:
  source: {{mesh: [2], placements: [Shard(0)]}}
  target: {{mesh: [{}], ranks: 8-{}, placements: [R]}}
  tensors:
)",
                                 targets, 7 + targets);
  for (int i = 0; i < 12; ++i)
    text += fmt::format("    - {{name: small{}, shape: [2, 500], dtype: int8}}\n", i);
  return text + "    - {name: large, shape: [2, 50000000], dtype: int8}\n";
}

std::set<std::pair<Rank, Rank>> pairs_of(const Trail& trail) {
  std::set<std::pair<Rank, Rank>> pairs;
  for (const Hop& hop : trail.hops) pairs.emplace(hop.from, hop.to);
  return pairs;
}

TEST_F(Window, AClickedCellLightsUpItsHopsAndIsZoomedTo) {
  start_settled();
  open_text(small_tensors());
  click("grid 1");
  settle();
  ASSERT_NE(session().trail(), nullptr);
  EXPECT_EQ(pairs_of(*session().trail()), (std::set<std::pair<Rank, Rank>>{{1, 8}, {1, 9}}));
  for (const Hop& hop : session().trail()->hops) EXPECT_EQ(hop.bytes, 500);
  show(2);
  EXPECT_TRUE(has("flow 1 8") && has("flow 1 9"));
  EXPECT_FALSE(has("flow 0 8"));
  show(3);
  EXPECT_TRUE(has("hop 1 8") && has("rank 9"));
  EXPECT_FALSE(has("rank 0"));
  const TimeAxis& axis = static_cast<AxisView&>(window->view()).axis();
  EXPECT_LT(axis.end - axis.begin, axis.total / 10);
  click("hop 1 9");
  EXPECT_EQ(session().run()->operation(session().selection().operation).from.rank, 1);
  click("stop following");
  EXPECT_EQ(axis.end - axis.begin, axis.total);
  EXPECT_FALSE(has("hop 1 8"));
}

TEST_F(Window, ASearchedTensorIsFollowedByKeyboardOnAnyCluster) {
  start_settled();
  open_text(small_tensors(128));  // too many for the diagram
  show(2);
  ASSERT_TRUE(has("matrix"));
  press(Qt::Key_F, Qt::ControlModifier);
  QTest::keyClicks(QApplication::focusWidget(), "ALL7");
  QTest::keyClick(&find<QLineEdit>("tensor"), Qt::Key_Return);
  settle();
  EXPECT_EQ(pairs_of(*session().trail()).size(), 2 * 128);
  EXPECT_THAT(drawn(), AllOf(HasSubstr(">small7<"), HasSubstr(">hop 1<"),
                             HasSubstr("256 hops among 130 ranks")));
  press(Qt::Key_N);
  EXPECT_EQ(session().selection().operation, session().trail()->operations.front());
  press(Qt::Key_Escape);
  EXPECT_TRUE(has("matrix"));
  type("tensor", "absent");
  QTest::keyClick(&find<QLineEdit>("tensor"), Qt::Key_Return);
  EXPECT_THAT(banner(), HasSubstr("No tensor has 'absent'"));
}

TEST_F(Window, AnOperationListsAllThatItCarries) {
  start_settled();
  open_text(small_tensors());
  click("grid 1");
  settle();
  show(3);
  click("hop 1 8");
  const std::string list = copied();
  for (int i = 0; i < 12; ++i)
    EXPECT_THAT(list, HasSubstr(fmt::format("small{} [1:2, 0:500]\t500 B", i)));
  EXPECT_FALSE(has("entry 11"));
  press(Qt::Key_PageDown);
  click("entry 11");
  settle();
  EXPECT_EQ(session().stamps()->tensor().name, "small11");
  EXPECT_EQ(pairs_of(*session().trail()).size(), 4);
}

TEST_F(Window, TheBottleneckIsSelectedByAClickOrAKey) {
  start_settled();
  open_text("cluster: {preset: ideal, faults: [{node: 1, nic: 0, bandwidth: 5 GB/s}]}" +
            one_send.substr(one_send.find('\n')));
  const LinkId slow = session().run()->job().topology.nic(8, Direction::in);
  for (const int tab : {2, 3}) {
    show(tab);
    click("bottleneck");
    EXPECT_EQ(session().selection().link, slow);
    EXPECT_THAT(copied(),
                AllOf(HasSubstr("NIC 0 of node 1, inbound"), HasSubstr("rank 0 → rank 8\t1 GB")));
    press(Qt::Key_Escape);
    EXPECT_EQ(session().selection().link, -1);
  }
  press(Qt::Key_B);
  EXPECT_EQ(session().selection().link, slow);
  EXPECT_EQ(session().selection().rank, 8);
}

TEST_F(Window, ARangeOfTimeGivesTotalsByLinkAndPhase) {
  start_settled();
  open_text(one_send);
  show(3);
  auto& view = static_cast<AxisView&>(window->view());
  const int y = qRound(view.spot("ruler").center().y());
  const QPoint from(qRound(view.axis().x(0.015)), y);
  const QPoint to(qRound(view.axis().x(0.005)), y);
  QTest::mousePress(&view, Qt::LeftButton, {}, from);
  QTest::mouseMove(&view, to);
  QTest::mouseRelease(&view, Qt::LeftButton, {}, to);
  const double seconds = view.axis().time(from.x()) - view.axis().time(to.x());
  const std::string bytes = bytes_text(50e9 * seconds).toStdString();
  EXPECT_THAT(copied(), AllOf(HasSubstr("network\t" + bytes), HasSubstr("NVLink\t0 B"),
                              HasSubstr("NIC 0 of node 1, inbound\t" + bytes + ", 100%")));
  press(Qt::Key_Escape);
  session().set_playhead(0.002);
  press(Qt::Key_I);
  session().set_playhead(0.006);
  press(Qt::Key_O);
  EXPECT_THAT(copied(), HasSubstr("network\t200 MB, 4 ms critical"));
  press(Qt::Key_Z);
  EXPECT_NEAR(view.axis().begin, 0.002, 0.0005);
}

}  // namespace
}  // namespace restitch::gui
