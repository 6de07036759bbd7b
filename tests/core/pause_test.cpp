#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>

#include "restitch/calibrate/fit_stack.hpp"
#include "restitch/pause/predict.hpp"
#include "restitch/report/pause_text.hpp"
#include "restitch/scenario/sweep.hpp"
#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

using testing::HasSubstr;

/// Two stages of two ranks in one node, and two engines of two ranks in another. Each stage has two
/// weights of 1 GB, and each rank half of each. NVLink moves 100 GB/s, and a NIC 10 GB/s.
constexpr const char* four_weights = R"(
cluster: {preset: ideal, gpus_per_node: 4, nvlink: {bandwidth: 100 GB/s}, nic: {bandwidth: 10 GB/s}}
weight_sync:
  model: {name: toy, model_type: llama, num_hidden_layers: 2, hidden_size: 16000, num_attention_heads: 2,
          num_key_value_heads: 2, head_dim: 128, intermediate_size: 31250, vocab_size: 256}
  only: ["*.gate_proj.*", "*.down_proj.*"]
  source: {framework: megatron, gpus: 4, tp: 2, pp: 2}
  target: {framework: vllm, gpus: 4, tp: 2})";

Pause pause_with(const std::string& stack, std::vector<std::string> settings = {}) {
  settings.push_back("weight_sync.stack=" + stack);
  const JobPtr job = job_of(four_weights, settings);
  return predict_pause(*job, *job->scenario.stack, 0.25);
}

void expect_terms(const Pause& pause, const std::map<std::string, double>& expected) {
  std::map<std::string, double> terms(pause.terms.begin(), pause.terms.end());
  double sum = 0;
  for (const auto& [term, seconds] : expected) {
    EXPECT_NEAR(terms[term], seconds, 1e-9) << term;
    sum += seconds;
  }
  EXPECT_NEAR(pause.likely_s, sum, 1e-9);
}

TEST(Pauses, ABroadcastInTurnAddsUpAllItsWork) {
  // Each rank gathers 2 GB in all over NVLink, and 4 GB leave by one NIC. Four calls reach four
  // ranks.
  expect_terms(
      pause_with("{method: broadcast, costs: {gather: 1 s, convert: 2 s, load: 3 s, hop: 4 s, "
                 "finish: 5 s, copy: 2 GB/s, post_process: 9 s}}"),
      {{"wire", 0.02 + 0.4},
       {"gather", 4},
       {"convert", 8},
       {"load", 12},
       {"hop", 64},
       {"finish", 5},
       {"copy", 2}});
}

TEST(Pauses, PackedBucketsAreOneCallEachAndAllRailsShareTheBytes) {
  const std::string stack =
      "{method: broadcast, packed: true, all_rails: true, bucket: 2 GB, costs: {hop: 1 s, bucket: "
      "3 s}}";
  expect_terms(pause_with(stack), {{"wire", 0.02 + 0.1}, {"hop", 8}, {"bucket", 6}});
  expect_terms(pause_with(stack, {"options.bucket=1 GB"}),
               {{"wire", 0.12}, {"hop", 16}, {"bucket", 12}});
}

TEST(Pauses, ParallelStagesGatherSideBySide) {
  expect_terms(pause_with("{method: broadcast, parallel_stages: true, costs: {convert: 2 s}}"),
               {{"wire", 0.01 + 0.2}, {"convert", 4}});
  // Where the engines are the limit, only one stage's first tensor comes before them.
  expect_terms(
      pause_with("{method: broadcast, parallel_stages: true, costs: {convert: 1 s, load: 5 s}}"),
      {{"wire", 0.005 + 0.4}, {"convert", 1}, {"load", 20}});
}

TEST(Pauses, OverlapHidesAllButOneBucketOfTheShorterParts) {
  expect_terms(pause_with("{method: broadcast, overlaps: true, costs: {convert: 2 s, load: 1 s}}"),
               {{"wire", 0.02 + 0.1}, {"convert", 8}, {"load", 1}});
}

TEST(Pauses, PullingAndWritingMoveOnlyWhatAnEngineRankKeeps) {
  // A stage's two ranks send 1 GB to each of four engine ranks.
  expect_terms(pause_with("{method: pull, costs: {load: 1 s, copy: 1 GB/s}}"),
               {{"wire", 0.02 + 0.4}, {"load", 4}, {"copy", 2}});
  expect_terms(
      pause_with("{method: write, parallel_stages: true, costs: {load: 1 s, copy: 1 GB/s}}"),
      {{"wire", 0.01 + 0.2}, {"load", 2}, {"copy", 1}});
}

