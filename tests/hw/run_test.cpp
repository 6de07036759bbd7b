#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "hw/cases.hpp"
#include "restitch/scenario/sweep.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_scenario.hpp"

namespace restitch::hw {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view reshard_scenario = R"(
cluster: {gpus_per_node: 2}
options: {bucket: 4 KiB}
redistribute:
  source: {mesh: [3], placements: [Shard(0)]}
  target: {mesh: [2, 2], placements: [Replicate(), Shard(1)]}
  tensors: [{name: w, shape: [37, 50], dtype: bfloat16, count: 3}])";

constexpr std::string_view partial_scenario = R"(
cluster: {gpus_per_node: 2}
redistribute:
  source: {mesh: [3], ranks: 0-2, placements: [Partial()]}
  target: {mesh: [4], ranks: 1-4, placements: [Shard(1)]}
  tensors: [{name: g, shape: [9, 35], dtype: float32}])";

/// Runs one sample on the CPU.
Measurement measured(const Plan& plan, Method method = {}) {
  method.warmups = 0;
  method.samples = 1;
  method.long_run_seconds = 0;
  World world(60);
  return measure(plan, *make_cpu_backend(world), world, method);
}

/// Returns how many strategies ran.
int expect_every_strategy_right(const JobPtr& job, const Method& method = {}) {
  int ran = 0;
  for (const std::string& strategy : strategy_names(job->workload())) {
    try {
      const Findings found = measured(make_plan(job, strategy), method).findings;
      EXPECT_THAT(found.faults, ElementsAre()) << strategy;
      ++ran;
    } catch (const NotApplicable&) {
      continue;
    }
  }
  return ran;
}

Plan first_cut_short(Plan plan, OpKind kind) {
  const auto op = std::ranges::find(plan.schedule.operations, kind, &Operation::kind);
  op->range.end = op->range.begin + 1;
  return plan;
}

TEST(Running, EveryStrategyIsRightHoweverRanksShareDevices) {
  for (const std::string_view scenario : {reshard_scenario, partial_scenario}) {
    for (const int devices : {1, 3, 7}) {
      EXPECT_GE(expect_every_strategy_right(test::job_of(scenario), {.devices = devices}), 3);
    }
  }
}

TEST(Running, RandomLayoutsDtypesAndClusters) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const std::string scenario = test::random_scenario(seed);
    SCOPED_TRACE(scenario);
    EXPECT_GE(expect_every_strategy_right(test::job_of(scenario), {.devices = 1 + seed % 8}), 1);
  }
}

TEST(Running, ChecksEveryTargetByte) {
  const Measurement m = measured(make_plan(test::job_of(reshard_scenario), "direct"));
  EXPECT_EQ(m.findings.checked_bytes, 2 * 37 * 50 * 2 * 3);
  EXPECT_EQ(m.ranks.size(), 7U);
}

TEST(Running, EveryPairOfDtypesAndEveryReduceOp) {
  std::string tensors;
  for (int from = 0; from < 12; ++from) {
    for (int to = 0; to < 12; ++to) {
      const std::array placements{"Shard(0)",     "Partial(sum)", "Partial(avg)",
                                  "Partial(max)", "Partial(min)", "Partial(prod)"};
      for (std::size_t p = 0; p < placements.size(); ++p) {
        if (from != to && (from + to) % placements.size() != p) continue;
        tensors += fmt::format(
            "{{name: t{}_{}_{}, shape: [5, 7], dtype: {}, target_dtype: {}, source_placements: "
            "[{}]}},",
            from, to, p, name_of(static_cast<DType>(from)), name_of(static_cast<DType>(to)),
            placements[p]);
      }
    }
  }
  const JobPtr job = test::job_of(partial_scenario, {"redistribute.tensors=[" + tensors + "]"});
  EXPECT_THAT(measured(make_plan(job, "direct")).findings.faults, ElementsAre());
}

