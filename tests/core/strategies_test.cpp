#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/strategy.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/naive_run.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::test {
namespace {

class EveryStrategy : public testing::TestWithParam<const char*> {};

TEST_P(EveryStrategy, MovesEveryElementOfRandomLayouts) {
  int planned = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    const std::string scenario = random_scenario(seed);
    SCOPED_TRACE(scenario);
    try {
      ASSERT_EQ(naive_run(make_plan(job_of(scenario), GetParam())), "");
      ++planned;
    } catch (const NotApplicable&) {
      continue;
    } catch (const CheckFailed& error) {
      FAIL() << error.what();
    }
  }
  const std::string strategy = GetParam();
  EXPECT_GE(planned, strategy == "dtensor" ? 20 : strategy == "nccl-m2n" ? 40 : 150);
}

INSTANTIATE_TEST_SUITE_P(Strategies, EveryStrategy,
                         testing::Values("auto", "etha", "direct", "gather-broadcast",
                                         "stripe-gather", "nccl-m2n", "dtensor"));

TEST(DTensor, TakesPyTorchsSteps) {
  const auto placements = [](const Json& list) {
    std::vector<Placement> parsed;
    for (const Json& text : list) parsed.push_back(parse_placements(text.get<std::string>()).at(0));
    return parsed;
  };
  const std::vector<Json> lines = json_lines("dtensor_redistribute.jsonl");
  ASSERT_EQ(lines.size(), 100U);
  for (const Json& line : lines) {
    const std::vector<DTensorStep> steps = dtensor_steps(
        placements(line["source"]), placements(line["target"]), line["mesh"].get<Shape>());
    ASSERT_EQ(steps.size(), line["steps"].size()) << line;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Json& wanted = line["steps"][i];
      EXPECT_EQ(steps[i].mesh_dim, wanted["mesh_dim"].get<int>()) << line;
      EXPECT_EQ((std::vector{steps[i].from, steps[i].to}),
                placements(Json::array({wanted["from"], wanted["to"]})))
          << line;
    }
  }
}

}  // namespace
}  // namespace restitch::test
