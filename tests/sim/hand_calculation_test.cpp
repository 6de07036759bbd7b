#include <gmock/gmock.h>

#include "sim/simulate.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

constexpr std::string_view one_gigabyte = R"(
cluster: {preset: ideal, gpus_per_node: 1, nic: {latency: 5 us}}
redistribute:
  source: {mesh: [1], placements: [Shard(0)]}
  target: {mesh: [1], placements: [Replicate()]}
  tensors: [{name: w, shape: [1000, 1000000], dtype: int8}]
)";

Report simulated(const char* strategy, const std::vector<std::string>& settings = {}) {
  const sim::Run run = sim::run(job_of(one_gigabyte, settings), strategy);
  return make_report(run.plan, run.trace);
}

double term(const Report& report, std::string_view name) {
  return std::ranges::find(report.critical_path_s, name, &std::pair<std::string, double>::first)
      ->second;
}

TEST(ByHand, OneFlowTakesBytesOverBandwidthPlusLatency) {
  for (const char* strategy : {"direct", "auto"}) {
    const Report report = simulated(strategy);
    EXPECT_NEAR(report.time_s, 0.020005, 1e-12);
    EXPECT_DOUBLE_EQ(report.floor_s, 0.02);
    EXPECT_EQ(report.network_bytes, 1'000'000'000);
    EXPECT_EQ(report.peak_extra_bytes, 0);
    EXPECT_NEAR(term(report, "latency"), 5e-6, 1e-12);
  }
}

TEST(ByHand, TwoFlowsIntoOneNicShareIt) {
  const Report report =
      simulated("etha", {"redistribute.source.mesh=[2]",
                         "redistribute.tensors.w.shape=[2000, 1000000]", "options.bucket=1 GB"});
  EXPECT_NEAR(report.time_s, 0.040005, 1e-12);
  EXPECT_NEAR(term(report, "sharing"), 0.02, 1e-12);
  EXPECT_EQ(report.bottleneck,
            "NIC 0 of node 2, inbound, carries 2 GB and is busy 100% of the time");
}

TEST(ByHand, EveryCostTermAddsItsOwnTime) {
  const Report report =
      simulated("direct", {"cluster.nic.efficiency=0.5", "cluster.nic.pair_rate=10 GB/s",
                           "cluster.host.per_message=1 ms", "cluster.host.per_bucket=2 ms",
                           "cluster.host.per_tensor=4 ms"});
  EXPECT_NEAR(term(report, "wire"), 0.04, 1e-12);
  EXPECT_NEAR(term(report, "rate_cap"), 0.06, 1e-12);
  EXPECT_NEAR(term(report, "host"), 0.007, 1e-12);
  EXPECT_NEAR(report.time_s, 0.107005, 1e-12);
}

TEST(ByHand, ACastIsPackedAtMemoryBandwidthAndTravelsNarrow) {
  // Packing reads 4 GB and writes 2 GB at 1 TB/s; then 2 GB cross at 50 GB/s.
  const Report report = simulated(
      "etha", {"redistribute.tensors.w.dtype=float32", "redistribute.tensors.w.target_dtype=bf16",
               "cluster.gpu.memory_bandwidth=1 TB/s", "options.bucket=2 GB"});
  EXPECT_NEAR(term(report, "packing"), 0.006, 1e-12);
  EXPECT_NEAR(report.time_s, 0.046005, 1e-12);
  EXPECT_EQ(report.peak_extra_bytes, 2'000'000'000);
}

TEST(ByHand, ReducingReadsTwoOperandsAndWritesOne) {
  // Rank 1's term arrives, is added (3 GB of memory traffic) and delivered (2 GB).
  const Report report =
      simulated("direct", {"redistribute.source={mesh: [2], placements: [Partial()]}",
                           "redistribute.target.ranks=0", "cluster.gpu.memory_bandwidth=1 TB/s",
                           "options.bucket=4 GB"});
  EXPECT_NEAR(term(report, "reducing"), 0.003, 1e-12);
  EXPECT_NEAR(report.time_s, 0.020005 + 0.003 + 0.002, 1e-12);
}

TEST(ByHand, ALocalStepIsOneLaunch) {
  // As above, and adding and delivering are one step.
  const Report report =
      simulated("direct", {"redistribute.source={mesh: [2], placements: [Partial()]}",
                           "redistribute.target.ranks=0", "cluster.gpu.memory_bandwidth=1 TB/s",
                           "options.bucket=4 GB", "cluster.host.per_launch=7 ms"});
  EXPECT_NEAR(term(report, "host"), 0.007, 1e-12);
  EXPECT_NEAR(report.time_s, 0.020005 + 0.007 + 0.003 + 0.002, 1e-12);
}

TEST(ByHand, QuantisingReachesItsShareOfTheMemorysRate) {
  const auto seconds = [](const std::string& efficiency) {
    const JobPtr job = job_of(R"(
cluster: {preset: ideal, gpu: {memory_bandwidth: 1 GB/s}}
weight_sync:
  model: {model_type: llama, hidden_size: 128, intermediate_size: 128, num_hidden_layers: 1,
          num_attention_heads: 2, num_key_value_heads: 2, vocab_size: 9}
  source: {framework: megatron, gpus: 1}
  target: {framework: vllm, gpus: 1, dtype: float8_e4m3fn, quantize: target})",
                              {"cluster.gpu.quantize_efficiency=" + efficiency});
    return sim::run(job, "direct").trace.seconds;
  };
  // Seven weights of 128 x 128 are read in two bytes and written in one, in four times as long.
  EXPECT_NEAR(seconds("0.25") - seconds("1"), (4 - 1) * 7 * 128 * 128 * 3 / 1e9, 1e-12);
}

TEST(ByHand, ASlowNicAndAThinSpineSetTheRate) {
  EXPECT_NEAR(simulated("direct", {"cluster.faults=[{node: 1, nic: 0, bandwidth: 5 GB/s}]"}).time_s,
              0.200005, 1e-12);
  const Report thin =
      simulated("direct", {"cluster.fabric={nodes_per_leaf: 1, oversubscription: 4}"});
  EXPECT_NEAR(thin.time_s, 0.080005, 1e-12);
  EXPECT_DOUBLE_EQ(thin.floor_s, 0.08);
}

TEST(ByHand, SeveralNicsOfOneGpuAreStriped) {
  EXPECT_NEAR(simulated("direct", {"cluster.nic.per_node=4"}).time_s, 0.005005, 1e-12);
}

TEST(ByHand, GatherBroadcastCallsOutItsExpansion) {
  const Report report =
      simulated("gather-broadcast", {"redistribute.target={mesh: [20], placements: [Shard(0)]}"});
  EXPECT_THAT(report.notes,
              testing::ElementsAre(
                  "hidden expansion: rank 1 materialises 1 GB, 20 times the 50 MB that it keeps"));
}

}  // namespace
}  // namespace restitch::test
