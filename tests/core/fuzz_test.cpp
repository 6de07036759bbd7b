// Seeded mutation fuzzing of the project's own parsers. Any input must be refused with InputError
// or read to a sound value. RESTITCH_FUZZ=N runs N times as many cases, all others than by default.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <random>
#include <sstream>

#include "restitch/base/files.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/calibrate/nccl_log.hpp"
#include "restitch/export/rank_programs.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/saved/saved.hpp"
#include "restitch/verify/verify.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/naive_run.hpp"

namespace restitch::test {
namespace {

using Seeds = std::vector<std::string>;

// clang-format off
const Seeds fuzz_numbers{
    "0", "1", "2", "3", "4", "7", "-1", "1e308", "1e-320", "nan", "inf", "0.5", "null", "2147483648",
    "9223372036854775807", "-9223372036854775808", "18446744073709551616"};
const Seeds fuzz_tokens{
    ",", ", ", "(", ")", "[", "]", "{", "}", ":", ": ", "\"", "'", "\\", "\n", "\t", " ", "#", "-",
    "_", "=", ".", "e", "&a ", "*a", "<<: ", "? ", "!", "|", "\xFF", "\u201c", "\u2013", "\x04",
    std::string(1, '\0'), "torch.Size([", "] NCCL INFO"};
// clang-format on

std::string mutated(std::string text, std::mt19937& random) {
  const auto below = [&](std::size_t bound) { return random() % bound; };
  for (std::size_t edits = 1 + below(2) * below(4); edits > 0; --edits) {
    const std::size_t at = below(text.size() + 1);
    const std::size_t kind = below(8);
    if (kind == 0) {
      text.erase(at, 1 + below(12));
    } else if (kind == 1) {
      text.insert(at, text.substr(below(text.size() + 1), 1 + below(60)));
    } else if (kind == 2) {
      text.replace(at, 1, 1, static_cast<char>(below(128)));
    } else if (kind < 5) {
      text.replace(at, below(2), fuzz_tokens[below(fuzz_tokens.size())]);
    } else if (const auto digit = text.find_first_of("0123456789", at); digit < text.size()) {
      text.replace(digit, text.find_first_not_of("0123456789", digit) - digit,
                   fuzz_numbers[below(fuzz_numbers.size())]);
    }
  }
  return text;
}

/// Fails too where the mutations are all refused or all taken, since they then show little.
void fuzz(const Seeds& seeds, int cases, const std::function<void(const std::string&)>& read) {
  const char* setting = std::getenv("RESTITCH_FUZZ");
  const auto factor = static_cast<int>(setting != nullptr ? parse_integer(setting) : 1);
  std::mt19937 random(factor);
  for (const std::string& seed : seeds) read(seed);
  int refused = 0;
  for (int i = 0; i < cases * factor && !testing::Test::HasFailure(); ++i) {
    const std::string text = mutated(seeds[i % seeds.size()], random);
    SCOPED_TRACE(text);
    try {
      read(decode_text(text, "fuzz"));
    } catch (const InputError&) {
      ++refused;
    } catch (const std::exception& error) {
      FAIL() << error.what();
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, cases * factor);
}

const Seeds fuzz_scenarios{
    R"(cluster: {preset: ideal, gpus_per_node: 2, nic: {bandwidth: 400 Gb/s, latency: 5 us}}
redistribute:
  source: &a {mesh: (2, 2), ranks: [0-2, 3], placements: [Partial(avg), _StridedShard(0, sf=2)]}
  target: {<<: *a, ranks: 2-5, placements: (Replicate(), Shard(dim=-1))}
  tensors:
    - {name: "w", shape: torch.Size([6, 5]), dtype: f32, target_dtype: bf16, count: 2}
expect: {time_s: {max: 1 s}})",
    R"({"collective": {"op": "all_to_all_v", "ranks": [3, 1], "counts": [[1, 0], [5, 2]]}})",
    R"(cluster: {gpus_per_node: 2, faults: [{node: 0, nic: 1, bandwidth: 1 GB/s}]}
collective: {op: reduce, ranks: 0-3, size: 64, root: 2})",
    R"(weight_sync:
  model: {model_type: mixtral, num_hidden_layers: 2, hidden_size: 8, num_attention_heads: 2,
          intermediate_size: 8, vocab_size: 11, num_local_experts: 2}
  source: {framework: megatron, gpus: 4, tp: 2, pp: 2, ep: 2, etp: 1, layers_per_stage: [1, 1]}
  target: {framework: vllm, gpus: 2, tp: 2, rules: [{match: "*norm*", dtype: fp32}]})"};

TEST(Fuzz, PlacementsReadBackFromTheirOwnText) {
  const Seeds seeds{"(Shard(dim=-1), Replicate(), Partial('max'))", "[S(0), R, P(avg)]",
                    "_StridedShard(0, split_factor=2), torch.distributed.tensor.Shard(1)"};
  fuzz(seeds, 5000, [](const std::string& text) {
    for (const Placement& placement : parse_placements(text))
      EXPECT_TRUE(parse_placements(to_string(placement)) == std::vector{placement});
  });
}

TEST(Fuzz, QuantitiesAreFinite) {
  fuzz({"8_192", "1e9", "-3"}, 3000, [](const std::string& text) {
    EXPECT_DOUBLE_EQ(static_cast<double>(parse_integer(text)), parse_number(text));
  });
  fuzz({"1.5 GiB", "2e3 kB", "12 bytes"}, 3000, [](const std::string& text) {
    const Index bytes = parse_bytes(text);
    EXPECT_TRUE(bytes >= 0 || text.find('-') != std::string::npos);
  });
  fuzz({"400 Gb/s", "1.5e2 GiB/s", "25 Gbps"}, 3000,
       [](const std::string& text) { EXPECT_TRUE(std::isfinite(parse_rate(text))); });
  fuzz({"5 us", "1.5e-3 s", "20 \u00b5s"}, 3000,
       [](const std::string& text) { EXPECT_TRUE(std::isfinite(parse_seconds(text))); });
}

TEST(Fuzz, AScenarioReadsBackFromItsOwnDocument) {
  fuzz(fuzz_scenarios, 2000, [](const std::string& text) {
    const Scenario first = read_scenario(parse_document(text, "fuzz"), "fuzz");
    for (const std::string& written :
         {to_json_text(first.document), to_yaml_text(first.document)}) {
      EXPECT_EQ(error_of([&] {
                  const Scenario again = read_scenario(parse_document(written, "again"), "again");
                  EXPECT_EQ(to_json_text(again.document), to_json_text(first.document));
                }),
                "no error");
    }
  });
}

TEST(Fuzz, APlanFileThatVerifiesMovesTheRightValues) {
  Seeds seeds;
  for (const std::string& scenario : {fuzz_scenarios[0], fuzz_scenarios[2]}) {
    const Plan plan = make_plan(job_of(scenario), "auto");
    const Trace trace{"simulated", 2, std::vector(plan.schedule.operations.size(), Span{1, 2})};
    std::ostringstream out;
    write_saved(out, plan, seeds.empty() ? nullptr : &trace);
    seeds.push_back(out.str());
  }
  fuzz(seeds, 1000, [](const std::string& text) {
    const Plan plan = parse_saved(text, "fuzz").plan;
    if (!verify(*plan.job, plan.schedule).empty()) return;
    std::ostringstream out;
    write_rank_programs(out, plan);
    if (std::ranges::max(extra_bytes(*plan.job, plan.schedule)) > 1 << 20) return;
    EXPECT_EQ(naive_run(plan), "");
  });
}

TEST(Fuzz, RowsOfALogAreUsable) {
  const Seeds seeds{R"(# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 1024 step: 2(factor)
# Using devices
#  Rank  0 Group  0 Pid 11 on a device  0 [0x18] NVIDIA H100
#  Rank  1 Group  0 Pid 12 on b device  0 [0x18] NVIDIA H100
   1024   256  float  sum  -1  20.5  0.05  0.05  0  20.1  0.05  0.05  0
   2048   512  float  sum  -1a:11:11 [0] NCCL INFO Connected
  21.5  0.10  0.10  0  21.1  0.10  0.10  0
# Out of bounds values : 0 OK)",
                    " 0: 4096 1024 half 30.25 0.14 0.27 2e-07 30.1 0.14 0.27 N/A\n"};
  fuzz(seeds, 5000, [](const std::string& text) {
    for (const LogRun& run : parse_nccl_log(text, "fuzz")) {
      EXPECT_FALSE(run.rows.empty());
      for (const LogRow& row : run.rows) {
        EXPECT_TRUE(row.bytes > 0 && row.seconds > 0 && row.root >= 0);
        EXPECT_TRUE(std::isfinite(row.seconds) && std::isfinite(row.algorithm_bandwidth) &&
                    std::isfinite(row.bus_bandwidth));
      }
    }
  });
}

TEST(FuzzFinding, ARowWithAnInfiniteBandwidthIsDropped) {
  const auto runs = parse_nccl_log("8 2 float 1.5 0.1e308 0.1\n16 4 float 1.5 0.1 0.1\n", "log");
  ASSERT_EQ(runs.at(0).rows.size(), 1);
  EXPECT_EQ(runs[0].rows[0].bytes, 16);
}

}  // namespace
}  // namespace restitch::test
