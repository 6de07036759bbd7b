// Quantising in waves, of split blocks, and in every shape of block, on real memory.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>

#include "hw/cases.hpp"
#include "restitch/planner/auto/search.hpp"
#include "restitch/planner/waves.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"

namespace restitch::hw {
namespace {

using testing::HasSubstr;

/// Each of 6 layers has 4 x 256 x 256 + 3 x 256 x 512 elements to quantise.
constexpr Index quantized_elements = 6 * (4 * 256 * 256 + 3 * 256 * 512);

JobPtr fp8_job(std::string_view source, std::string_view quantize, std::string_view format = "",
               const std::vector<std::string>& settings = {}) {
  return test::job_of(fmt::format(R"(
cluster: {{gpus_per_node: 2}}
weight_sync:
  model: {{model_type: llama, hidden_size: 256, intermediate_size: 512, num_hidden_layers: 6,
          num_attention_heads: 2, num_key_value_heads: 2, vocab_size: 9{}}}
  source: {}
  target: {{framework: vllm, gpus: 4, tp: 2, dtype: float8_e4m3fn, quantize: {}}})",
                                  format, source, quantize),
                      settings);
}

std::vector<std::string> faults_on_cpu(const Plan& plan) {
  World world(60);
  const Measurement m = measure(plan, *make_cpu_backend(world), world,
                                {.warmups = 0, .samples = 1, .long_run_seconds = 0});
  EXPECT_GT(m.findings.checked_bytes, 2 * quantized_elements);
  return m.findings.faults;
}

TEST(Quantizing, GoesInWavesWithinTheCapOnEitherSide) {
  // A rank's whole staging is 3.9 MB on the target, and 2 MB on the source.
  constexpr Index cap = 1'500'000;
  for (const char* side : {"target", "source"}) {
    const JobPtr job = fp8_job("{framework: megatron, gpus: 2, tp: 2}", side, "",
                               {fmt::format("options={{extra_memory: {}, bucket: 64 KiB}}", cap)});
    EXPECT_GT(job->workload().waves, 2) << side;
    for (const char* strategy : {"auto", "direct"}) {
      const Plan plan = make_plan(job, strategy);
      for (const Rank rank : job->workload().ranks) {
        Index staging = 0;
        for (const program::Buffer& buffer : program::lower(plan, rank).buffers)
          staging += buffer.role == program::Buffer::Role::staging ? buffer.bytes() : 0;
        EXPECT_LE(staging, cap) << side << " " << rank;
      }
      EXPECT_THAT(faults_on_cpu(plan), testing::IsEmpty()) << side << " " << strategy;
    }
  }
}

TEST(Quantizing, WavesAndGathersWorkOnHostMemory) {
  for (const char* side : {"target", "source"}) {
    for (const char* on_host : {"target", "source"}) {
      const JobPtr job = fp8_job(
          "{framework: fsdp2, gpus: 3}", side, "",
          {"options.extra_memory=3 MB", fmt::format("weight_sync.{}.memory=host", on_host)});
      EXPECT_GT(job->workload().waves, 1) << side << " " << on_host;
      EXPECT_THAT(faults_on_cpu(make_plan(job, "auto")), testing::IsEmpty())
          << side << " " << on_host;
    }
  }
}

TEST(Quantizing, WithoutACapKeepsWithinWhatTheGpuHasLeft) {
  const JobPtr job = fp8_job("{framework: megatron, gpus: 4, tp: 2, pp: 2}", "target", "",
                             {"cluster.gpu.memory=4 MB"});
  for (const Footprint& held : job->footprints)
    EXPECT_LE(held.source_bytes + held.target_bytes + held.staging_bytes, 4'000'000);
}

TEST(Quantizing, AWaveOfLargeUnquantisedTensorsKeepsWithinTheCapToo) {
  // The first wave has the embedding and the head, 98% of all bytes, and they are cast in scratch.
  constexpr Index cap = 600'000;
  const JobPtr job = fp8_job(
      "{framework: fsdp2, gpus: 2, dtype: float32}", "target", "",
      {"weight_sync.model.vocab_size=2000000", fmt::format("options.extra_memory={}", cap)});
  ASSERT_GT(job->workload().waves, 20);
  EXPECT_LE(std::ranges::max(extra_bytes(*job, make_plan(job, "auto").schedule)), cap);
}

TEST(Quantizing, WavesOfAlikeTensorsArePlannedOnce) {
  // Each weight is a wave. Past the first wave, which also has all that is not quantised, a layer
  // has four forms: q, k and v; o; gate and up; and down.
  const JobPtr job =
      fp8_job("{framework: fsdp2, gpus: 2}", "target", "", {"options.extra_memory=270 kB"});
  ASSERT_EQ(job->workload().waves, 6 * 7);
  int planned = 0;
  Plan plan{job, "auto"};
  plan.schedule = plan_in_waves(*job, [&](const Job& wave) {
    ++planned;
    return plan_auto(wave, estimate_seconds);
  });
  EXPECT_EQ(planned, 1 + 4);
  require_valid(plan);
  EXPECT_THAT(faults_on_cpu(plan), testing::IsEmpty());
}

TEST(Quantizing, ASourceBringsSplitBlocksTogetherFirst) {
  // Two replicas take each code, each scale in 4 bytes, and the embedding and head in 2; and each
  // of their 4 ranks takes 13 norms.
  const Index needed =
      2 * (quantized_elements + quantized_elements / (128 * 128) * 4 + 2 * 9 * 256 * 2) +
      4 * 13 * 256 * 2;
  for (const char* cap : {"unlimited", "3 MB"}) {
    const JobPtr job = fp8_job("{framework: fsdp2, gpus: 3}", "source", "",
                               {fmt::format("options.extra_memory={}", cap)});
    EXPECT_EQ(job->demand.needed_bytes(), needed);
    std::ostringstream out;
    write_saved(out, make_plan(job, "auto"));
    EXPECT_THAT(faults_on_cpu(parse_saved(out.str(), "plan.json").plan), testing::IsEmpty()) << cap;
  }
}

TEST(Quantizing, Verl4822SendsAByteAWeightFromFsdp) {
  const JobPtr job = test::job_of(R"(
weight_sync:
  model: {from: Qwen3-30B-A3B, num_hidden_layers: 1}
  quantize: source
  source: {framework: fsdp2, gpus: 8}
  target: {framework: vllm, gpus: 2, tp: 2, dtype: float8_e4m3fn})");
  // Attention and 128 experts; the embedding and head; and on both ranks, norms and the router.
  constexpr Index codes = 2 * 2048 * (4096 + 512) + Index{128} * 3 * 768 * 2048;
  constexpr Index wide = Index{2} * 151'936 * 2048 + 2 * (3 * 2048 + 2 * 128 + 128 * 2048);
  EXPECT_EQ(job->demand.needed_bytes(), codes + codes / (128 * 128) * 4 + 2 * wide);
}

TEST(Quantizing, NemoRlsDeepSeekRecipeKeepsACapOf4GiB) {
  const Plan plan = make_plan(
      make_job(load_scenario(test::source_path("scenarios/recipes/nemo-rl-deepseek-v3.yaml"),
                             {"options.extra_memory=4 GiB"})),
      "auto");
  EXPECT_LE(std::ranges::max(extra_bytes(*plan.job, plan.schedule)), Index{4} << 30);
}

TEST(Quantizing, ScalesGoByTensorChannelOrGroup) {
  for (const char* config :
       {"{quant_method: fp8, activation_scheme: dynamic}", "{quant_method: fbgemm_fp8}",
        "{quant_method: mxfp8, weight_block_size: [1, 32]}"}) {
    for (const char* side : {"target", "source"}) {
      const JobPtr job = fp8_job("{framework: fsdp2, gpus: 3}", side,
                                 fmt::format(", quantization_config: {}", config));
      ASSERT_FALSE(job->workload().quantizations.empty()) << config;
      EXPECT_NE(job->workload().quantizations[0].block_shape(), (Shape{128, 128}));
      EXPECT_THAT(faults_on_cpu(make_plan(job, "direct")), testing::IsEmpty()) << config << side;
    }
  }
}

TEST(Quantizing, TheVerifierHoldsEachWaveToItsTurn) {
  const Plan plan = make_plan(
      fp8_job("{framework: megatron, gpus: 2, tp: 2}", "target", "", {"options.extra_memory=2 MB"}),
      "direct");
  const Operation first =
      *std::ranges::find(plan.schedule.operations, OpKind::quantize, &Operation::kind);
  Schedule early = plan.schedule;
  std::erase_if(early.waits, [&](const Wait& wait) {
    return wait.round == first.round || wait.on_round == first.round;
  });
  EXPECT_THAT(verify(*plan.job, early), testing::Contains(HasSubstr("races")));
  Schedule ahead = plan.schedule;
  Operation& moved = *std::ranges::find(ahead.operations, first);
  moved.from.offset = moved.to[0].offset = 2;
  EXPECT_THAT(verify(*plan.job, ahead), testing::Contains(HasSubstr("does not wait for its turn")));
  Schedule lost = plan.schedule;
  std::ranges::find(lost.operations, first)->kind = OpKind::zero_fill;
  EXPECT_THAT(verify(*plan.job, lost), testing::Contains(HasSubstr("wave 0 is never quantised")));
}

TEST(Quantizing, ACapBelowOneWeightIsRefusedWithThatCause) {
  EXPECT_THAT(test::error_of([] {
                fp8_job("{framework: megatron, gpus: 2, tp: 2}", "target", "",
                        {"options.extra_memory=100 kB"});
              }),
              HasSubstr("rank 2 needs 131 kB to quantise its part of model.layers.0."));
}

}  // namespace
}  // namespace restitch::hw
