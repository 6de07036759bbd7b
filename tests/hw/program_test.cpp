#include <gmock/gmock.h>

#include "hw/program/team.hpp"
#include "hw/run/timing.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/program/library.hpp"
#include "tests/support/harness.hpp"

namespace restitch::hw {
namespace {

using program::Message;
using program::Program;
using program::Step;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Index quarter = 64 << 10;  // the least slice

/// Rank 0 has four quarters that ranks 1 to 3 need, each on a node of its own.
JobPtr one_to_three() {
  return test::job_of(R"(
cluster: {preset: ideal, gpus_per_node: 1}
redistribute:
  source: {mesh: [1], placements: [Replicate()]}
  target: {mesh: [3], placements: [Replicate()]}
  tensors: [{name: w, shape: [65536], dtype: float32}])");
}

Team team_of(const Plan& plan, int devices) {
  const std::vector<Rank>& ranks =
      plan.schedule.library ? plan.job->workload().collective->ranks : plan.job->workload().ranks;
  const Seats seats = seat_ranks(ranks, plan.job->topology, {{"host", devices}}, Hosts::ignored);
  Team team = make_team(seats.all, plan.job->topology);
  const program::Lowering lowering(plan, {team.device_of});
  for (const Seat& seat : team.seats) team.programs.push_back(lowering.program_of(seat.ranks));
  return team;
}

Plan chain_plan() {
  const Operation chain{.kind = OpKind::broadcast,
                        .range = {0, 65536},
                        .from = {0, Space::source},
                        .to = {{1, Space::target}, {2, Space::target}, {3, Space::target}}};
  return {one_to_three(), "chain", {.operations = {chain}}};
}

/// A program of groups, each message 8 bytes at an address of its own.
Program groups_program(const std::vector<std::vector<Message>>& groups) {
  Program program;
  for (const std::vector<Message>& group : groups) {
    Step& step = program.steps.emplace_back(Step{.lane = Lane::network, .messages = group});
    for (Message& message : step.messages) {
      message.buffer = 0;
      message.offset = 16 * message.id + (message.sends ? 8 : 0);
      message.bytes = 8;
    }
  }
  return program;
}

Message send_to(int peer, int id) { return {.sends = true, .peer = peer, .id = id}; }
Message receive_from(int peer, int id) { return {.sends = false, .peer = peer, .id = id}; }

std::string deadlock_in(const Team& team) {
  return test::error_of<CheckFailed>([&] { check_deadlock_free(team); });
}

/// Device i serves rank i, and all are in one domain.
std::string deadlock_of(const Programs& programs) {
  return deadlock_in({.programs = programs, .domains = {0, 0, 0}, .device_of = {0, 1, 2}});
}

TEST(Seats, EachNodeGetsAHostOfItsOwn) {
  const JobPtr job = test::job_of("collective: {op: barrier, ranks: [0, 1, 2, 3, 8, 9, 10, 11]}");
  // A launcher has filled one host with eight processes, and then another.
  std::vector<Offer> offers(16, {"b", 1});
  std::fill(offers.begin() + 8, offers.end(), Offer{"a", 1});
  std::vector<int> processes;
  const Seats seats = seat_ranks(job->workload().ranks, job->topology, offers, Hosts::must_suffice);
  processes.reserve(seats.all.size());
  for (const Seat& seat : seats.all) processes.push_back(seat.process);
  EXPECT_THAT(processes, ElementsAre(0, 1, 2, 3, 8, 9, 10, 11));
}

TEST(Seats, TooFewHostsAreRefusedUnlessThereIsOnlyOne) {
  const JobPtr job = test::job_of("collective: {op: barrier, ranks: [0, 8, 16]}");
  const auto error = [&](const char* second_host, Hosts rule) {
    return test::error_of<BackendError>([&] {
      seat_ranks(job->workload().ranks, job->topology, {{"a", 8}, {second_host, 8}}, rule);
    });
  };
  EXPECT_THAT(error("b", Hosts::must_suffice),
              HasSubstr("on 3 nodes, but the processes are on 2 hosts"));
  EXPECT_EQ(error("a", Hosts::must_suffice), "no error");
  EXPECT_EQ(error("b", Hosts::may_be_fewer), "no error");
}

TEST(Seats, DomainsThatShareADeviceShareACommunicator) {
  const JobPtr job =
      test::job_of("{cluster: {gpus_per_node: 2}, collective: {op: barrier, ranks: 0-5}}");
  const Team team = make_team({{0, {0}}, {0, {1, 2}}, {0, {3}}, {0, {4, 5}}}, job->topology);
  EXPECT_THAT(team.domains, ElementsAre(0, 0, 0, 2));
}

TEST(Seats, RanksSpreadOverProcessesAndThenShareDevices) {
  const JobPtr job = test::job_of("collective: {op: barrier, ranks: 0-11}");
  const auto seats_of = [&](const std::vector<Rank>& ranks) {
    return seat_ranks(ranks, job->topology, {{"a", 2}, {"a", 8}}, Hosts::must_suffice).all;
  };
  const std::vector<Seat> seats = seats_of({0, 1, 2, 3, 8, 9, 10, 11});
  ASSERT_EQ(seats.size(), 6U);
  EXPECT_THAT(seats[1].ranks, ElementsAre(2, 3));
  EXPECT_THAT(seats[2].ranks, ElementsAre(8));
  EXPECT_EQ(seats[1].process, 0);
  EXPECT_EQ(seats[2].process, 1);
  EXPECT_EQ(seats_of({5}).size(), 1U);
}

TEST(Lowering, AChainRelaysEachSliceOneGroupAfterItArrives) {
  const std::vector<Step> relay = program::lower(chain_plan(), 1).steps;
  ASSERT_EQ(relay.size(), 5U);  // four slices, and one more group to pass on the last
  for (int round = 1; round < 4; ++round) {
    ASSERT_EQ(relay[round].messages.size(), 2U);
    const Message& in = relay[round].messages[0];
    const Message& out = relay[round].messages[1];
    EXPECT_EQ(std::tuple(in.sends, in.peer, in.bytes), std::tuple(false, 0, quarter));
    EXPECT_EQ(std::tuple(out.sends, out.peer, out.offset),
              std::tuple(true, 2, in.offset - quarter));
  }
  EXPECT_EQ(program::lower(chain_plan(), 3).steps.front().round, 2);
  EXPECT_EQ(deadlock_in(team_of(chain_plan(), 4)), "no error");
}

TEST(Lowering, RanksOnOneDeviceSendToItselfWithinOneGroup) {
  const Team team = team_of(chain_plan(), 1);
  std::vector<std::size_t> ends;
  for (const Step& step : team.programs[0].steps) ends.push_back(step.messages.size());
  EXPECT_THAT(ends, ElementsAre(2, 4, 6, 6, 4, 2));
  EXPECT_EQ(deadlock_in(team), "no error");
}

TEST(Lowering, ContiguousPiecesNeedNoStaging) {
  for (const Program& program : team_of(make_plan(one_to_three(), "direct"), 4).programs) {
    ASSERT_EQ(program.buffers.size(), 2U);
    EXPECT_EQ(program.buffers[0].bytes(), 4 * quarter);
    EXPECT_EQ(program.buffers[1].bytes(), 0);
    for (const Step& step : program.steps) EXPECT_TRUE(step.kernels.empty());
  }
}

TEST(Lowering, RefusesARankOutsideTheJob) {
  EXPECT_EQ(test::error_of([] { program::lower(chain_plan(), 4); }),
            "rank 4 is not part of the job, whose ranks are 0-3");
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
  const std::vector<program::Kernel> kernels = program::lower(plan, 0).steps.at(0).kernels;
  ASSERT_EQ(kernels.size(), 3U);
  for (const program::Kernel& kernel : kernels) EXPECT_EQ(kernel.moves.size(), 2U);
  EXPECT_EQ(kernels[1].moves[0].kind, program::Move::Kind::reduce);
}

TEST(Deadlock, AnExchangeNeedsOneGroup) {
  EXPECT_EQ(deadlock_of({groups_program({{send_to(1, 0), receive_from(1, 1)}}),
                         groups_program({{send_to(0, 1), receive_from(0, 0)}})}),
            "no error");
  EXPECT_THAT(deadlock_of({groups_program({{send_to(1, 0)}, {receive_from(1, 1)}}),
                           groups_program({{send_to(0, 1)}, {receive_from(0, 0)}})}),
              HasSubstr("would wait for ever to send to rank 1"));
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
  programs[1].steps[0].messages[0].bytes = 4;
  EXPECT_THAT(deadlock_of(programs), HasSubstr("of 8 bytes with message 0 of 4"));
}

TEST(Deadlock, CommunicatorsAreUsedInOneOrder) {
  Programs programs{groups_program({{send_to(1, 0)}, {send_to(1, 1)}}),
                    groups_program({{receive_from(0, 1)}, {receive_from(0, 0)}})};
  programs[0].steps[1].lane = programs[1].steps[0].lane = Lane::nvlink;
  EXPECT_THAT(deadlock_of(programs), HasSubstr("would wait for ever"));
}

TEST(Deadlock, AnNvlinkMessageStaysInItsCommunicator) {
  Team team{.programs = {groups_program({{send_to(1, 0)}}), groups_program({{receive_from(0, 0)}})},
            .domains = {0, 1},
            .device_of = {0, 1}};
  for (Program& program : team.programs) program.steps[0].lane = Lane::nvlink;
  EXPECT_THAT(deadlock_in(team), HasSubstr("leaves its domain"));
}

TEST(Deadlock, ARelayNeedsTwoGroups) {
  Programs programs{groups_program({{send_to(1, 0)}}),
                    groups_program({{receive_from(0, 0), send_to(2, 1)}}),
                    groups_program({{receive_from(1, 1)}})};
  programs[1].steps[0].messages[1].offset = 4;
  EXPECT_THAT(deadlock_of(programs),
              HasSubstr("receives into memory that the same group also uses"));
}

TEST(Deadlock, EveryDeviceJoinsACollectiveAndWaitsLookBack) {
  Programs programs{groups_program({{}}), groups_program({{}})};
  programs[0].steps[0].call.emplace();
  EXPECT_THAT(deadlock_of(programs), HasSubstr("would wait for ever in a collective"));
  programs[1].steps[0].after[0] = 0;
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
  programs[0].ranks = {0};
  programs[1].ranks = {1};
  programs[0].steps[0] = {.lane = Lane::pack, .operations = {0}};
  programs[0].steps[1].after[0] = 0;
  for (const Rank rank : {0, 1}) {
    Step& step = programs[rank].steps.back();
    step.operations = {step.messages[0].operation = 1};
    step.messages[0].rank = rank;
  }
  const Sample sample{6, {{{0, 2}, {2, 4}}, {{1, 5}}}};
  EXPECT_THAT(make_trace(programs, 2, sample).spans, ElementsAre(Span{0, 2}, Span{2, 5, 0}));
  const std::vector<RankTimes> ranks = rank_times(programs, {.operations = {{}}}, {sample});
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
    const Team team = team_of(plan, 3);
    EXPECT_EQ(deadlock_in(team), "no error");
    return team.programs[2].steps.at(0).call.value();
  };
  EXPECT_EQ(call("all_reduce").count, 300);
  EXPECT_EQ(call("all_reduce").output, 1);
  EXPECT_EQ(call("reduce_scatter").count, 100);
  EXPECT_EQ(call("all_gather").count, 400);  // bytes
  EXPECT_EQ(call("broadcast").root, 1);
  EXPECT_THAT(
      program::nccl_lacks({.op = CollectiveOp::all_gather, .ranks = {0, 1, 2}, .bytes = 16}),
      HasSubstr("4 elements on 3 ranks"));
}

}  // namespace
}  // namespace restitch::hw