TEST(Running, ScalarsEmptyShardsStridedShardsAndManyDims) {
  const JobPtr job = test::job_of(R"yaml(
cluster: {gpus_per_node: 4}
redistribute:
  source: {mesh: [2, 2, 2], placements: [Shard(0), Shard(2), Shard(4)]}
  target: {mesh: [2, 2, 2], ranks: 4-11, placements: [Shard(1), Shard(3), Shard(5)]}
  tensors:
    - {name: deep, shape: [4, 4, 4, 4, 4, 5], dtype: int16}
    - {name: empty, shape: [1, 2, 0, 2, 2, 2], dtype: int8}
    - {name: few, shape: [1, 1, 3, 1, 1, 1], dtype: float64}
    - {name: scalar, shape: [], dtype: float32,
       source_placements: [R, R, R], target_placements: [R, R, R]}
    - name: strided
      shape: [24, 6]
      dtype: float16
      source_placements: ["_StridedShard(0, split_factor=3)", R, Shard(1)]
      target_placements: [Shard(0), Shard(0), R])yaml");
  EXPECT_GE(expect_every_strategy_right(job), 3);
}

TEST(Running, EveryCollective) {
  for (const char* op : {"all_reduce", "reduce_scatter", "all_gather", "all_to_all", "all_to_all_v",
                         "broadcast", "reduce", "gather", "scatter", "send_recv", "barrier"}) {
    SCOPED_TRACE(op);
    const JobPtr job = test::job_of(fmt::format(R"(
cluster: {{gpus_per_node: 2}}
collective: {{op: {}, ranks: [3, 0, 2], root: 2, size: 202, dtype: bfloat16, reduce: avg,
             counts: [[0, 5, 1], [7, 2, 0], [3, 3, 9]]}})",
                                                op));
    EXPECT_GE(expect_every_strategy_right(job), 2);
  }
}

// Megatron stores each head of 32 rows apart, so a block of the source is in four parts.
TEST(Running, ModelsWithFusedPaddedTiedAndQuantisedWeights) {
  for (const char* target : {"dtype: bfloat16", "dtype: float8_e4m3fn, quantize: target",
                             "dtype: float8_e4m3fn, quantize: source"}) {
    SCOPED_TRACE(target);
    const JobPtr job = test::job_of(fmt::format(R"(
cluster: {{gpus_per_node: 2}}
weight_sync:
  model: {{model_type: llama, hidden_size: 256, intermediate_size: 256, num_hidden_layers: 2,
          num_attention_heads: 8, num_key_value_heads: 8, vocab_size: 101, tie_word_embeddings: true}}
  source: {{framework: megatron, gpus: 4, tp: 2, pp: 2}}
  target: {{framework: vllm, gpus: 2, tp: 2, {}}})",
                                                target));
    Plan plan = make_plan(job, "auto");
    EXPECT_THAT(measured(plan).findings.faults, ElementsAre());
    // Without its zero-fill, a rank's padding keeps the poison.
    for (Operation& op : plan.schedule.operations) {
      if (op.kind == OpKind::zero_fill) op.kind = OpKind::quantize;
    }
    EXPECT_THAT(measured(plan).findings.faults, testing::Contains(HasSubstr("padding at element")));
  }
}

TEST(Running, EveryScenarioScaledWithEveryStrategy) {
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(test::source_path("scenarios"))) {
    if (file.path().extension() != ".yaml") continue;
    SCOPED_TRACE(file.path());
    const Sweep sweep(load_document(file.path()));
    // The last point stands for a sweep here, and `auto` for the strategies of a large job.
    // tests/bench/validate.py runs them all.
    const Scenario full = read_scenario(sweep.document(sweep.size() - 1), file.path());
    const double factor = 2e6 / std::max(static_cast<double>(held_bytes(full.workload)), 2e6);
    const JobPtr job = make_job(shrink_scenario(full, factor));
    if (job->workload().ranks.size() > 64)
      EXPECT_THAT(measured(make_plan(job, "auto"), {.devices = 4}).findings.faults, ElementsAre());
    else
      EXPECT_GE(expect_every_strategy_right(job, {.devices = 4}), 1);
  }
}

