#include "hw/program/program.hpp"

#include <gmock/gmock.h>

#include "hw/program/library.hpp"
#include "hw/run/timing.hpp"
#include "restitch/planner/strategy.hpp"
#include "tests/support/harness.hpp"

namespace restitch::hw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Rank 0 has 4096 bytes that ranks 1 to 3 need, each on a node of its own.
JobPtr one_to_three() {
  return test::job_of(R"(
cluster: {preset: ideal, gpus_per_node: 1}
redistribute:
  source: {mesh: [1], placements: [Replicate()]}
  target: {mesh: [3], placements: [Replicate()]}
  tensors: [{name: w, shape: [1024], dtype: float32}])");
}

Programs programs_of(const Plan& plan, int devices, Index slice_bytes = 1024) {
  return lower(plan, seat_ranks(plan.job->workload().ranks, {devices}), 0, slice_bytes).programs;
}

Plan chain_plan() {
  const Operation chain{.kind = OpKind::broadcast,
                        .range = {0, 1024},
                        .from = {0, Space::source},
                        .to = {{1, Space::target}, {2, Space::target}, {3, Space::target}}};
  return {one_to_three(), "chain", {.operations = {chain}}};
}

/// A program of groups, each message 8 bytes at an address of its own.
Program groups_program(const std::vector<std::vector<Message>>& groups) {
  Program program;
  for (const std::vector<Message>& group : groups) {
    Stage& stage = program.stages.emplace_back(Stage{.lane = Lane::network, .messages = group});
    for (Message& message : stage.messages) {
      message.address = 16 * message.id + (message.sends ? 8 : 0);
      message.bytes = 8;
    }
  }
  return program;
}

Message send_to(int peer, int id) { return {.sends = true, .peer = peer, .id = id}; }
Message receive_from(int peer, int id) { return {.sends = false, .peer = peer, .id = id}; }

std::string deadlock_of(const Programs& programs) {
  return test::error_of<CheckFailed>([&] { check_deadlock_free(programs); });
}

TEST(Seats, RanksSpreadOverProcessesAndThenShareDevices) {
  const std::vector<Seat> seats = seat_ranks({0, 1, 2, 3, 8, 9, 10, 11}, {2, 8});
  ASSERT_EQ(seats.size(), 6U);
  EXPECT_THAT(seats[1].ranks, ElementsAre(2, 3));
  EXPECT_THAT(seats[2].ranks, ElementsAre(8));
  EXPECT_EQ(seats[1].process, 0);
  EXPECT_EQ(seats[2].process, 1);
  EXPECT_EQ(seat_ranks({5}, {4, 4, 4}).size(), 1U);
}

TEST(Lowering, AChainRelaysEachSliceOneGroupAfterItArrives) {
  const Programs programs = programs_of(chain_plan(), 4);
  const std::vector<Stage>& relay = programs[1].stages;
  ASSERT_EQ(relay.size(), 5U);  // four slices, and one more group to pass on the last
  for (int phase = 1; phase < 4; ++phase) {
    ASSERT_EQ(relay[phase].messages.size(), 2U);
    const Message& in = relay[phase].messages[0];
    const Message& out = relay[phase].messages[1];
    EXPECT_EQ(std::tuple(in.sends, in.peer, in.bytes), std::tuple(false, 0, 1024));
    EXPECT_EQ(std::tuple(out.sends, out.peer, out.address), std::tuple(true, 2, in.address - 1024));
  }
  EXPECT_EQ(programs[3].stages.front().phase, 2);
  EXPECT_EQ(deadlock_of(programs), "no error");
}

TEST(Lowering, RanksOnOneDeviceSendToItselfWithinOneGroup) {
  const Programs programs = programs_of(chain_plan(), 1, 4096);
  ASSERT_EQ(programs[0].stages.size(), 3U);
  for (const Stage& stage : programs[0].stages) {
    ASSERT_EQ(stage.messages.size(), 2U);
    EXPECT_NE(stage.messages[0].sends, stage.messages[1].sends);
    EXPECT_EQ(stage.messages[0].peer, 0);
  }
  EXPECT_EQ(deadlock_of(programs), "no error");
}

TEST(Lowering, ContiguousPiecesNeedNoStaging) {
  for (const Program& program : programs_of(make_plan(one_to_three(), "direct"), 4)) {
    EXPECT_EQ(program.arena_bytes, 4096);
    for (const Stage& stage : program.stages) EXPECT_TRUE(stage.kernel.moves.empty());
  }
}

TEST(Lowering, LocalOperationsShareAKernelUntilOneDependsOnAnother) {
  const auto local = [](OpKind kind, Range range, Place from, Index offset) {
    return Operation{kind,  Lane::local, 0,
                     range, from,        {{0, Space::scratch, DType::float32, offset}}};
  };
  const Place source{0, Space::source};
  const Plan plan{
      one_to_three(),
      "by hand",
      {.operations = {
           local(OpKind::copy, {0, 8}, source, 0), local(OpKind::copy, {0, 8}, source, 32),
           local(OpKind::reduce, {4, 8}, source, 16), local(OpKind::reduce, {0, 8}, source, 32),
           local(OpKind::copy, {0, 8}, {0, Space::scratch}, 64),
           local(OpKind::copy, {8, 16}, source, 96)}}};
  const std::vector<Stage> stages = programs_of(plan, 4)[0].stages;
  ASSERT_EQ(stages.size(), 3U);
  EXPECT_THAT(stages[0].operations, ElementsAre(0, 1));
  EXPECT_THAT(stages[1].operations, ElementsAre(2, 3));
  EXPECT_THAT(stages[2].operations, ElementsAre(4, 5));
}

