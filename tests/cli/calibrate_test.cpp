#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "restitch/base/files.hpp"
#include "restitch/calibrate/nccl_log.hpp"
#include "tests/support/harness.hpp"

namespace restitch {
namespace {

using testing::HasSubstr;

/// An all-gather of one H100 on each of two nodes, at `rate` bytes per microsecond on the wire.
std::string all_gather_log(double rate, std::string_view title = "all_gather_perf") {
  std::string log = title.empty() ? "" : fmt::format("# Collective test starting: {}\n", title);
  log +=
      "# Using devices\n"
      "#  Rank  0 Group  0 Pid 1 on a device  0 [0x1b] NVIDIA H100 80GB HBM3\n"
      "#  Rank  1 Group  0 Pid 2 on b device  0 [0x1b] NVIDIA H100 80GB HBM3\n";
  for (Index bytes = 1 << 20; bytes <= 1 << 30; bytes *= 2) {
    const double time = 40 + bytes / 2.0 / rate;
    log +=
        fmt::format("{0} {1} float none -1 {2:.1f} {3:.2f} {4:.2f} 0 {2:.1f} {3:.2f} {4:.2f} 0\n",
                    bytes, bytes / 8, time, bytes / time / 1e3, bytes / time / 2e3);
  }
  return log + "# Out of bounds values : 0 OK\n";
}

LogRow only_row(std::string_view log) {
  const std::vector<LogRun> runs = parse_nccl_log(log, "log");
  EXPECT_EQ(runs.size(), 1);
  EXPECT_EQ(runs.at(0).rows.size(), 1);
  return runs.at(0).rows.at(0);
}

TEST(NcclLog, ReadsTheColumnsOfEveryVersion) {
  for (const char* row : {"4096 1024 float 35 0.12 0.10 N/A 34.8 0.12 0.10 N/A",
                          "4096 1024 float 0 35.00 0.12 0.10 2e-07 34.8 0.12 0.10 2e-07",
                          "4096 1024 float sum 35.00 0.12 0.10 0e+00 34.8 0.12 0.10 0e+00",
                          " 0:  4096 1024 float none -1 35.00 0.12 0.10 0 34.8 0.12 0.10 N/A",
                          "[1,0]<stdout>:   4096 1024 float sum -1 3.5e+01 0.12 0.10 0"}) {
    const LogRow read = only_row(row);
    EXPECT_EQ(read.bytes, 4096) << row;
    EXPECT_DOUBLE_EQ(read.seconds, 35e-6) << row;
    EXPECT_DOUBLE_EQ(read.bus_bandwidth, 0.1e9) << row;
  }
}

TEST(NcclLog, JoinsARowThatNcclCutApart) {
  const LogRow row = only_row(
      "#  Rank  0 Group  0 Pid 1 on 7f3a device  0 [0x1b] NVIDIA H100\n"
      "  4096  2048  half  max  37f3a:1:1 [0] NCCL INFO Reduce: 4096 Bytes -> Algo RING\n"
      "7f3a:1:1 [0] NCCL INFO 1 2 3\n"
      "  35.00  0.12  0.10  0other:1:1 [0] NCCL INFO comm\n"
      "  34.80  0.12  0.10  0\n");
  EXPECT_EQ(row.root, 3);
  EXPECT_EQ(row.dtype, DType::float16);
  EXPECT_EQ(row.reduce, ReduceOp::max);
  EXPECT_DOUBLE_EQ(row.seconds, 35e-6);
}

TEST(NcclLog, KeepsRunsApart) {
  const auto runs =
      parse_nccl_log(all_gather_log(1e4) + "# Collective test concluded: all_gather_perf\n" +
                         all_gather_log(1e4, "") + "+ srun ./build/alltoall_perf -b 1M\n" +
                         all_gather_log(1e4, ""),
                     "log");
  ASSERT_EQ(runs.size(), 3);
  EXPECT_EQ(runs[0].op, CollectiveOp::all_gather);
  EXPECT_EQ(runs[1].op, std::nullopt);
  EXPECT_EQ(runs[2].op, CollectiveOp::all_to_all);
  EXPECT_THAT(runs[2].hosts, testing::ElementsAre("a", "b"));
  EXPECT_EQ(runs[2].rows.size(), 11);
}

class Calibrate : public testing::Test {
 protected:
  test::Outcome calibrate(const std::string& log, std::vector<std::string> more = {}) {
    more.insert(more.begin(), {"calibrate", log, "-o", folder_.path("cluster.yaml"), "--json"});
    return test::restitch(more);
  }

  /// What a scenario that uses the cluster file predicts, in microseconds.
  double predict(std::string_view op, int ranks, Index bytes) {
    const std::string scenario = folder_.write(
        "scenario.yaml",
        fmt::format(
            "cluster: {{from: cluster.yaml}}\ncollective: {{op: {}, ranks: 0-{}, size: {}}}", op,
            ranks - 1, bytes));
    const test::Outcome run = test::restitch({"run", scenario, "--strategy", "nccl", "--json"});
    return run.json().at("time_s").get<double>() * 1e6;
  }