TEST(Pauses, ReshardedTensorsSkipTheBroadcast) {
  // Half of the bytes take half of the floor's 4 GB over four NICs, in two messages each.
  expect_terms(
      pause_with("{method: broadcast, reshard: ['*.down_proj.*'], costs: {call: 1 s, load: 1 s}}"),
      {{"wire", 0.01 + 0.2 + 0.05}, {"call", 4}, {"load", 2}});
}

TEST(Pauses, ScalesAreTensorsWhicheverSideThePlanQuantisesOn) {
  for (const std::string side : {"source", "target"}) {
    // Weights of 0.512 GB in FP8.
    expect_terms(
        pause_with("{method: broadcast, quantize: source, costs: {load: 1 s, quantize: 2 s, "
                   "post_process: 3 s}}",
                   {"weight_sync.model.intermediate_size=32000", "weight_sync.quantize=" + side,
                    "weight_sync.target.dtype=float8_e4m3fn"}),
        {{"wire", 0.02048 + 0.2048}, {"load", 8}, {"quantize", 8}, {"post_process", 3}});
  }
}

TEST(Pauses, ThePlanIsTheWireOfOurOwnStack) {
  const Pause pause = pause_with("{method: plan, costs: {load: 1 ms, hop: 1 ms}}");
  expect_terms(pause, {{"wire", 0.25}, {"load", 0.004}, {"hop", 0.016}});
  EXPECT_EQ(pause.low_s, 0.25);
  EXPECT_FALSE(pause.fitted);
}

TEST(Pauses, TheRangeKeepsAStatedWaitAndStaysAboveTheFloor) {
  const Pause waiting = pause_with("{method: broadcast, spread: 2, costs: {drain: 5 s}}");
  EXPECT_NEAR(waiting.low_s, 5.21, 1e-9);
  EXPECT_NEAR(waiting.high_s, 5.84, 1e-9);
  EXPECT_NEAR(pause_with("{method: broadcast, spread: 100}").low_s, 0.1, 1e-9);
}

TEST(Pauses, Fp8IsSlowerOnNemoRlForItsManyScalesAndFasterForADenseModel) {
  const auto likely = [](const std::string& model, const std::string& stack,
                         const std::string& dtype) {
    const JobPtr job = job_of(fmt::format(
        "weight_sync: {{model: {}, stack: {}, source: {{framework: megatron, gpus: 8, pp: 2}}, "
        "target: {{framework: vllm, gpus: 8, tp: 2, dtype: {}}}}}",
        model, stack, dtype));
    return predict_pause(*job, *job->scenario.stack, 0).likely_s;
  };
  for (const std::string stack : {"nemo-rl-reshard", "nemo-rl-broadcast"})
    EXPECT_GT(likely("Qwen3-30B-A3B", stack, "fp8"), likely("Qwen3-30B-A3B", stack, "bf16"))
        << stack;
  EXPECT_LT(likely("Llama-3.1-70B", "miles-broadcast", "fp8"),
            likely("Llama-3.1-70B", "miles-broadcast", "bf16"));
}

TEST(Pauses, HaveTwoDigits) {
  const std::map<double, std::string> expected{
      {0, "0 s"},         {2.449, "2.4 s"},  {9.96, "10 s"},    {256, "260 s"},
      {0.0996, "0.10 s"}, {0.0312, "31 ms"}, {0.001, "1.0 ms"}, {4.2e-5, "42 us"}};
  for (const auto& [seconds, text] : expected) EXPECT_EQ(format_pause(seconds), text);
}

TEST(Stacks, EachBuiltInOneReadsBackFromItsText) {
  for (const StackFile& file : stack_files()) {
    const Stack stack = read_stack(scalar_node(std::string(file.name)));
    const std::string text = to_yaml_text(write_stack(stack));
    const Stack again = read_stack(parse_document(text, "again"));
    EXPECT_EQ(again.name, file.name);
    EXPECT_EQ(again.costs.values, stack.costs.values);
    EXPECT_EQ(again.reshard, stack.reshard);
    EXPECT_EQ(to_yaml_text(write_stack(again)), text);
  }
  EXPECT_EQ(read_stack(scalar_node("slime")).name, "miles-broadcast");
}

