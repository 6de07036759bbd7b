#include <gmock/gmock.h>

#include <random>

#include "restitch/planner/strategy.hpp"
#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/naive_run.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

// Positions 0:4 go from rank 0 to rank 2, and 4:8 from rank 1 to rank 3.
constexpr std::string_view two_halves = R"(
cluster: {preset: ideal, gpus_per_node: 1}
redistribute:
  source: {mesh: [2], placements: [Shard(0)]}
  target: {mesh: [2], placements: [Shard(0)]}
  tensors: [{name: w, shape: [8], dtype: float32}]
)";

constexpr Place source_of(Rank rank) { return {rank, Space::source}; }
constexpr Place target_of(Rank rank) { return {rank, Space::target}; }
constexpr Place scratch_of(Rank rank, Index offset = 0) {
  return {rank, Space::scratch, DType::float32, offset};
}

Operation transfer_of(Range range, int round, Place from, Place to) {
  return {OpKind::transfer, Lane::network, round, range, from, {to}};
}
Operation local_op(OpKind kind, Range range, int round, Place from, Place to) {
  return {kind, Lane::local, round, range, from, {to}};
}

class Verifier : public testing::Test {
 protected:
  std::vector<std::string> faults() const { return verify(*job, schedule); }
  void expect_fault(const std::string& message) const {
    EXPECT_THAT(faults(), Contains(HasSubstr(message)));
  }

  JobPtr job = job_of(two_halves);
  // Rank 2 receives straight into its target, and rank 3 through scratch.
  Schedule schedule{.operations = {transfer_of({0, 4}, 0, source_of(0), target_of(2)),
                                   transfer_of({4, 8}, 0, source_of(1), scratch_of(3)),
                                   local_op(OpKind::copy, {4, 8}, 0, scratch_of(3), target_of(3))},
                    .waits = {{3, 0, Lane::local, Lane::network, 0}}};
  std::vector<Operation>& ops = schedule.operations;
};

TEST_F(Verifier, AcceptsTheRightPlan) { EXPECT_THAT(faults(), testing::IsEmpty()); }

TEST_F(Verifier, RejectsADroppedOperation) {
  ops.erase(ops.begin());
  expect_fault("rank 2, tensor w [0:4]: it never arrives");
}

TEST_F(Verifier, RejectsADoubledOperation) {
  ops.insert(ops.begin(), ops[0]);
  expect_fault(
      "rank 2, tensor w [0:4]: operation 1 (transfer 0 -> 2 in round 0) delivers it a second time");
}

TEST_F(Verifier, RejectsReorderedOperations) {
  ops[1].round = 1;
  std::swap(ops[1], ops[2]);
  expect_fault(
      "rank 3, tensor w [4:8]: operation 1 (copy on rank 3 in round 0) reads what has not been "
      "written");
}

TEST_F(Verifier, RejectsAShiftedRangeOrOffset) {
  ops[0].range = {0, 3};
  expect_fault("rank 2, tensor w [3:4]: it never arrives");
  ops[1].to[0].offset = 4;
  ops[2].range = {5, 8};
  ops[2].from.offset = 4;
  expect_fault(
      "rank 3, tensor w [5:8]: operation 2 (copy on rank 3 in round 0) reads memory that holds "
      "other elements");
}

TEST_F(Verifier, RejectsAMisroutedTransfer) {
  ops[0].to[0].rank = 3;
  expect_fault(
      "(transfer 0 -> 3 in round 0) of tensor w [0:4] needs one run of memory in the target of "
      "rank 3");
  ops[0].to[0].rank = 7;
  expect_fault("uses a rank that is not part of the job");
}

TEST_F(Verifier, RejectsAReadThatDoesNotWait) {
  schedule.waits.clear();
  expect_fault(
      "rank 3, tensor w [4:8]: operation 2 (copy on rank 3 in round 0) does not wait for the write "
      "that it reads");
}

TEST_F(Verifier, RejectsScratchThatIsReusedTooSoon) {
  ops.push_back(transfer_of({0, 4}, 1, source_of(0), scratch_of(3)));
  expect_fault("races with an earlier use of the same scratch");
  schedule.waits.push_back({3, 1, Lane::network, Lane::local, 0});
  EXPECT_THAT(faults(), testing::IsEmpty());
}

TEST_F(Verifier, RejectsARelayWithinOneGroup) {
  ops[0].to[0] = scratch_of(1);
  ops.insert(ops.begin() + 1, transfer_of({0, 4}, 0, scratch_of(1), target_of(2)));
  expect_fault("does not wait for the write that it reads");
}

