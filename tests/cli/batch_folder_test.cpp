// Several batches in one output folder.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::ElementsAre;

class BatchFolder : public testing::Test {
 protected:
  void give(const std::string& file, const std::string& name, const std::string& more = "") {
    std::ignore = folder.write(file, "collective: {op: barrier, ranks: 0-1}\nname: " + name + more);
  }

  /// Runs a script in the folder, where `batch` is the command with the output folder `out`.
  Outcome shell(const std::string& script) {
    return execute(
        {"bash", "-c",
         R"(cd "$2"; r=$1 out=$2/out; batch() { "$r" batch "$@" -o "$out"; }; )" + script, "-",
         program("restitch"), folder.path()});
  }

  /// The scenarios that the folder lists after a script.
  std::vector<std::string> after(const std::string& script) {
    const Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const Json document = Json::parse(read_text(folder.path("out/results.json")));
    std::vector<std::string> names;
    for (const Json& result : document.at("results")) names.push_back(result.at("scenario"));
    EXPECT_EQ(std::ranges::count(read_text(folder.path("out/results.csv")), '\n'),
              names.size() + 1);
    for (const std::string& name : names)
      EXPECT_THAT(read_text(folder.path("out/report.html")), testing::HasSubstr("<td>" + name));
    return names;
  }

  TempFolder folder;
};

TEST_F(BatchFolder, EachBatchReplacesOnlyItsOwnResults) {
  give("one/s.yaml", "a");
  give("one/t.yaml", "b");
  give("two/s.yaml", "c", "\nsweep: {collective.ranks: [0-1, 0-3]}");
  EXPECT_THAT(after("cd one; batch .; cd ../two; batch ."), ElementsAre("c", "c", "a", "b"));
  give("one/s.yaml", "d");
  EXPECT_THAT(after("batch one/s.yaml"), ElementsAre("d", "c", "c", "b"));
  EXPECT_THAT(after("rm one/t.yaml two/s.yaml; batch one"), ElementsAre("d", "c", "c"));
  EXPECT_THAT(read_text(folder.path("out/results.csv")), testing::HasSubstr("\nc,0-3,ok,"));
}

TEST_F(BatchFolder, OtherSettingsOrAnotherPipeAreAnotherBatch) {
  give("s.yaml", "a");
  give("t.yaml", "c");
  EXPECT_THAT(after("batch s.yaml; batch s.yaml --set name=b; batch s.yaml --set name=b"),
              ElementsAre("b", "a"));
  EXPECT_THAT(read_text(folder.path("out/results.csv")), testing::HasSubstr(",name=b,"));
  EXPECT_THAT(after("rm -r out; cat s.yaml | batch -; cat t.yaml | batch -; batch <(cat t.yaml)"),
              ElementsAre("c", "a"));
  EXPECT_THAT(after("rm -r out; batch walkthrough; cd out; batch walkthrough"), testing::SizeIs(1));
}

TEST_F(BatchFolder, ABatchTellsOfItselfAlone) {
  give("bad.yaml", "bad", "\nexpect: {time_s: {min: 1 s}}");
  give("good.yaml", "good");
  EXPECT_EQ(shell("batch bad.yaml").status, 1);
  const Outcome outcome = shell("batch good.yaml --json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.json().at("results").size(), 1);
  EXPECT_THAT(shell("batch good.yaml").out,
              testing::HasSubstr("kept in the folder: 1\nPoints: 1 ok, 0 failed (0 run now"));
}

TEST_F(BatchFolder, BatchesAndShardsMayRunSideBySide) {
  for (const std::string name : {"a", "b", "c"})
    give(name + ".yaml", name, "\nsweep: {collective.ranks: [0-1, 0-3]}");
  EXPECT_THAT(
      after("for f in ?.yaml; do for i in 0 1; do batch $f --shard $i/2 & done; done; wait"),
      testing::UnorderedElementsAre("a", "a", "b", "b", "c", "c"));
}

TEST_F(BatchFolder, TheFolderOrTheWholeProjectMayMove) {
  give("p/s.yaml", "a");
  EXPECT_THAT(after("out=$2/p/out batch p/s.yaml; mv p q; out=$2/q/out batch q/s.yaml;"
                    "mv q/out out; batch q/s.yaml"),
              ElementsAre("a"));
}

TEST_F(BatchFolder, ResultsWithoutAnIndexAreKeptToo) {
  give("s.yaml", "a");
  give("t.yaml", "b");
  give("u.yaml", "c");
  EXPECT_THAT(after("batch s.yaml t.yaml; rm out/.points/index; batch t.yaml u.yaml"),
              ElementsAre("b", "c", "a"));
  EXPECT_THAT(after("truncate -s 50 out/.points/index; batch u.yaml"), ElementsAre("c", "b", "a"));
  EXPECT_THAT(after("batch s.yaml"), ElementsAre("a", "c", "b"));
  const Outcome newer = shell(R"(echo '{"version": 2}' >out/.points/index; batch s.yaml)");
  EXPECT_EQ(newer.status, 2);
  EXPECT_THAT(newer.err, testing::HasSubstr("a newer Restitch wrote this"));
}

}  // namespace
}  // namespace restitch::test