TEST(Stacks, BadOnesAreRefusedWithTheirCause) {
  const TempFolder folder;
  const std::map<std::string, std::string> faults{
      {"verl-ncl", "did you mean 'verl-nccl'"},
      {"{from: absent.yaml}", "there is no file"},
      {"{from: " + folder.write("loop.yaml", "from: loop.yaml") + "}", "start from each other"},
      {"{from: " + folder.write("new.yaml", "{version: 2, method: pull}") + "}", "version"},
      {"{costs: {load: 1 s}}", "needs a `method`"},
      {"{from: slime, costs: {lod: 1 s}}", "did you mean 'load'"},
      {"{from: slime, costs: {copy: 1 s}}", "costs.copy"},
      {"{from: slime, spread: 0.5}", "out of range"},
      {"{method: pull, reshard: [w]}", "method: broadcast"}};
  for (const auto& fault : faults)
    EXPECT_THAT(error_of([&] { pause_with(fault.first); }), HasSubstr(fault.second));
  EXPECT_THAT(error_of([] { job_of(four_weights, {"weight_sync.measured=2"}); }),
              HasSubstr("measured"));
}

MeasuredPause made_up_pause(double tensors, double bytes, double seconds) {
  ByWork path;
  path[Work::wire] = 1;
  path[Work::load] = tensors;
  path[Work::copy] = bytes;
  return {"made up", {path}, seconds};
}

Stack stack_to_fit() {
  return read_stack(parse_document("{method: pull, costs: {load: 1 ms, copy: 1 GB/s}}", "start"));
}

TEST(StackFits, OnePauseScalesTheHostAndLeavesTheWire) {
  const StackFit fit = fit_stack(stack_to_fit(), {made_up_pause(1000, 1e9, 7)});
  EXPECT_NEAR(fit.stack.costs[Work::load], 3e-3, 1e-5);
  EXPECT_NEAR(fit.stack.costs[Work::copy], 3e-9, 1e-11);
  EXPECT_EQ(fit.stack.costs[Work::wire], 1);
  EXPECT_EQ(fit.predictions[0].left_out, std::nullopt);
}

TEST(StackFits, SeveralPausesTellTheCostsApart) {
  // Made with 4 ms and 2 GB/s.
  const StackFit fit =
      fit_stack(stack_to_fit(), {made_up_pause(10'000, 2e9, 42), made_up_pause(100, 80e9, 41.4),
                                 made_up_pause(5000, 40e9, 41)});
  EXPECT_NEAR(fit.stack.costs[Work::load], 4e-3, 1e-4);
  EXPECT_NEAR(fit.stack.costs[Work::copy], 0.5e-9, 0.02e-9);
  EXPECT_EQ(fit.stack.spread, 1.25);
}

TEST(StackFits, APauseThatIsLeftOutIsNotSeen) {
  const StackFit fit =
      fit_stack(stack_to_fit(), {made_up_pause(1000, 0, 3), made_up_pause(1000, 0, 12)});
  EXPECT_NEAR(*fit.predictions[0].left_out, 12, 0.01);
  EXPECT_NEAR(*fit.predictions[1].left_out, 3, 0.01);
  EXPECT_NEAR(fit.predictions[0].after, 6, 0.03);
  EXPECT_NEAR(fit.stack.spread, 4, 0.02);
}

TEST(StackFits, SayWhenTheWireAloneIsTooSlow) {
  const StackFit fit = fit_stack(stack_to_fit(), {made_up_pause(1000, 0, 0.5)});
  EXPECT_NEAR(fit.predictions[0].after, 0.5, 3e-3);
  EXPECT_THAT(fit.notes, testing::ElementsAre(HasSubstr("its wire is fitted too")));
}

TEST(Sweeps, KeysJoinedByCommasVaryTogether) {
  const Sweep sweep(parse_document("sweep:\n  a.x, a.y: [[1, 7], [2, 6]]\n  b: [p, q]", "test"));
  ASSERT_EQ(sweep.size(), 4);
  EXPECT_EQ(to_yaml_text(sweep.values(1)), "a.x: 1\na.y: 7\nb: q\n");
  EXPECT_EQ(sweep.document(2).at("a").at("y").text(), "6");
  EXPECT_THAT(error_of([] { Sweep(parse_document("sweep: {'a, b': [[1, 2], [3]]}", "test")); }),
              HasSubstr("give a list of 2 values"));
  EXPECT_THAT(error_of([] { Sweep(parse_document("sweep: {'a, b': [[1, 2]], b: [3]}", "test")); }),
              HasSubstr("'b' is swept twice"));
}

}  // namespace
}  // namespace restitch::test
