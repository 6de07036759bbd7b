#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

/// One rank sends 50 kB to another over a NIC of 50 GB/s: 1 us.
const std::string one_send = R"(
cluster: {preset: ideal, gpus_per_node: 1}
collective: {op: broadcast, ranks: 0-1, size: 50 kB}
options: {strategy: direct}
)";
const std::string six_sends =
    one_send + "sweep: {collective.size: [50 kB, 100 kB, 150 kB], collective.root: [0, 1]}";

class BatchRuns : public testing::Test {
 protected:
  Outcome batch(const std::vector<std::string>& more = {}, const std::string& output = "out") {
    std::vector<std::string> words{"batch", folder.path("in put"), "-o", folder.path(output)};
    words.insert(words.end(), more.begin(), more.end());
    return restitch(words);
  }
  void give(const std::string& name, const std::string& text) {
    std::ignore = folder.write("in put/" + name, text);
  }
  Json results() { return Json::parse(read_text(folder.path("out/results.json"))).at("results"); }
  std::string all_files(const std::string& output) {
    return read_text(folder.path(output + "/results.json")) +
           read_text(folder.path(output + "/results.csv")) +
           read_text(folder.path(output + "/report.html"));
  }
  /// Runs a script in which $1 is the program, $2 the input folder and $3 the output folder.
  Outcome shell(const std::string& script) {
    return execute({"bash", "-c", script, "-", program("restitch"), folder.path("in put"),
                    folder.path("out")});
  }

  TempFolder folder;
};

