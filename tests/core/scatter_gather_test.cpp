#include "restitch/planner/collective/scatter_gather.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

JobPtr engines_of_tp8(int engines) {
  return job_of(fmt::format(R"(
cluster: {{preset: h100}}
redistribute:
  source: {{mesh: [{}], placements: [Shard(0)]}}
  target: {{mesh: [{}, 8], placements: [Replicate(), Shard(1)]}}
  tensors: [{{name: w, shape: [65536, 8192], dtype: int8, count: 16}}]
)",
                            8 * engines, engines));
}

Schedule verified_gather(const Job& job, Index scratch_bytes = limits::total_bytes) {
  Schedule schedule = collective::plan_scatter_gather(job, scratch_bytes, limits::operations);
  EXPECT_THAT(verify(job, schedule), testing::IsEmpty());
  return schedule;
}

TEST(ScatterGather, EachNicTakesInItsShardOnceAtAnyNumberOfReplicas) {
  for (const int engines : {1, 2, 3, 7, 13, 28}) {
    const JobPtr job = engines_of_tp8(engines);
    const std::vector<Index> bytes = link_bytes(job->topology, verified_gather(*job));
    for (Rank rank = 8 * engines; rank < 16 * engines; ++rank) {
      EXPECT_EQ(bytes[job->topology.nic(rank, Direction::in)], Index{1} << 30) << engines;
      EXPECT_LE(bytes[job->topology.nic(rank, Direction::out)], 1.001 * (1 << 30)) << engines;
    }
  }
}

TEST(ScatterGather, ARanksOperationsDoNotGrowWithTheReplicas) {
  const auto per_rank = [](int engines) {
    return static_cast<double>(verified_gather(*engines_of_tp8(engines)).operations.size()) /
           engines;
  };
  EXPECT_LT(per_rank(128), 1.5 * per_rank(16));
}

TEST(ScatterGather, KeepsItsScratchToWhatItIsGiven) {
  const JobPtr job = engines_of_tp8(12);
  for (const Index scratch : {Index{512} << 20, Index{48} << 20})
    EXPECT_LE(std::ranges::max(extra_bytes(*job, verified_gather(*job, scratch))), scratch);
}

TEST(ScatterGather, MovesEveryElementOfAnyJobWithoutAPartial) {
  int planned = 0;
  for (unsigned seed = 3000; seed < 3200; ++seed) {
    const JobPtr job = job_of(random_scenario(seed, seed % 2 == 0 ? 1 : 300));
    if (job->topology.has_faults() || job->demand.streams.empty() ||
        std::ranges::any_of(job->demand.formats, &Format::partial))
      continue;
    SCOPED_TRACE(seed);
    verified_gather(*job, seed % 3 == 0 ? 1 : limits::total_bytes);
    ++planned;
  }
  EXPECT_GT(planned, 50);
}

TEST(ScatterGather, ServesCollectivesInBothDirections) {
  for (const char* op : {"all_gather", "reduce_scatter", "all_reduce"}) {
    for (const char* ranks : {"0-1", "0-39", "3-52"}) {
      for (const char* size : {"28 B", "6 MB"}) {
        for (const Index scratch : {limits::total_bytes, Index{1} << 20}) {
          SCOPED_TRACE(fmt::format("{} {} {} {}", op, ranks, size, scratch));
          verified_gather(
              *job_of(fmt::format("cluster: {{preset: h100}}\n"
                                  "collective: {{op: {}, ranks: {}, size: {}{}}}",
                                  op, ranks, size, op[4] == 'g' ? "" : ", reduce: avg")),
              scratch);
        }
      }
    }
  }
}

}  // namespace
}  // namespace restitch::test