TEST(Catching, AShortTransferLeavesPoison) {
  const Plan plan = make_plan(test::job_of(reshard_scenario), "direct");
  const Findings found = measured(first_cut_short(plan, OpKind::transfer)).findings;
  EXPECT_GT(found.mismatches, 0);
  EXPECT_THAT(
      found.faults.at(0),
      ContainsRegex(
          R"(tensor w \(copy 0\), rank [3-6], index \[[0-9]+, [0-9]+\]: expected .*poison)"));
}

TEST(Catching, AMissingTermOfASum) {
  const Plan plan = make_plan(test::job_of(partial_scenario), "direct");
  EXPECT_GT(measured(first_cut_short(plan, OpKind::reduce)).findings.mismatches, 0);
}

TEST(Catching, AnElementInTheWrongPlace) {
  const JobPtr job = test::job_of(R"(
redistribute:
  source: {mesh: [1], placements: [Replicate()]}
  target: {mesh: [1], placements: [Replicate()]}
  tensors: [{name: v, shape: [2, 50], dtype: float32}])");
  const Place source{0, Space::source};
  const Place scratch{1, Space::scratch};
  const Place target{1, Space::target};
  // The second row is unpacked from where the first lies.
  const Schedule schedule{
      .operations = {{OpKind::transfer, Lane::nvlink, 0, {0, 100}, source, {scratch}},
                     {OpKind::copy, Lane::local, 0, {0, 50}, scratch, {target}},
                     {OpKind::copy, Lane::local, 0, {50, 100}, scratch, {target}}},
      .waits = {{1, 0, Lane::local, Lane::nvlink, 0}}};
  const Findings found = measured({job, "by hand", schedule}).findings;
  EXPECT_EQ(found.mismatches, 50);
  EXPECT_THAT(found.faults, ElementsAre(HasSubstr("tensor v, rank 1, index [1, 0]: expected")));
}

TEST(Catching, OneFlippedBitForAnySeed) {
  const Plan plan = make_plan(test::job_of(partial_scenario), "direct");
  for (Index seed = 0; seed < 10; ++seed) {
    EXPECT_EQ(measured(plan, {.corrupt = seed}).findings.mismatches, 1);
  }
}

TEST(Scaling, ReadsFactorsSizesAndAuto) {
  EXPECT_EQ(parse_scale("1e-3", 0), Scale(0.001));
  EXPECT_EQ(parse_scale("1/64", 0), Scale(0.015625));
  EXPECT_EQ(parse_scale("2 MiB", 0), Scale(Index{2} << 20));
  EXPECT_EQ(parse_scale("auto", 5), Scale(Index{5}));
  for (const char* bad : {"0", "64", "-0.5", "1/0", "0 MiB", "half", "nan"}) {
    EXPECT_THAT(test::error_of([&] { parse_scale(bad, 0); }), HasSubstr("(0.001 or 1/64)")) << bad;
  }
}

TEST(Scaling, KeepsRemaindersAndProportions) {
  const Scenario full =
      test::job_of(reshard_scenario, {"redistribute.tensors.0.shape=[30001, 8192]",
                                      "options.bucket=100 MB", "options.extra_memory=1 GB"})
          ->scenario;
  const Scenario small = shrink_scenario(full, 0.01);
  const Tensor& tensor = small.workload.tensors[0];
  EXPECT_EQ(tensor.shape()[0] % 3, 1);
  EXPECT_EQ(tensor.shape()[1] % 2, 0);
  EXPECT_EQ(tensor.count, 3);
  EXPECT_NEAR(held_bytes(small.workload), 0.01 * 3 * 30001 * 8192 * 2 * 3, 5e5);
  EXPECT_NEAR(small.options.bucket, 1e6, 2e4);
  EXPECT_NEAR(*small.options.extra_memory, 1e7, 2e5);

  const Tensor least = shrink_scenario(full, 1e-12).workload.tensors[0];
  EXPECT_THAT(least.shape(), ElementsAre(4, 2));
  EXPECT_EQ(least.count, 1);
}

}  // namespace
}  // namespace restitch::hw
