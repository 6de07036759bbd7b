#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "restitch/base/files.hpp"
#include "restitch/calibrate/nccl_log.hpp"
#include "restitch/planner/collective/nccl.hpp"
#include "restitch/scenario/sections.hpp"
#include "restitch/tensor/collective.hpp"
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

/// One row of 8 GiB, with no list of devices.
std::string large_row(int ranks, CollectiveOp op, double microseconds) {
  const double algbw = (Index{8} << 30) / microseconds / 1e3;
  return fmt::format("# Collective test starting: {}_perf\n{} 1 float {:.1f} {:.2f} {:.2f} 0\n",
                     name_of(op), Index{8} << 30, microseconds, algbw,
                     algbw * bus_factor(op, ranks));
}

TEST_F(Calibrate, ChangesOnlyTheRateThatARunShows) {
  using enum CollectiveOp;
  struct Case {
    const char* preset;
    CollectiveOp op;
    int ranks;
    double slower;  // than the preset
    std::vector<std::string> changed;
  };
  for (const Case& each : std::vector<Case>{
           {"h100", all_gather, 8, 1.005, {}},
           {"h100", all_gather, 8, 1.2, {"nvlink.efficiency"}},
           {"h100", all_reduce, 8, 1.15, {"nccl.nvls_efficiency"}},
           {"h100", all_reduce, 8, 2, {"nvlink.efficiency"}},
           {"h100", all_to_all, 8, 1.15, {"nccl.all_to_all_efficiency"}},
           {"h100", all_reduce, 16, 3, {"nic.efficiency"}},
           {"h100", all_reduce, 16, 0.7, {}},  // no NIC could do that
           {"h100", send_recv, 16, 2, {"nic.pair_rate"}},
           {"b300", send_recv, 16, 2, {"nic.pair_rate"}},
           {"b300", all_reduce, 8, 1.1, {"nccl.nvls_rate"}},
           {"b300", all_reduce, 8, 0.85, {"nccl.nvls_efficiency", "nccl.nvls_rate"}},
           {"h100", all_reduce, 8, 1.24, {"nccl.nvls_efficiency"}},  // a ring's time: NVLS is off
           {"mi300x", all_gather, 4, 1.2, {"nvlink.efficiency", "nvlink.pair_rate"}},
           {"gb300-nvl72", all_to_all, 64, 2, {"nvlink.efficiency"}},
           {"gb200-nvl72", all_reduce, 144, 1.1, {"nccl.tree_efficiency"}}}) {
    SCOPED_TRACE(
        fmt::format("{} {} {} {}", each.preset, name_of(each.op), each.ranks, each.slower));
    std::ignore =
        folder_.write("cluster.yaml", fmt::format("cluster: {{preset: {}}}", each.preset));
    const double time = each.slower * predict(name_of(each.op), each.ranks, Index{8} << 30);
    const int nodes = ceil_div(each.ranks, cluster_preset(each.preset).gpus_per_node);
    const Json result =
        calibrate(folder_.write("log", large_row(each.ranks, each.op, time)),
                  {fmt::format("--set=cluster={{preset: {}, nodes: {}, gpus_per_node: {}}}",
                               each.preset, nodes, each.ranks / nodes)})
            .json();
    std::vector<std::string> changed;
    for (const auto& item : result.at("fitted").items()) changed.push_back(item.key());
    EXPECT_EQ(changed, each.changed);
    const bool explained = each.slower > 0.8;
    if (explained) {
      EXPECT_NEAR(predict(name_of(each.op), each.ranks, Index{8} << 30) / time, 1, 0.035);
    } else {
      EXPECT_THAT(result.at("notes").dump(), HasSubstr("log:2 stays unexplained"));
    }
  }
}

TEST_F(Calibrate, SaysWhichRunWouldSettleEachGuess) {
  const Json result = calibrate(folder_.write("log", all_gather_log(24e3))).json();
  std::map<std::string, std::string> guesses;
  for (const Json& guess : result.at("guesses")) guesses[guess.at("key")] = guess.at("run");
  EXPECT_THAT(guesses["nvlink.efficiency"], HasSubstr("all_gather_perf on one node"));
  EXPECT_THAT(guesses["nic.pair_rate"], HasSubstr("sendrecv_perf on two nodes"));
  EXPECT_FALSE(guesses.contains("nic.efficiency"));
  EXPECT_THAT(result.at("fitted").dump(), testing::Not(HasSubstr("nvlink")));
  const std::string file = read_text(folder_.path("cluster.yaml"));
  EXPECT_THAT(file, HasSubstr("# nvlink.latency is a guess"));
  // One GPU of each node ran, which does not count the node's NICs.
  EXPECT_THAT(file, testing::Not(HasSubstr(" per_node")));
}

TEST_F(Calibrate, RecoversAClusterFromTheRunsThatItAsksFor) {
  const std::string truth =
      "preset: h100, nvlink: {efficiency: 0.6, latency: 2 us}, host: {per_bucket: 9 us}, "
      "nic: {efficiency: 0.6, latency: 20 us, pair_rate: 15 GB/s}";
  std::string log;
  for (const auto& [op, nodes, per_node] :
       std::vector<std::tuple<std::string, int, int>>{{"all_gather", 1, 8},
                                                      {"all_reduce", 1, 8},
                                                      {"all_reduce", 1, 2},
                                                      {"all_reduce", 2, 1},
                                                      {"all_gather", 2, 8},
                                                      {"send_recv", 2, 8}}) {
    log += fmt::format("# Collective test starting: {}_perf\n", op);
    for (int rank = 0; rank < nodes * per_node; ++rank)
      log += fmt::format("# Rank {} Pid 1 on n{} device 0 [0] H100\n", rank, rank / per_node);
    for (Index bytes = 1024; bytes <= Index{4} << 30; bytes *= 4) {
      const JobPtr job = test::job_of(fmt::format(
          "cluster: {{{}, gpus_per_node: {}}}\ncollective: {{op: {}, ranks: 0-{}, size: {}}}",
          truth, per_node, op, nodes * per_node - 1, bytes));
      const NcclCall call = describe_call(job->topology, *job->workload().collective);
      const double time = predict_nccl(job->cluster(), call).seconds * 1e6;
      log += fmt::format("{} 1 float {:.2f} {:.2f} {:.2f} 0\n", bytes, time, bytes / time / 1e3,
                         bytes / time / 1e3 * bus_factor(call.op, call.ranks));
    }
  }
  ASSERT_EQ(calibrate(folder_.write("log", log)).status, 0);
  const Cluster found = read_cluster(parse_document("from: cluster.yaml", "test"), folder_.path());
  EXPECT_NEAR(found.nvlink.efficiency, 0.6, 0.02);
  EXPECT_NEAR(found.nic.efficiency, 0.6, 0.02);
  EXPECT_NEAR(found.nic.pair_rate, 15e9, 0.5e9);
  EXPECT_NEAR(found.nvlink.latency, 2e-6, 0.2e-6);
  EXPECT_NEAR(found.nic.latency, 20e-6, 2e-6);
  EXPECT_NEAR(found.host.per_bucket, 9e-6, 1e-6);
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
