// A runner as another program would call it: on that program's own memory, with no validator.
#include "hw/cpu/runner.hpp"

#include <gmock/gmock.h>

#include <deque>

#include "hw/check/arena.hpp"
#include "hw/run/measure.hpp"
#include "restitch/planner/strategy.hpp"
#include "tests/support/harness.hpp"

namespace restitch::hw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Every buffer is an allocation of its own, full of -1.
struct CallersBuffers {
  explicit CallersBuffers(const Plan& plan) {
    for (const Rank rank : plan.job->workload().ranks) {
      const auto lowered =
          programs.emplace_back(std::make_shared<program::Program>(program::lower(plan, rank)));
      Part& part = parts.emplace_back(Part{lowered});
      for (const program::Buffer& buffer : lowered->buffers) {
        auto& words = held[{rank, buffer.space, buffer.name, buffer.copy}];
        words.assign(ceil_div(buffer.bytes(), 4), -1);
        part.memory.push_back(reinterpret_cast<char*>(words.data()));
      }
    }
  }

  std::map<std::tuple<Rank, Space, std::string, Index>, std::vector<int>> held;
  std::vector<std::shared_ptr<program::Program>> programs;
  std::vector<Part> parts;
};

Plan rows_to_columns_plan(const std::string& strategy) {
  return make_plan(test::job_of(R"(
cluster: {gpus_per_node: 2}
redistribute:
  source: {mesh: [2], placements: [Shard(0)]}
  target: {mesh: [2], placements: [Shard(1)]}
  tensors: [{name: w, shape: [2, 4], dtype: int32, count: 2}])"),
                   strategy);
}

TEST(Runner, FillsSeparatelyAllocatedBuffersRunAfterRun) {
  for (const char* strategy : {"auto", "direct", "gather-broadcast"}) {
    CallersBuffers memory(rows_to_columns_plan(strategy));
    const auto runner = make_cpu_runner(memory.parts, 60);
    for (const int base : {0, 1000}) {
      // Element [row, column] of a copy is base + 100 * copy + 10 * row + column.
      for (int i = 0; i < 16; ++i) {
        memory.held.at({i / 4 % 2, Space::source, "w", i / 8})[i % 4] =
            base + 100 * (i / 8) + 10 * (i / 4 % 2) + i % 4;
      }
      runner->run(1);
      EXPECT_THAT(memory.held.at({2, Space::target, "w", 0}),
                  ElementsAre(base, base + 1, base + 10, base + 11));
      EXPECT_THAT(memory.held.at({3, Space::target, "w", 1}),
                  ElementsAre(base + 102, base + 103, base + 112, base + 113));
    }
  }
}

TEST(Runner, RefusesMemoryThatDoesNotSuitTheProgram) {
  const auto error = [](const auto& change) {
    CallersBuffers memory(rows_to_columns_plan("direct"));
    change(memory.parts);
    return test::error_of([&] { make_cpu_runner(memory.parts, 60); });
  };
  EXPECT_THAT(error([](auto& parts) { parts[0].memory.pop_back(); }),
              HasSubstr("3 buffers, but was given 2"));
  EXPECT_THAT(error([](auto& parts) { ++parts[1].memory[0]; }),
              HasSubstr("source buffer 'w' of rank 1 needs memory aligned to 4 bytes"));
  EXPECT_THAT(error([](auto& parts) { parts.pop_back(); }),
              HasSubstr("no transport to reach rank 3"));
}

TEST(Runner, AMessageThatNeverComesEndsInATimeOut) {
  CallersBuffers memory(rows_to_columns_plan("direct"));
  program::Step& step =
      *std::ranges::find(memory.programs[0]->steps, Lane::network, &program::Step::lane);
  const program::Message lost = step.messages.back();
  step.messages.pop_back();
  try {
    make_cpu_runner(memory.parts, 0.5)->run(1);
    FAIL() << "the run ended";
  } catch (const Stalled& stalled) {
    EXPECT_EQ(stalled.part, lost.peer);
    EXPECT_EQ(stalled.operation, lost.operation);
  }
}

/// Rank 0 has the 4 elements of `w`. Rank 1 wants [1:3) twice in its buffer `a`, with a gap between
/// and one after, and all of it as int8 in `b`.
Plan repeats_and_gaps_plan() {
  Problem problem = rows_to_columns_plan("direct").job->problem();
  const Holding source{Layout::partial({4}, {{{0}, {{{{0, 4}}, 0, {1}}}, 4}}), DType::int32, "w"};
  const Holding twice{Layout::partial({4}, {{{1}, {{{{1, 3}}, 0, {1}}, {{{1, 3}}, 3, {1}}}, 6}}),
                      DType::int32, "a"};
  const Holding narrow{Layout::partial({4}, {{{1}, {{{{0, 4}}, 0, {1}}}, 4}}), DType::int8, "b"};
  problem.workload = {.tensors = {{"w", 1, source, twice}, {"w", 1, source, narrow}},
                      .ranks = {0, 1}};
  return make_plan(make_job(problem), "direct");
}

TEST(Runner, WritesEveryRepeatAndLeavesGaps) {
  CallersBuffers memory(repeats_and_gaps_plan());
  std::ranges::copy(std::array{1, 2, 3, 4}, memory.held.at({0, Space::source, "w", 0}).begin());
  make_cpu_runner(memory.parts, 60)->run(1);
  EXPECT_THAT(memory.held.at({1, Space::target, "a", 0}), ElementsAre(2, 3, -1, 2, 3, -1));
  EXPECT_THAT(memory.held.at({1, Space::target, "b", 0}), ElementsAre(0x04030201));
}

TEST(Catching, AWriteToAnElementThatNoTileFills) {
  const Plan plan = repeats_and_gaps_plan();
  World world(60);
  const std::unique_ptr<Backend> backend = make_cpu_backend(world);
  const Findings right =
      measure(plan, *backend, world, {.samples = 1, .long_run_seconds = 0}).findings;
  EXPECT_EQ(right.mismatches, 0);
  EXPECT_EQ(right.checked_bytes, 4 * 4 + 4);

  const program::Lowering lowering(plan);
  Arena arena(plan, lowering, {1},
              backend->allocate(0, Arena::bytes_for(lowering.program_of({1}))));
  arena.poison();
  std::fill_n(arena.memory()[0] + 2 * 4, 4, poison_byte);
  const Findings wrong = arena.check();
  EXPECT_EQ(wrong.mismatches, 4 + 4 + 1);
  EXPECT_EQ(wrong.faults.back(),
            "buffer a, rank 1, element 2: no tile fills it, but it was written");
}

}  // namespace
}  // namespace restitch::hw