TEST_F(Verifier, RejectsACycle) {
  schedule.waits.push_back({3, 0, Lane::network, Lane::local, 0});
  expect_fault("that can close a cycle");
}

TEST_F(Verifier, RejectsAChangedSource) {
  ops[1].to[0] = source_of(0);
  expect_fault("writes to the source of rank 0");
}

TEST_F(Verifier, RejectsABrokenMemoryCapAndADeadLink) {
  job = job_of(two_halves, {"options.extra_memory=15"});
  expect_fault("rank 3 holds 16 extra bytes, above the cap of 15");
  job = job_of(two_halves,
               {"cluster.gpus_per_node=2", "cluster.faults=[{node: 1, nic: 1, bandwidth: dead}]"});
  expect_fault("uses a dead link: NIC 1 of node 1, inbound");
}

TEST_F(Verifier, RejectsStreamsThatDoNotMatchTheLayouts) {
  auto tampered = std::make_shared<Job>(*job);
  tampered->demand.streams[0].holders = 1;
  job = tampered;
  expect_fault("the stream of tensor w [0:4] does not match its layouts");
}

TEST_F(Verifier, CountsEveryTermOfAPartialOnce) {
  job = job_of(two_halves, {"redistribute.source.placements=[Partial(avg)]",
                            "redistribute.target={mesh: [1], ranks: 0, placements: [R]}"});
  const Operation add = local_op(OpKind::reduce, {0, 8}, 0, source_of(0), scratch_of(0));
  const Operation divide = local_op(OpKind::divide, {0, 8}, 0, scratch_of(0), scratch_of(0));
  const auto with = [&](const std::vector<Operation>& middle) {
    ops = {transfer_of({0, 8}, 0, source_of(1), scratch_of(0))};
    ops.insert(ops.end(), middle.begin(), middle.end());
    ops.push_back(local_op(OpKind::copy, {0, 8}, 0, scratch_of(0), target_of(0)));
    schedule.waits = {{0, 0, Lane::local, Lane::network, 0}};
    return faults();
  };
  EXPECT_THAT(with({add, divide}), testing::IsEmpty());
  EXPECT_THAT(with({}), Contains(HasSubstr("delivers a value that lacks some of its terms")));
  EXPECT_THAT(with({add}), Contains(HasSubstr("delivers a value that has not been divided")));
  EXPECT_THAT(with({add, add, divide}), Contains(HasSubstr("adds a term for the second time")));
  EXPECT_THAT(with({add, divide, divide}), Contains(HasSubstr("already divided")));
  EXPECT_THAT(with({divide, add}), Contains(HasSubstr("incomplete")));
}

TEST(VerifierOnRandomPlans, RejectsEveryCorruptionAndNamesTheTensor) {
  std::mt19937 random(1);
  int tried = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Plan plan = make_plan(job_of(random_scenario(seed)), "direct");
    if (plan.schedule.operations.empty()) continue;
    for (const std::string_view kind :
         {"dropped", "doubled", "reordered", "shifted", "misrouted"}) {
      Schedule schedule = plan.schedule;
      std::vector<Operation>& ops = schedule.operations;
      const auto at = ops.begin() + static_cast<std::ptrdiff_t>(random() % ops.size());
      const std::string what = to_string(*at);
      if (kind == "dropped") ops.erase(at);
      if (kind == "doubled") ops.insert(at, Operation(*at));
      if (kind == "reordered") {
        // Only a write to scratch has a reader that it can fall behind.
        if (at->to[0].space != Space::scratch) continue;
        at->round = ops.back().round + 1;
        std::rotate(at, at + 1, ops.end());
      }
      if (kind == "shifted")
        at->range = at->range.begin > 0 ? Range{at->range.begin - 1, at->range.end - 1}
                                        : Range{1, at->range.end + 1};
      if (kind == "misrouted") ++at->to[0].rank;
      const std::vector<std::string> found = verify(*plan.job, schedule);
      ASSERT_FALSE(found.empty()) << "seed " << seed << ": " << kind << " " << what;
      EXPECT_THAT(found[0],
                  testing::AnyOf(HasSubstr("tensor t"), HasSubstr("outside the tensors")));
      ++tried;
    }
  }
  EXPECT_GT(tried, 400);
}

TEST(NaiveRun, SeesALostOperation) {
  Plan plan = make_plan(job_of(two_halves), "direct");
  EXPECT_EQ(naive_run(plan), "");
  plan.schedule.operations.pop_back();
  EXPECT_THAT(naive_run(plan), HasSubstr("rank 3"));
}

}  // namespace
}  // namespace restitch::test
