// Times under NCCL's untouched defaults, worked out by hand.
#include <gtest/gtest.h>

#include "sim/simulate.hpp"
#include "tests/support/harness.hpp"

namespace restitch {
namespace {

Report report_of_direct(std::string_view scenario, bool defaults) {
  const sim::Run run = sim::run(test::job_of(scenario, {std::string("cluster.nccl.defaults=") +
                                                        (defaults ? "true" : "false")}),
                                "direct");
  return make_report(run.plan, run.trace);
}

TEST(NcclDefaults, AMessageLeavesByTheReceiversRail) {
  // Ranks 0 and 1 each send 1 GB to rail 0 of another node.
  constexpr std::string_view scenario = R"(
cluster: {preset: ideal, gpus_per_node: 2}
redistribute:
  source: {mesh: [2], placements: [Shard(0)]}
  target: {mesh: [2], ranks: [2, 4], placements: [Shard(0)]}
  tensors: [{name: w, shape: [2000000000], dtype: uint8}])";
  EXPECT_NEAR(report_of_direct(scenario, false).time_s, 1 / 50.0, 1e-9);
  const Report pxn = report_of_direct(scenario, true);
  EXPECT_NEAR(pxn.time_s, 2 / 50.0, 1e-9);
  EXPECT_EQ(pxn.nvlink_bytes, 1'000'000'000);
}

TEST(NcclDefaults, APairHasOneChannelInALargeCommunicator) {
  const auto seconds = [](int ranks, bool defaults) {
    return report_of_direct(
               "cluster: {preset: ideal, gpus_per_node: 1, nic: {pair_rate: 39.5 GB/s}}\n"
               "collective: {op: send_recv, size: 1 GB, ranks: 0-" +
                   std::to_string(ranks - 1) + "}",
               defaults)
        .time_s;
  };
  EXPECT_NEAR(seconds(64, true), 1 / 39.5, 1e-9);
  EXPECT_NEAR(seconds(65, true), 1 / 15.0, 1e-9);
  EXPECT_NEAR(seconds(65, false), 1 / 39.5, 1e-9);
}

TEST(NcclDefaults, NetworkAndNvlinkTakeTurns) {
  // Rank 0 sends 1 GB to its neighbour and 1 GB to the next node.
  constexpr std::string_view scenario = R"(
cluster: {preset: ideal, gpus_per_node: 2}
redistribute:
  source: {mesh: [1], placements: [R]}
  target: {mesh: [2], placements: [Shard(0)]}
  tensors: [{name: w, shape: [2000000000], dtype: uint8}])";
  EXPECT_NEAR(report_of_direct(scenario, false).time_s, 1 / 50.0, 1e-9);
  EXPECT_NEAR(report_of_direct(scenario, true).time_s, 1 / 50.0 + 1 / 450.0, 1e-9);
}

TEST(NcclBuffers, AreCountedForEachNvlinkPeer) {
  const auto bytes = [](const std::string& ranks) {
    return report_of_direct("collective: {op: all_to_all, size: 1 MiB, ranks: " + ranks + "}",
                            false)
        .nccl_buffer_bytes;
  };
  EXPECT_NEAR(bytes("0-7"), 3.3e9, 7);
  EXPECT_EQ(bytes("[0, 8]"), 0);
}

}  // namespace
}  // namespace restitch
