// Layout files through every command.
#include <gmock/gmock.h>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/layout_files.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

class LayoutFileCommands : public testing::Test {
 protected:
  LayoutPair draw(int seed) {
    LayoutPair pair = random_layouts(seed);
    std::ignore = folder.write("s.json", pair.source.dump(1));
    std::ignore = folder.write("t.json", pair.target.dump());
    return pair;
  }

  TempFolder folder;
  std::string scenario = folder.write("sync.yaml", R"(
cluster: {gpus_per_node: 2}
weight_sync: {source: {layout: s.json}, target: {layout: t.json}})");
};

TEST_F(LayoutFileCommands, RandomLayoutsPassOnRealMemory) {
  for (int seed = 0; seed < 30; ++seed) {
    Index bytes = 0;
    for (const auto& [place, element] : elements_of_file(draw(seed).target))
      bytes += size_of(parse_dtype(std::get<0>(element)));
    const Outcome outcome =
        restitch({"validate", scenario, "--backend", "cpu", "--samples", "1", "--json"});
    ASSERT_EQ(outcome.status, 0) << seed << outcome.err << outcome.out;
    EXPECT_GE(outcome.json()["checked_bytes"], bytes) << seed;
  }
}

TEST_F(LayoutFileCommands, EveryCommandTakesThem) {
  const std::string plan = folder.path("plan.json");
  for (int seed = 0; seed < 6; ++seed) {
    const LayoutPair pair = draw(seed);
    const std::vector<std::vector<std::string>> commands{
        {"run", scenario, "--trace", folder.path("trace.json")},
        {"compare", scenario},
        {"layout", scenario},
        {"layout", scenario, "--json", "--rank", std::to_string(pair.source["ranks"].size())},
        {"layout", scenario, "--rank", std::to_string(pair.source["ranks"].size())},
        {"map", scenario},
        {"map", scenario, "--json"},
        {"plan", scenario, "-o", plan},
        {"verify", plan},
        {"export", plan, "--rank", "0", "-o", folder.path("export.json")},
        {"validate", plan, "--scale", "0.5", "--samples", "1"},
        {"layout", plan, "--side", "target", "-o", folder.path("again.json")}};
    for (const std::vector<std::string>& command : commands) {
      const Outcome outcome = restitch(command);
      EXPECT_EQ(outcome.status, 0) << seed << " " << command[0] << ": " << outcome.err;
    }
    EXPECT_EQ(elements_of_file(Json::parse(read_text(folder.path("again.json")))),
              elements_of_file(pair.target));
    EXPECT_EQ(Json::parse(read_text(folder.path("export.json")))["digest"],
              Json::parse(read_text(plan))["digest"]);
  }
}

TEST_F(LayoutFileCommands, ABatchRunsAgainWhenOneChanges) {
  for (const int seed : {1, 2}) {
    draw(seed);
    EXPECT_EQ(restitch({"batch", scenario, "-o", folder.path("out"), "--json"})
                  .json()["results"][0]["needed_bytes"],
              restitch({"run", scenario, "--json"}).json()["needed_bytes"]);
  }
}

TEST_F(LayoutFileCommands, BadUseHasStatusTwoAndLosesNothing) {
  const LayoutPair pair = draw(1);
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"layout", scenario, "--side", "source", "-o", folder.path("t.json")}, "t.json"},
      {{"plan", scenario, "-o", folder.path("t.json")}, "t.json"},
      {{"layout", scenario, "--side", "source"}, "give both --side"},
      {{"layout", "gradients", "--side", "source", "-o", folder.path("x.json")}, "is Partial"},
      {{"run", folder.path("t.json")}, "a layout file is one side of a job"},
      {{"run", scenario, "--set", "weight_sync.source.tp=2"}, "unknown key 'tp'"},
      {{"run", scenario, "--set", "weight_sync.source.layout=none.json"},
       "none.json: cannot read it"}};
  for (const auto& [command, message] : cases) {
    const Outcome outcome = restitch(command);
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_EQ(read_text(folder.path("t.json")), pair.target.dump());
}

}  // namespace
}  // namespace restitch::test