  test::TempFolder folder_;
};

TEST_F(Calibrate, KeepsTheClusterFileThatItStartsFrom) {
  const std::string start = folder_.write("cluster.yaml", "cluster: {preset: h100}");
  const test::Outcome outcome =
      calibrate(folder_.write("log", all_gather_log(24e3)), {"--set", "cluster.from=" + start});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(test::execute({"cat", start}).out, "cluster: {preset: h100}");
}

TEST_F(Calibrate, FollowsSlowerAndFasterNetworks) {
  for (const double rate : {3e3, 24e3, 95e3}) {
    const test::Outcome outcome = calibrate(folder_.write("log", all_gather_log(rate)));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Json run = outcome.json().at("runs").at(0);
    EXPECT_GT(run.at("median_error_before"), 0.4);
    EXPECT_LT(run.at("median_error_after"), 0.03);
    EXPECT_NEAR(predict("all_gather", 2, 1 << 30) / (40 + (1 << 29) / rate), 1, 0.02) << rate;
  }
}

TEST_F(Calibrate, LeavesGivenKeysAloneAndSaysWhatThatCosts) {
  const Json result = calibrate(folder_.write("log", all_gather_log(95e3)),
                                {"--set", "cluster.nic.bandwidth=400 Gb/s"})
                          .json();
  EXPECT_FALSE(result.at("fitted").contains("nic.bandwidth"));
  EXPECT_THAT(result.at("notes").dump(), HasSubstr("still off"));
}

TEST_F(Calibrate, RefusesLogsThatItCannotTrustAndKeepsTheOldFile) {
  const std::string good = all_gather_log(24e3);
  const std::string row = "4096 512 float none -1 35.0 0.12 0.06 0 35.0 0.12 0.06";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no usable rows"},
      {"0 0 float none -1 0.14 0.00 0.00 0\nTest NCCL failure", "no usable rows"},
      {good + row + " 12\n", "log:17: nccl-tests reports wrong values"},
      {good + "# Out of bounds values : 3 FAILED\n", "wrong values"},
      {all_gather_log(24e3, ""), "--op"},
      {all_gather_log(24e3, "broadcast_perf"), "busbw is 0.500 times algbw"},
      {all_gather_log(24e3, "hypercube_perf"), "unknown collective"},
      {"# Collective test starting: all_gather_perf\n" + row, "lists no devices"}};
  const std::string output = folder_.write("cluster.yaml", "old");
  for (const auto& [log, message] : cases) {
    const test::Outcome outcome = calibrate(folder_.write("log", log));
    EXPECT_EQ(outcome.status, 2) << log;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_EQ(read_text(output), "old");
}

TEST_F(Calibrate, PredictsTheLargestSizesOfRealLogs) {
  if (!test::shared_path("samples")) GTEST_SKIP() << "the shared folder is absent";
  struct Row {
    const char* log;
    const char* op;
    int ranks;
    Index bytes;
    double microseconds;
  };
  const char* five = "new_h100_10node_five_collectives";
  for (const Row& row :
       std::vector<Row>{{"old_a100_all_gather", "all_gather", 8, 8589934592, 33646},
                        {"old_a100_alltoall", "all_to_all", 8, 8589934592, 33508},
                        {"old_a100_broadcast", "broadcast", 8, 8589934592, 36896},
                        {"mid_p4d_2node_scatter_nccl_info", "scatter", 16, 2147483648, 24982},
                        {"new_h100_4gpu_rows_split_by_info", "all_reduce", 4, 8589934592, 35322.8},
                        {five, "all_reduce", 80, 17179869184, 105854},
                        {five, "all_gather", 80, 17179868160, 52314.1},
                        {five, "all_to_all", 80, 17179868160, 336737},
                        {five, "send_recv", 80, 17179869184, 1128428}}) {
    const auto log = test::shared_path(fmt::format("samples/{}.log", row.log));
    ASSERT_EQ(calibrate(log->string(), {"--op", row.op}).status, 0) << row.log;
    EXPECT_NEAR(predict(row.op, row.ranks, row.bytes) / row.microseconds, 1, 0.1) << row.log;
  }
}

TEST_F(Calibrate, BlamesTheNetworkForASlowRunOnSeveralNodes) {
  const auto log = test::shared_path("samples/mid_p4d_2node_scatter_nccl_info.log");
  if (!log) GTEST_SKIP() << "the shared folder is absent";
  ASSERT_EQ(calibrate(log->string(), {"--op", "scatter"}).status, 0);
  // Eight A100s take 4336 us for this, whatever their network.
  EXPECT_NEAR(predict("all_to_all", 8, 1 << 30) / 4336, 1, 0.15);
}

TEST_F(Calibrate, ReadsTheTableOfASizeSweep) {
  const std::string scenario = test::source_path("scenarios/collectives/nccl-tests-sweep.yaml");
  const std::string table = test::restitch({"run", scenario}).out;
  const Json results = test::restitch({"run", scenario, "--json"}).json().at("results");
  const LogRun run = parse_nccl_log(table, "table").at(0);
  ASSERT_EQ(run.rows.size(), results.size());
  const LogRow& last = run.rows.back();
  EXPECT_EQ(last.bytes, Index{4} << 30);
  EXPECT_NEAR(last.seconds / results.back().at("time_s").get<double>(), 1, 1e-4);
  EXPECT_NEAR(last.bus_bandwidth * last.seconds / last.bytes, 1.875, 1e-3);
}

}  // namespace
}  // namespace restitch