TEST_F(BatchRuns, ASweepGivesEachPointItsOwnResult) {
  give("s\u00e9.yaml", six_sends);
  const Outcome outcome = batch({"--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json all = outcome.json().at("results");
  EXPECT_EQ(all, results());
  ASSERT_EQ(all.size(), 6);
  EXPECT_EQ(all[3]["point"], (Json{{"collective.size", "100 kB"}, {"collective.root", 1}}));
  EXPECT_EQ(all[3]["scenario"], "s\u00e9");
  for (const int point : {0, 2, 4})
    EXPECT_NEAR(all[point]["time_s"].get<double>(), (1 + point / 2.0) * 1e-6, 1e-11);
}

TEST_F(BatchRuns, ResultsAreTheSameForAnyJobsAndShards) {
  give("a.yaml", six_sends);
  give("deeper/b.YML", one_send);
  give("broken.yaml", "collective: [");
  batch({"--jobs", "1"}, "one");
  batch({"--jobs", "5"}, "five");
  EXPECT_EQ(all_files("five"), all_files("one"));
  shell(R"(for i in 0 1 2; do "$1" batch "$2" -o "$3" --shard $i/3 & done; wait)");
  EXPECT_EQ(all_files("out"), all_files("one"));
}

TEST_F(BatchRuns, AShardRunsItsShareAndCountsTheRest) {
  give("a.yaml", six_sends);
  EXPECT_THAT(batch({"--shard", "1/4"}).out, HasSubstr("2 ok, 0 failed, 4 pending (2 run now"));
  EXPECT_EQ(batch({"--shard", "7/8"}).status, 0);
  give("a.yaml", six_sends + "\nname: changed");
  EXPECT_THAT(batch({"--shard", "0/4"}).out, HasSubstr("2 ok, 0 failed, 4 pending"));
}

TEST_F(BatchRuns, AnIllegalPointIsRecordedAndTheRestGoOn) {
  give("a.yaml", one_send + "sweep: {collective.root: [0, 9, 1]}");
  give("b.yaml", "colective: {op: barrier, ranks: 0-1}");
  const Outcome outcome = batch();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.out, HasSubstr("FAILED a, collective.root=9: "));
  const Json all = results();
  ASSERT_EQ(all.size(), 4);
  EXPECT_THAT(all[1]["error"].get<std::string>(), HasSubstr("rank 9 is not among"));
  EXPECT_EQ(all[2]["verified"], true);
  EXPECT_THAT(all[3]["error"].get<std::string>(), HasSubstr("did you mean 'collective'?"));
}

TEST_F(BatchRuns, AHugeFileIsRefusedUnread) {
  give("a.yaml", one_send);
  std::filesystem::resize_file(folder.path("in put/a.yaml"), Index{3} << 30);
  EXPECT_THAT(batch().out, HasSubstr("the file is beyond the limit of 64 MiB"));
}

TEST_F(BatchRuns, ACrashIsRecordedAndTriedAgainNextTime) {
  // A limit on file size kills the worker that saves the point with the long name.
  give("a.yaml", one_send + "name: " + std::string(100'000, 'n'));
  give("b.yaml", one_send);
  EXPECT_EQ(shell(R"(ulimit -c 0 -f 64; "$1" batch "$2" -o "$3")").status, 3);
  EXPECT_THAT(results()[0]["error"].get<std::string>(), HasSubstr("crashed with signal"));
  EXPECT_EQ(results()[1]["verified"], true);
  EXPECT_THAT(batch().out, HasSubstr("2 ok, 0 failed (1 run now, 1 reused)"));
}

TEST_F(BatchRuns, AnUnmetExpectationFailsEveryTime) {
  give("a.yaml", six_sends + "\nexpect: {time_s: {max: 2.5 us}}");
  EXPECT_EQ(batch().status, 1);
  const Outcome again = batch();
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.out, HasSubstr("4 ok, 2 failed (0 run now, 6 reused)"));
}

TEST_F(BatchRuns, OnlyWhatChangedIsRunAgain) {
  const std::string config = R"("model_type": "llama", "num_hidden_layers": 1, "hidden_size": 8,
      "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": )";
  give("model/config.json", "{" + config + "64}");
  give("model/tokenizer.json", R"({"a": 0, "A": 1})");
  give("site.yaml", "cluster: {preset: ideal, gpus_per_node: 1}");
  give("a.yaml", one_send);
  give("b.yaml",
       "cluster: {from: site.yaml}\ncollective: {op: broadcast, ranks: 0-1, size: 50 kB}");
  give("c.yaml", R"(weight_sync: {model: model, source: {framework: fsdp2, gpus: 1},
      target: {framework: vllm, gpus: 1}})");
  EXPECT_THAT(batch().out, HasSubstr("3 ok, 0 failed (3 run now"));
  const Json before = results();

  give("a.yaml", "# a comment changes nothing" + one_send);
  EXPECT_THAT(batch().out, HasSubstr("(0 run now, 3 reused)"));
  give("site.yaml", "cluster: {preset: ideal, gpus_per_node: 1, nic: {bandwidth: 25 GB/s}}");
  give("model/config.json", "{" + config + "128}");
  EXPECT_THAT(batch().out, HasSubstr("(2 run now, 1 reused)"));
  EXPECT_DOUBLE_EQ(results()[1]["floor_s"].get<double>(), 2e-6);
  EXPECT_EQ(results()[2]["parameters"], before[2]["parameters"].get<Index>() + Index{2} * 64 * 8);
  EXPECT_THAT(batch({"--set", "name=other"}).out, HasSubstr("(3 run now, 0 reused)"));
}

TEST_F(BatchRuns, AChangedFamilyFileIsRunAgain) {
  const auto give_family = [&](int rows) {
    std::ignore = folder.write(
        "mine.yaml", fmt::format("{{version: 1, extends: decoder, blocks: {{layer: [{{linear: a, "
                                 "shape: [{}, hidden], cut: 0}}]}}}}",
                                 rows));
  };
  give("a.yaml", R"(weight_sync: {family: ../mine.yaml,
      model: {model_type: mine, num_hidden_layers: 1, hidden_size: 8, num_attention_heads: 2,
              intermediate_size: 8, vocab_size: 64},
      source: {framework: fsdp2, gpus: 1}, target: {framework: vllm, gpus: 1}})");
  give_family(4);
  EXPECT_THAT(batch().out, HasSubstr("1 ok, 0 failed (1 run now"));
  const Index before = results()[0]["parameters"];
  EXPECT_THAT(batch().out, HasSubstr("(0 run now, 1 reused)"));
  give_family(5);
  EXPECT_THAT(batch().out, HasSubstr("(1 run now, 0 reused)"));
  EXPECT_EQ(results()[0]["parameters"], before + 8);
}