TEST(Deadlock, AnExchangeNeedsOneGroup) {
  EXPECT_EQ(deadlock_of({groups_program({{send_to(1, 0), receive_from(1, 1)}}),
                         groups_program({{send_to(0, 1), receive_from(0, 0)}})}),
            "no error");
  EXPECT_THAT(deadlock_of({groups_program({{send_to(1, 0)}, {receive_from(1, 1)}}),
                           groups_program({{send_to(0, 1)}, {receive_from(0, 0)}})}),
              HasSubstr("would wait for ever to send to device 1"));
}

TEST(Deadlock, ASendToSelfNeedsItsReceiveInTheSameGroup) {
  EXPECT_THAT(deadlock_of({groups_program({{send_to(0, 0)}, {receive_from(0, 0)}})}),
              HasSubstr("would wait for ever"));
}

TEST(Deadlock, CallsToOnePeerMatchInOrderAndInSize) {
  EXPECT_THAT(deadlock_of({groups_program({{send_to(1, 0), send_to(1, 1)}}),
                           groups_program({{receive_from(0, 1), receive_from(0, 0)}})}),
              HasSubstr("pairs message 0 of 8 bytes with message 1"));
  Programs programs{groups_program({{send_to(1, 0)}}), groups_program({{receive_from(0, 0)}})};
  programs[1].stages[0].messages[0].bytes = 4;
  EXPECT_THAT(deadlock_of(programs), HasSubstr("of 8 bytes with message 0 of 4"));
}

TEST(Deadlock, CommunicatorsAreUsedInOneOrder) {
  Programs programs{groups_program({{send_to(1, 0)}, {send_to(1, 1)}}),
                    groups_program({{receive_from(0, 1)}, {receive_from(0, 0)}})};
  programs[0].stages[1].lane = programs[1].stages[0].lane = Lane::nvlink;
  EXPECT_THAT(deadlock_of(programs), HasSubstr("would wait for ever"));
}

TEST(Deadlock, ARelayNeedsTwoGroups) {
  Programs programs{groups_program({{send_to(1, 0)}}),
                    groups_program({{receive_from(0, 0), send_to(2, 1)}}),
                    groups_program({{receive_from(1, 1)}})};
  programs[1].stages[0].messages[1].address = 4;
  EXPECT_THAT(deadlock_of(programs),
              HasSubstr("receives into memory that the same group also uses"));
}

TEST(Deadlock, EveryDeviceJoinsACollectiveAndWaitsLookBack) {
  Programs programs{groups_program({{}}), groups_program({{}})};
  programs[0].stages[0].call.emplace();
  EXPECT_THAT(deadlock_of(programs), HasSubstr("would wait for ever in a collective"));
  programs[1].stages[0].after[0] = 0;
  EXPECT_THAT(deadlock_of(programs), HasSubstr("waits for later work"));
}

TEST(Timing, PercentilesAreSamples) {
  std::vector<double> samples;
  for (int i = 40; i > 0; --i) samples.push_back(i);
  const Statistics s = summarise(samples);
  EXPECT_EQ(std::tuple(s.min, s.median, s.p95, s.samples), std::tuple(1, 20, 38, 40));
  EXPECT_DOUBLE_EQ(s.spread(), 37.0 / 20);
  EXPECT_THAT(test::error_of<BackendError>([] { summarise({}); }), HasSubstr("no samples"));
}

TEST(Timing, AMessageStartsWhenBothEndsHaveReachedIt) {
  // Rank 0 packs until 2 and sends; rank 1 has been waiting since 1.
  Programs programs{groups_program({{}, {send_to(1, 0)}}), groups_program({{receive_from(0, 0)}})};
  programs[0].seat.ranks = {0};
  programs[1].seat.ranks = {1};
  programs[0].stages[0] = {.lane = Lane::pack, .operations = {0}, .ranks = {0}};
  programs[0].stages[1].after[0] = 0;
  for (const Rank rank : {0, 1}) {
    Stage& stage = programs[rank].stages.back();
    stage.operations = {stage.messages[0].operation = 1};
    stage.ranks = {rank};
  }
  const Sample sample{6, {{{0, 2}, {2, 4}}, {{1, 5}}}};
  EXPECT_THAT(make_trace(programs, 2, sample).spans, ElementsAre(Span{0, 2}, Span{2, 5, 0}));
  const std::vector<RankTimes> ranks = rank_times(programs, {sample});
  EXPECT_EQ(ranks[0].finish.median, 4);
  EXPECT_EQ(ranks[0].lanes[0]->median, 2);
  EXPECT_EQ(ranks[1].lanes[1]->median, 4);
  EXPECT_FALSE(ranks[1].lanes[0]);
}

TEST(Lowering, NcclsOwnCallTakesCountsAndRootAsNcclDoes) {
  const auto call = [](const std::string& op) {
    const Plan plan = make_plan(
        test::job_of("collective: {op: " + op + ", ranks: [2, 0, 1], size: 1200, root: 1}"),
        "nccl");
    const Programs programs =
        lower(plan, seat_ranks(plan.job->workload().collective->ranks, {3}), 0, 1).programs;
    EXPECT_EQ(deadlock_of(programs), "no error");
    return programs[2].stages.at(0).call.value();
  };
  EXPECT_EQ(call("all_reduce").count, 300);
  EXPECT_EQ(call("all_reduce").output, 1280);
  EXPECT_EQ(call("reduce_scatter").count, 100);
  EXPECT_EQ(call("all_gather").count, 400);  // bytes
  EXPECT_EQ(call("broadcast").root, 2);
  EXPECT_THAT(nccl_lacks({.op = CollectiveOp::all_gather, .ranks = {0, 1, 2}, .bytes = 16}),
              HasSubstr("4 elements on 3 ranks"));
}

}  // namespace
}  // namespace restitch::hw
