#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "hw/cases.hpp"
#include "hw/run/bandwidth.hpp"
#include "hw/run/step_costs.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"

namespace restitch::hw {
namespace {

struct BuiltInCase {
  const char* name;
  const char* strategy;
  std::string scenario;
};

/// Nodes of two GPUs, so that both communicators are used.
std::vector<BuiltInCase> built_in_cases(int devices) {
  const std::string reshard = R"(
options: {bucket: 1 MiB}
redistribute:
  source: {mesh: [4], ranks: 0-3, placements: [Shard(0)]}
  target: {mesh: [2, 2], ranks: 4-7, placements: [Replicate(), Shard(1)]}
  tensors:
    - {name: even, shape: [1024, 1024], dtype: bfloat16, count: 2}
    - {name: ragged, shape: [301, 203, 3], dtype: int8}
    - {name: cast, shape: [257, 512], dtype: float32, target_dtype: bfloat16}
    - {name: fp8, shape: [64, 1001], dtype: float16, target_dtype: float8_e4m3fn})";
  const std::string partial = R"(
redistribute:
  source: {mesh: [3], ranks: 0-2, placements: [Partial(avg)]}
  target: {mesh: [4], ranks: 0-3, placements: [Shard(1)]}
  tensors:
    - {name: mean, shape: [129, 1024], dtype: bfloat16}
    - {name: sum, shape: [64, 999], dtype: float32, source_placements: [Partial(sum)]}
    - {name: max, shape: [64, 64], dtype: int32, source_placements: [Partial(max)]}
    - {name: product, shape: [64, 64], dtype: float16, source_placements: [Partial(prod)]})";
  const auto model = [](std::string_view quantize, std::string_view format = "") {
    return fmt::format(R"(
weight_sync:
  model: {{model_type: llama, hidden_size: 512, intermediate_size: 1024, num_hidden_layers: 1,
          num_attention_heads: 4, num_key_value_heads: 4, vocab_size: 300{}}}
  source: {{framework: megatron, gpus: 2, tp: 2}}
  target: {{framework: vllm, gpus: 2, tp: 2, dtype: float8_e4m3fn, quantize: {}}})",
                       format.empty() ? "" : fmt::format(", quantization_config: {}", format),
                       quantize);
  };
  // A rank for each device, so that NCCL's own can run beside ours.
  const auto collective = [&](std::string_view op) {
    return fmt::format("collective: {{op: {}, ranks: 0-{}, size: {} KiB}}", op, devices - 1,
                       256 * devices);
  };
  return {
      {"reshard, auto", "auto", reshard},
      {"reshard, direct", "direct", reshard},
      {"reshard, gather-broadcast", "gather-broadcast", reshard},
      {"partials", "auto", partial},
      {"fp8 at the target", "auto", model("target")},
      {"fp8 at the source", "auto", model("source")},
      {"fp8 by tensor", "auto", model("target", "{quant_method: fp8, activation_scheme: dynamic}")},
      {"mxfp8", "auto", model("target", "{quant_method: mxfp8, weight_block_size: [1, 32]}")},
      {"barrier", "auto", "collective: {op: barrier, ranks: 0-4}"},
      {"all_reduce", "auto", collective("all_reduce")},
      {"all_gather", "auto", collective("all_gather")},
      {"all_to_all", "auto", collective("all_to_all")}};
}

std::string self_test_text(const std::vector<Case>& cases, const std::vector<KernelRate>& rates,
                           const std::vector<StepCost>& costs, const Platform& platform,
                           bool json) {
  const bool passed = std::ranges::none_of(cases, &Case::failed);
  if (json) {
    Json out{{"backend", platform.backend}, {"verified", passed}};
    for (const Case& each : cases) out["results"].push_back(to_json(each, platform));
    for (const KernelRate& rate : rates) {
      out["kernels"].push_back({{"name", rate.name},
                                {"bytes_per_s", rate.bytes_per_second},
                                {"share_of_plain_copy", rate.share}});
    }
    for (const StepCost& cost : costs) {
      out["steps"].push_back(
          {{"name", cost.name}, {"queued_s", cost.queued}, {"issued_s", cost.issued}});
    }
    return json_line(out);
  }
  std::vector<std::vector<std::string>> rows{{"kernel", "read + written", "of a plain copy"}};
  for (const KernelRate& rate : rates) {
    rows.push_back(
        {rate.name, format_rate(rate.bytes_per_second), fmt::format("{:.0f}%", 100 * rate.share)});
  }
  std::vector<std::vector<std::string>> steps{{"step", "queued ahead", "waiting for the host"}};
  for (const StepCost& cost : costs) {
    steps.push_back({cost.name, format_seconds(cost.queued), format_seconds(cost.issued)});
  }
  return fmt::format("{}\n{}\n{}\nThe self-test {}.\n", to_text(cases, platform),
                     format_table(rows), format_table(steps), passed ? "passed" : "FAILED");
}

}  // namespace

int self_test(const Request& request, const Frontend& frontend) {
  Request given = request;
  if (given.backend.empty()) given.backend = "gpu";
  if (given.samples.empty()) given.samples = "3";
  Settings settings = read_settings(given);
  settings.method.any_hosts = true;
  World world(settings.timeout);
  const std::unique_ptr<Backend> backend = settings.make_backend(world);
  constexpr int most_ranks = 8;
  const int offered = std::min(backend->devices(), settings.method.devices.value_or(most_ranks));
  int devices = 0;
  for (const std::string& count : world.gather(std::to_string(offered), "to start")) {
    devices += std::stoi(count);
  }

  std::vector<Case> cases;
  for (const BuiltInCase& each : built_in_cases(devices)) {
    const Node document =
        parse_document("cluster: {gpus_per_node: 2}\n" + each.scenario, each.name);
    Case& planned = cases.emplace_back(
        plan_case(read_scenario(document, each.name), each.strategy, settings, {}));
    planned.name = each.name;
    run_case(planned, *backend, world, settings.method);
    if (!planned.ours.measured) throw CheckFailed(planned.name + ": " + planned.ours.skipped);
  }
  // Well past the caches of either.
  const Index bytes = settings.gpu ? Index{512} << 20 : Index{16} << 20;
  const std::vector<KernelRate> rates = measure_kernel_rates(*backend, world, bytes);
  const std::vector<StepCost> costs = measure_step_costs(*backend, world, bytes);
  if (world.process() == 0) {
    frontend.print(
        self_test_text(cases, rates, costs, platform_of(settings, *backend, world), request.json));
  }
  world.barrier("to finish");
  return std::ranges::any_of(cases, &Case::failed) ? 1 : 0;
}

}  // namespace restitch::hw