TEST_F(BatchRuns, AnotherBuildRunsEverythingAgain) {
  give("a.yaml", one_send);
  batch();
  EXPECT_THAT(
      shell(R"(cp "$1" "$3/other" && echo x >>"$3/other" && "$3/other" batch "$2" -o "$3")").out,
      HasSubstr("(1 run now, 0 reused)"));
}

TEST_F(BatchRuns, ADamagedPointIsRunAgain) {
  give("a.yaml", six_sends);
  batch();
  const std::string whole = all_files("out");
  shell(R"(points=("$3"/.points/*.json); truncate -s 40 "${points[0]}"; : >"${points[1]}")");
  const std::string draft = folder.write("out/results.csv.123.part", "of a killed batch");
  EXPECT_THAT(batch().out, HasSubstr("(2 run now, 4 reused)"));
  EXPECT_FALSE(std::filesystem::exists(draft));
  EXPECT_EQ(all_files("out"), whole);
}

TEST_F(BatchRuns, AKilledBatchKeepsItsFinishedPoints) {
  // Nobody ever writes to the pipe, so the batch cannot get past its second file.
  give("a.yaml", six_sends);
  give("b.yaml", "cluster: {from: pipe}\ncollective: {op: barrier, ranks: 0-1}");
  const Outcome killed = shell(R"(mkfifo "$2/pipe"; "$1" batch "$2" -o "$3" &
      until [[ $(ls "$3/.points" | grep -c 'json$') == 6 ]]; do kill -0 $! || exit 1; sleep 0.02; done
      kill -KILL $!; wait $!; status=$?; rm "$2/pipe"; exit $status)");
  EXPECT_EQ(killed.status, 128 + 9);
  give("pipe", "cluster: {preset: ideal}");
  EXPECT_THAT(batch().out, HasSubstr("7 ok, 0 failed (1 run now, 6 reused)"));
}

TEST_F(BatchRuns, ItsOwnOutputIsNoInput) {
  give("a.yaml", one_send);
  batch({}, "in put");
  EXPECT_THAT(batch({}, "in put").out, HasSubstr("1 ok, 0 failed (0 run now, 1 reused)"));
}

TEST_F(BatchRuns, NamesAreNoFormulasInCsv) {
  give("a.yaml", one_send + R"(sweep: {name: ['=SUM(1,"2")', ' @x', '-1+1', '+x', -1]})");
  batch();
  const std::string csv = read_text(folder.path("out/results.csv"));
  EXPECT_THAT(csv, testing::StartsWith("scenario,name,status,strategy,verified,time_s,"));
  for (const std::string field : {R"x("'=SUM(1,""2"")")x", "' @x", "'-1+1", "'+x"})
    EXPECT_THAT(csv, HasSubstr(fmt::format("\n{0},{0},ok,direct,true,", field)));
  EXPECT_THAT(csv, HasSubstr("\n'-1,-1,ok,"));
}

TEST_F(BatchRuns, BadArgumentsAreRefusedBeforeAnyWork) {
  give("notes.txt", "");
  EXPECT_THAT(batch().err, HasSubstr("there is no scenario here"));
  give("a.yaml", one_send);
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"--shard", "2/2"}, "shards count from 0, so the last is 1/2"},
      {{"--shard", "1"}, "write it as I/N"},
      {{"--shard", "0/0"}, "at least 1"},
      {{"--jobs", "0"}, "--jobs: 0 is too small"},
      {{"absent.yaml"}, "absent.yaml: cannot read it"}};
  for (const auto& [words, message] : cases) {
    const Outcome outcome = batch(words);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_FALSE(std::filesystem::exists(folder.path("out")));
  EXPECT_THAT(batch({}, "in put/a.yaml").err, HasSubstr("cannot make this the output folder"));
}

}  // namespace
}  // namespace restitch::test
