#include "restitch/planner/auto/candidates.hpp"

#include <gmock/gmock.h>

#include <map>

#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

/// 8 GB go to each of 16 GPUs, in pieces that must be unpacked.
constexpr std::string_view needs_scratch = R"(
cluster: {preset: h100}
redistribute:
  source: {mesh: [16], placements: [Shard(1)]}
  target: {mesh: [2, 8], placements: [Replicate(), Shard(0)]}
  tensors: [{name: w, shape: [8000, 8000], dtype: int8, count: 1000}]
)";

struct Offered {
  const char* name;
  double seconds;
  Index scratch_bytes;
  int rounds;
  bool binding = false;
};

std::string chosen_of(const std::vector<Offered>& offers) {
  const JobPtr job = job_of(needs_scratch);
  std::map<std::string, double> times;
  Candidates candidates(
      *job, [&](const Job&, const Schedule& schedule) { return times[schedule.method]; },
      stated_caps(*job));
  for (const Offered& offer : offers) {
    times[offer.name] = offer.seconds;
    const Operation pack{OpKind::copy,
                         Lane::pack,
                         offer.rounds - 1,
                         {0, offer.scratch_bytes},
                         {0, Space::source, DType::int8},
                         {{0, Space::scratch, DType::int8}}};
    candidates.offer({.operations = {pack}, .method = offer.name}, offer.binding);
  }
  return std::move(candidates).choose()->method;
}

TEST(Candidates, WithinOnePercentLeastMemoryWinsAndThenFewestRounds) {
  EXPECT_EQ(chosen_of({{"fast", 1, 900, 5}, {"lean", 1.009, 100, 9}, {"slow", 1.011, 10, 1}}),
            "lean");
  EXPECT_EQ(chosen_of({{"lean", 1.009, 100, 9}, {"short", 1.008, 100, 4}, {"fast", 1, 900, 1}}),
            "short");
  EXPECT_EQ(chosen_of({{"lean", 1.009, 100, 9}, {"fast", 1, 900, 1}, {"faster", 0.995, 999, 1}}),
            "fast");
}

TEST(Candidates, NothingSlowerThanABindingOneIsChosen) {
  EXPECT_EQ(chosen_of({{"lean", 1.009, 100, 9}, {"ring", 1, 900, 5, true}}), "ring");
}

TEST(Fitting, AutoTakesNoMoreThanTheGpuHasLeft) {
  const auto most_extra = [](const std::string& memory) {
    const Plan plan = make_plan(job_of(needs_scratch, {"cluster.gpu.memory=" + memory}), "auto");
    return std::ranges::max(extra_bytes(*plan.job, plan.schedule));
  };
  EXPECT_GT(most_extra("80 GB"), 200'000'000);
  EXPECT_LE(most_extra("8.2 GB"), 200'000'000);
  // Where no plan can fit, there is still a plan.
  EXPECT_GT(most_extra("8000000001 B"), 1);
  EXPECT_GT(most_extra("7 GB"), 1);
}

}  // namespace
}  // namespace restitch::test
