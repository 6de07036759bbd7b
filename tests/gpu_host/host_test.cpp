// The host code of the gpu back end, against the stand-in of tests/gpu_double. No GPU takes part.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "hw/cases.hpp"
#include "hw/gpu/runner.hpp"
#include "hw/run/bandwidth.hpp"
#include "tests/gpu_double/machine.hpp"
#include "tests/support/harness.hpp"

namespace restitch::hw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view packed_reshard = R"(
cluster: {gpus_per_node: 2}
options: {bucket: 4 KiB}
redistribute:
  source: {mesh: [3], placements: [Shard(0)]}
  target: {mesh: [2, 2], placements: [Replicate(), Shard(1)]}
  tensors: [{name: w, shape: [37, 50], dtype: float32, target_dtype: bfloat16, count: 3}])";

Case run_on_fake_gpus(int gpus, std::string_view scenario, const std::string& strategy,
                      Method method = {}, double timeout = 60) {
  test::fake_machine().gpus = gpus;
  method.samples = 2;
  method.long_run_seconds = 0;
  Case planned = plan_case(test::job_of(scenario)->scenario, strategy, {.gpu = true}, {});
  World world(timeout);
  run_case(planned, *make_gpu_backend(world), world, method);
  return planned;
}

TEST(GpuHost, StreamsAndGroupsKeepThePlansOrder) {
  for (const char* strategy : {"auto", "direct", "gather-broadcast"}) {
    for (const int gpus : {1, 2, 8}) {
      test::fake_machine().self_sends = 0;
      const Measurement m = run_on_fake_gpus(gpus, packed_reshard, strategy).ours.measured.value();
      EXPECT_THAT(m.findings.faults, ElementsAre()) << strategy << " on " << gpus;
      EXPECT_EQ(m.findings.checked_bytes, 2 * 37 * 50 * 2 * 3);
      EXPECT_EQ(m.devices, std::min(gpus, 7));
      EXPECT_GT(m.seconds.min, 0);
      if (gpus == 2) continue;
      EXPECT_EQ(test::fake_machine().self_sends > 0, gpus == 1);
    }
  }
}

/// Rank 0 has a tensor that 7 more need, on nodes of two.
constexpr std::string_view chain_over_nodes = R"(
cluster: {preset: ideal, gpus_per_node: 2}
redistribute:
  source: {mesh: [1], placements: [Replicate()]}
  target: {mesh: [7], placements: [Replicate()]}
  tensors: [{name: w, shape: [200000], dtype: int8}])";

TEST(GpuHost, NvlinkHopsOfAChainUseTheirDomainsCommunicator) {
  test::FakeMachine& machine = test::fake_machine();
  machine.gpus_per_node = 2;
  machine.slow_nvlink_sends = machine.late_connections = 0;
  const Measurement m = run_on_fake_gpus(8, chain_over_nodes, "etha").ours.measured.value();
  machine.gpus_per_node = 8;
  EXPECT_THAT(m.findings.faults, ElementsAre());
  EXPECT_EQ(machine.slow_nvlink_sends, 0);
  EXPECT_EQ(machine.late_connections, 0);
  EXPECT_THAT(m.notes, ElementsAre(HasSubstr("the plan's 4 nodes share one host")));
}

TEST(GpuHost, ACrowdedStepIsSplitIntoGroupsThatNcclCanTake) {
  // Each of 32 senders has a piece for each of 32 receivers, and all share one GPU or three.
  for (const int gpus : {1, 3}) {
    const Case run = run_on_fake_gpus(gpus, R"(
redistribute:
  source: {mesh: [32], placements: [Shard(0)]}
  target: {mesh: [32], placements: [Shard(1)]}
  tensors: [{name: w, shape: [32, 64], dtype: int8}])",
                                      "etha");
    EXPECT_THAT(run.ours.measured.value().findings.faults, ElementsAre());
  }
}

TEST(GpuHost, TheUsersEnvironmentWinsAndLanesTakeTurnsWithoutLaunchOrder) {
  World world(60);
  const auto report = [&] {
    const Case run = run_on_fake_gpus(8, chain_over_nodes, "etha");
    EXPECT_FALSE(run.failed());
    const Platform platform = platform_of({.gpu = true}, *make_gpu_backend(world), world);
    return std::pair{to_json(run, platform)["environment"], to_text(run, platform)};
  };
  unsetenv("NCCL_P2P_PXN_LEVEL");
  setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "0", 1);
  const auto [json, text] = report();
  EXPECT_STREQ(std::getenv("NCCL_P2P_PXN_LEVEL"), "0");
  EXPECT_EQ(json["NCCL_P2P_PXN_LEVEL"], (Json{{"value", "0"}, {"set_by", "restitch"}}));
  EXPECT_EQ(json["NCCL_LAUNCH_ORDER_IMPLICIT"], (Json{{"value", "0"}, {"set_by", "user"}}));
  EXPECT_THAT(text, HasSubstr("NCCL_LAUNCH_ORDER_IMPLICIT=0 (yours)"));
  EXPECT_THAT(text, HasSubstr("lanes take turns"));
  unsetenv("NCCL_LAUNCH_ORDER_IMPLICIT");
  EXPECT_THAT(report().second, testing::Not(HasSubstr("lanes take turns")));
}

