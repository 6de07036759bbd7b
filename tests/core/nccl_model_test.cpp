#include <fmt/core.h>
#include <gmock/gmock.h>

#include "restitch/calibrate/fit.hpp"
#include "restitch/planner/collective/nccl.hpp"
#include "restitch/planner/strategy.hpp"
#include "tests/support/harness.hpp"

namespace restitch {
namespace {

JobPtr nccl_job(std::string_view cluster, std::string_view section) {
  return test::job_of(fmt::format("cluster: {{{}}}\ncollective: {{{}}}", cluster, section));
}

LibraryCall predicted(std::string_view cluster, std::string_view section,
                      std::string_view strategy = "nccl") {
  return make_plan(nccl_job(cluster, section), strategy).schedule.library.value();
}

TEST(NcclModel, IsTheTextbookFormulaOnAnIdealCluster) {
  const std::vector<std::pair<std::string, double>> seconds{
      {"op: all_reduce, ranks: 0-7", 1.75 / 450},
      {"op: all_gather, ranks: 0-31", 31.0 / 32 / 400},
      {"op: broadcast, ranks: 0-15", 1.0 / 400},
      {"op: all_to_all, ranks: 0-31", 0.75 / 50},
      {"op: send_recv, ranks: 0-15", 1.0 / 50},
      {"op: gather, ranks: 0-15", 0.5 / 50},
      {"op: scatter, ranks: 0-15", 14.0 / 16 / 450},
      {"op: all_reduce, ranks: 0-15", 2.0 / 450}};
  for (const auto& [section, expected] : seconds) {
    EXPECT_NEAR(predicted("preset: ideal", section + ", size: 1 GB").seconds, expected, 1e-9)
        << section;
  }
}

TEST(NcclModel, CountsTheBytesOfARing) {
  // 32 links of 31 blocks each, and four of the links cross the network.
  const LibraryCall call = predicted("preset: ideal", "op: all_gather, ranks: 0-31, size: 3200");
  EXPECT_EQ(call.network_bytes, 4 * 3100);
  EXPECT_EQ(call.nvlink_bytes, 28 * 3100);
}

TEST(NcclModel, ChoosesAsNcclDoes) {
  const auto choice = [](std::string_view cluster, std::string_view rest) {
    return predicted(cluster, fmt::format("op: all_reduce, {}", rest)).algorithm;
  };
  EXPECT_EQ(choice("preset: h100", "ranks: 0-7, size: 1 KiB"), "ring, LL");
  EXPECT_EQ(choice("preset: h100", "ranks: 0-3, size: 1 GiB"), "ring, Simple");
  EXPECT_EQ(choice("preset: h100", "ranks: 0-7, size: 1 GiB"), "NVLS, Simple");
  EXPECT_EQ(choice("preset: h100", "ranks: 0-7, size: 1 GiB, reduce: prod"), "ring, Simple");
  EXPECT_EQ(choice("preset: h100", "ranks: 0-15, size: 1 GiB"), "NVLS tree, Simple");
  EXPECT_EQ(choice("preset: a100", "ranks: 0-255, size: 1 KiB"), "tree, LL");
}

TEST(NcclModel, IsNearMeasuredTimes) {
  struct Measured {
    const char* cluster;
    const char* section;
    double microseconds;  // from tests/data
  };
  for (const Measured& row : std::vector<Measured>{
           {"preset: a100", "op: broadcast, ranks: 0-7, size: 1 GiB", 4769},
           {"preset: h100", "op: all_gather, ranks: 0-7, size: 4 GiB", 10579},
           {"preset: h100", "op: all_reduce, ranks: 0-79, size: 16 GiB", 105854},
           {"preset: h100", "op: all_to_all, ranks: 0-79, size: 1 GiB", 21160},
           {"preset: h100, nic: {per_node: 32, bandwidth: 100 Gb/s}",
            "op: all_reduce, ranks: 0-15, size: 4 GiB", 17286},
           {"preset: gb200-nvl72", "op: all_reduce, ranks: 0-71, size: 8 GiB", 20299},
           // From oracle-quickstart/oci-gpu-quickstarts and oci-hpc-oke.
           {"preset: b300", "op: all_to_all, ranks: 0-7, size: 8 GiB", 11126},
           {"preset: b300", "op: all_reduce, ranks: 0-15, size: 16 GiB", 42007},
           {"preset: gb300-nvl72", "op: all_reduce, ranks: 0-3, size: 16 GiB", 37610},
           {"preset: gb300-nvl72", "op: all_reduce, ranks: 0-7, size: 16 GiB", 35722},
           {"preset: gb300-nvl72", "op: all_reduce, ranks: 0-63, size: 16 GiB", 36350},
           {"preset: mi300x", "op: all_reduce, ranks: 0-15, size: 16 GiB", 89885},
           {"preset: mi355x", "op: all_to_all, ranks: 0-7, size: 16 GiB", 41593},
           {"preset: mi355x", "op: all_reduce, ranks: 0-15, size: 16 GiB", 86980}}) {
    EXPECT_NEAR(predicted(row.cluster, row.section).seconds * 1e6 / row.microseconds, 1, 0.05)
        << row.section;
  }
}

TEST(NcclModel, GrowsWithSizeAndStaysAboveTheFloorUnaided) {
  for (const std::string& preset : preset_names()) {
    for (const char* op : {"all_reduce", "reduce_scatter", "all_gather", "all_to_all", "broadcast",
                           "reduce", "gather", "scatter", "send_recv"}) {
      for (const int last : {0, 1, 7, 15, 79}) {
        double before = 0;
        for (Index bytes = 1280; bytes < Index{1} << 36; bytes <<= 8) {
          const std::string section = fmt::format("op: {}, ranks: 0-{}, size: {}", op, last, bytes);
          const JobPtr job = nccl_job("preset: " + preset, section);
          const NcclCall call = describe_call(job->topology, *job->workload().collective);
          const double seconds = predict_nccl(job->cluster(), call).seconds;
          EXPECT_GE(seconds * (1 + 1e-9), std::max(before, job->floor.seconds))
              << preset << ", " << section;
          before = seconds;
        }
      }
    }
  }
}

TEST(NcclModel, SlowsDownWithItsSlowestNic) {
  const char* section = "op: all_gather, ranks: 0-31, size: 1 GB";
  EXPECT_NEAR(
      predicted("preset: ideal, faults: [{node: 2, nic: 1, bandwidth: 25 GB/s}]", section).seconds,
      31.0 / 32 / 200, 1e-9);
  EXPECT_NEAR(
      predicted("preset: ideal, faults: [{node: 2, nic: 1, bandwidth: dead}]", section).seconds,
      31.0 / 32 / 350, 1e-9);
}

TEST(NcclModel, GivesAPairOfAMeshOnlyItsOwnLink) {
  // Seven links of 50 GB/s, and a NIC as fast as one of them.
  const char* mesh = "preset: ideal, nvlink: {bandwidth: 350 GB/s, pair_rate: 50 GB/s}";
  const std::vector<std::pair<std::string, double>> seconds{
      {"op: all_reduce, ranks: 0-1", 1.0 / 50},        {"op: all_reduce, ranks: 0-3", 1.5 / 150},
      {"op: all_reduce, ranks: 0-7", 1.75 / 350},      {"op: broadcast, ranks: 0-2", 1.0 / 100},
      {"op: send_recv, ranks: 0-7", 1.0 / 50},         {"op: all_to_all, ranks: 0-3", 0.25 / 50},
      {"op: all_gather, ranks: 0-15", 15.0 / 16 / 400}};
  for (const auto& [section, expected] : seconds)
    EXPECT_NEAR(predicted(mesh, section + ", size: 1 GB").seconds, expected, 1e-9) << section;
}

TEST(NcclModel, ReducesInTheSwitchNoFasterThanItsRate) {
  const char* cluster =
      "preset: ideal, nvlink: {in_switch_reduction: true}, "
      "nccl: {nvls_rate: 300 GB/s, tree_efficiency: 0.9}";
  EXPECT_NEAR(predicted(cluster, "op: all_reduce, ranks: 0-7, size: 3 GB").seconds, 0.01, 1e-9);
  EXPECT_NEAR(predicted(cluster, "op: all_reduce, ranks: 0-15, size: 2.7 GB").seconds, 0.01, 1e-9);
}

TEST(NcclModel, NvlsNeedsASwitchThatCanReduce) {
  const auto reason = [](std::string_view cluster, std::string_view rest) {
    return test::error_of<NotApplicable>(
        [&] { predicted(cluster, fmt::format("size: 1 MiB, {}", rest), "nvls"); });
  };
  using testing::HasSubstr;
  EXPECT_THAT(reason("preset: a100", "op: all_reduce, ranks: 0-7"), HasSubstr("do not reduce"));
  EXPECT_THAT(reason("preset: h100", "op: all_reduce, ranks: 0-7, reduce: max"),
              HasSubstr("dtype"));
  EXPECT_THAT(reason("preset: mi300x", "op: all_reduce, ranks: 0-7"), HasSubstr("do not reduce"));
  EXPECT_THAT(reason("preset: h100", "op: all_gather, ranks: 0-15"), HasSubstr("several"));
  EXPECT_EQ(reason("preset: h100", "op: all_reduce, ranks: 0-7, reduce: max, dtype: bf16"),
            "no error");
}

TEST(Fit, RecoversConstantsDespiteAStrayRow) {
  // On one ideal node, a broadcast takes the launch and then size / rate.
  const JobPtr job = nccl_job("preset: ideal", "op: broadcast, ranks: 0-7, size: 4");
  Cluster cluster = job->cluster();
  NcclCall call = describe_call(job->topology, *job->workload().collective);
  std::vector<Sample> samples;
  for (call.bytes = 1024; call.bytes <= 1 << 30; call.bytes *= 2) {
    samples.push_back({&cluster, call, 20e-6 + call.bytes / 270e9});
  }
  samples[15].seconds *= 3;
  cluster.host.per_bucket = 5e-6;
  const std::vector<Unknown> unknowns{{"launch", {&cluster.host.per_bucket}, unlimited, 0.01},
                                      {"nvlink", {&cluster.nvlink.efficiency}, 1, 0.01},
                                      {"unused", {&cluster.nic.efficiency}, 1, 0.01}};
  fit(unknowns, samples);
  EXPECT_NEAR(cluster.host.per_bucket, 20e-6, 0.2e-6);
  EXPECT_NEAR(cluster.nvlink.efficiency, 0.6, 0.006);
  EXPECT_EQ(cluster.nic.efficiency, 1);
}

}  // namespace
}  // namespace restitch