/// A runner on the current GPU for one rank, which transposes its own 2 x 3 matrix of bytes.
struct CallersTranspose {
  explicit CallersTranspose(int steps) {
    const program::Move move{
        .shape = {2, 3}, .from = {0, DType::uint8, 0, {3, 1}}, .to = {1, DType::uint8, 0, {1, 2}}};
    const program::Program program{{0},
                                   {{.elements = 6}, {.elements = 6}},
                                   std::vector(steps, program::Step{.kernels = {{{move}}}})};
    runner.emplace(
        Part{std::make_shared<program::Program>(program), {source.data(), target.data()}});
  }

  std::string source = "......";
  std::string target = "------";
  GpuStream stream = make_stream(false);
  std::optional<GpuRunner> runner;
};

TEST(GpuHost, ARunIsOrderedWithTheCallersStream) {
  CallersTranspose job(1);
  std::string seen = "??????";
  cudaMemcpyAsync(job.source.data(), "abcdef", 6, cudaMemcpyDefault, job.stream.get());
  job.runner->issue(job.stream.get());
  cudaMemcpyAsync(seen.data(), job.target.data(), 6, cudaMemcpyDefault, job.stream.get());
  cudaStreamSynchronize(job.stream.get());
  EXPECT_EQ(seen, "adbecf");
}

TEST(GpuHost, LaunchesAreNotQueuedWithoutBound) {
  for (const auto& [steps, runs] : {std::pair{2000, 1}, std::pair{2, 1000}}) {
    CallersTranspose job(steps);
    test::fake_machine().most_queued = 0;
    for (int run = 0; run < runs; ++run) job.runner->issue(job.stream.get());
    job.runner->finish();
    EXPECT_LT(test::fake_machine().most_queued, 1024U);
  }
}

TEST(GpuHost, NcclsOwnFp8SumIsSkippedBeforeHopper) {
  test::fake_machine().compute_capability = 8;
  const Case run = run_on_fake_gpus(
      2, "collective: {op: all_reduce, ranks: 0-1, size: 64, dtype: float8_e4m3fn}", "auto");
  test::fake_machine().compute_capability = 9;
  EXPECT_FALSE(run.failed());
  EXPECT_THAT(run.nccl->skipped, HasSubstr("from Hopper on"));
}

TEST(GpuHost, QuantisesAndFindsACorruption) {
  const Case run = run_on_fake_gpus(1, R"(
weight_sync:
  model: {model_type: llama, hidden_size: 128, intermediate_size: 128, num_hidden_layers: 1,
          num_attention_heads: 2, num_key_value_heads: 2, vocab_size: 9}
  source: {framework: megatron, gpus: 1}
  target: {framework: vllm, gpus: 1, dtype: float8_e4m3fn, quantize: source})",
                                    "direct", {.corrupt = 3});
  EXPECT_EQ(run.ours.measured->findings.mismatches, 1);
  EXPECT_THAT(run.ours.measured->findings.faults, ElementsAre(HasSubstr(", rank 1, ")));
}

TEST(GpuHost, NcclsOwnRunsBesideEveryCollective) {
  for (const char* op : {"all_reduce", "reduce_scatter", "all_gather", "all_to_all", "all_to_all_v",
                         "broadcast", "reduce", "gather", "scatter", "send_recv", "barrier"}) {
    const Case run = run_on_fake_gpus(3,
                                      fmt::format(R"(
collective: {{op: {}, ranks: [3, 0, 2], root: 2, size: 120,
             counts: [[0, 5, 1], [7, 2, 0], [3, 3, 9]]}})",
                                                  op),
                                      "auto");
    ASSERT_TRUE(run.nccl->measured) << op << ": " << run.nccl->skipped;
    EXPECT_FALSE(run.failed()) << op;
    EXPECT_EQ(run.nccl->measured->findings.checked_bytes,
              run.ours.measured->findings.checked_bytes);
  }
}

TEST(GpuHost, NcclsOwnNeedsAGpuForEachRank) {
  const Case run =
      run_on_fake_gpus(1, "collective: {op: all_reduce, ranks: 0-3, size: 64}", "auto");
  EXPECT_FALSE(run.failed());
  EXPECT_THAT(to_text(run, {}), HasSubstr("a GPU for each rank, and 4 ranks share 1"));
}

TEST(GpuHost, TimesKernelsAgainstAPlainCopy) {
  World world(60);
  for (const KernelRate& rate : measure_kernel_rates(*make_gpu_backend(world), world, 8 << 20)) {
    EXPECT_GT(rate.share, 0) << rate.name;
  }
}

TEST(GpuHost, SaysThatThereIsNoGpuOrTooLittleMemory) {
  const auto error = [](int gpus) {
    return test::error_of<BackendError>([&] {
      run_on_fake_gpus(gpus, "collective: {op: broadcast, ranks: 0-1, size: 20 GB}", "direct");
    });
  };
  EXPECT_THAT(error(0), HasSubstr("the NVIDIA driver finds no GPU"));
  EXPECT_THAT(error(2), HasSubstr("too little memory: the ranks on GPU"));
}

TEST(GpuHostDeathTest, ALostMessageEndsTheProcessAndNamesTheOperation) {
  const auto stall = [] {
    test::fake_machine().loses_messages = true;
    fmt::print(stderr, "{}", test::error_of<BackendError>([] {
                 run_on_fake_gpus(2, packed_reshard, "direct", {}, 1);
               }));
    std::exit(0);
  };
  EXPECT_EXIT(
      stall(), testing::ExitedWithCode(3),
      "timed out after 1.* s: the network lane .* operation [0-9]+, transfer [0-9] -> [0-9]");
}

}  // namespace
}  // namespace restitch::hw
