#include "restitch/advise/changes.hpp"

#include <fmt/format.h>

#include <set>

#include "restitch/advise/seatings.hpp"
#include "restitch/base/text.hpp"
#include "restitch/pause/predict.hpp"
#include "restitch/scenario/sections.hpp"

namespace restitch {
namespace {

constexpr std::size_t most_degree_combinations = 1000;
const std::vector<std::string> counted_degrees{"tp", "pp",           "ep",           "etp", "cp",
                                               "dp", "dp_replicate", "dp_attention", "vpp"};
const std::vector<std::string> switched_degrees{"expert_parallel", "packed_experts", "dp_lm_head"};

std::string in_quotes(std::string_view text) { return fmt::format("\"{}\"", text); }

std::string json_ranks(const std::vector<Rank>& ranks) {
  std::vector<std::string> runs = split(format_ranks(ranks), ',');
  for (std::string& run : runs) run = run.find('-') != std::string::npos ? in_quotes(run) : run;
  return fmt::format("[{}]", fmt::join(runs, ","));
}

std::size_t domains_with_both_sides(const Topology& topology, const Seating& seating) {
  std::set<int> sources;
  std::set<int> both;
  for (const Rank rank : seating[0]) sources.insert(topology.domain_of(rank));
  for (const Rank rank : seating[1]) {
    if (sources.contains(topology.domain_of(rank))) both.insert(topology.domain_of(rank));
  }
  return both.size();
}

std::vector<std::string> values_of_degree(const Job& job, const std::string& key) {
  std::vector<std::string> known{"ranks"};
  for (const int side : {0, 1}) {
    const std::string prefix = side == 0 ? "source." : "target.";
    for (const std::string& degree : switched_degrees) {
      if (known.emplace_back(prefix + degree) == key) return {"false", "true"};
    }
    for (const std::string& degree : counted_degrees) {
      if (known.emplace_back(prefix + degree) != key) continue;
      std::vector<std::string> values;
      const std::size_t gpus = seating_of(job)[side].size();
      for (std::size_t value = 1; value <= gpus; ++value) {
        if (gpus % value == 0) values.push_back(std::to_string(value));
      }
      return values;
    }
  }
  throw InputError(fmt::format("--vary: '{}' is no degree; {}. A `sweep` varies any other key", key,
                               suggest(key, known)));
}

Alternatives bucket_changes(Index bucket) {
  Alternatives changes;
  for (const Index mebibytes : {64, 256, 1024, 4096}) {
    if (mebibytes << 20 == bucket) continue;
    const std::string size = fmt::format("{} MiB", mebibytes);
    changes.push_back({"use buckets of " + size, {{"options.bucket", in_quotes(size)}}});
  }
  return changes;
}

Alternatives cap_changes(Index cap) {
  const Index wider = 4 * std::clamp<Index>(ceil_div(cap, Index{1} << 20), 1, Index{1} << 30);
  const std::string size = fmt::format("{} MiB", wider);
  return {{"raise the memory cap to " + size, {{"options.extra_memory", in_quotes(size)}}},
          {"lift the memory cap", {{"options.extra_memory", in_quotes("unlimited")}}}};
}

Change quantizer_change(const Job& job) {
  const char* other =
      job.workload().quantizations.front().side == Side::source ? "target" : "source";
  const Node& section = workload_section(job.scenario.document);
  Change change{fmt::format("quantise on the {}", other)};
  const bool in_target = section.at("target").find("quantize") != nullptr;
  if (in_target) change.set.emplace_back("weight_sync.target.quantize", in_quotes(other));
  if (!in_target || section.find("quantize") != nullptr)
    change.set.emplace_back("weight_sync.quantize", in_quotes(other));
  return change;
}

}  // namespace

Alternatives seating_changes(const Job& job) {
  const std::string& section = workload_section(job.scenario.document).key;
  const std::size_t before = domains_with_both_sides(job.topology, seating_of(job));
  Alternatives changes;
  for (const Seating& seating : promising_seatings(job, rank_groups_of(job))) {
    const std::size_t shared = domains_with_both_sides(job.topology, seating);
    changes.push_back({shared > before ? fmt::format("let the sides share {} NVLink domain{}",
                                                     shared, shared == 1 ? "" : "s")
                                       : "seat the ranks anew",
                       {{section + ".source.ranks", json_ranks(seating[0])},
                        {section + ".target.ranks", json_ranks(seating[1])}}});
  }
  return changes;
}

Alternatives degree_changes(const Job& job, const std::vector<std::string>& keys) {
  if (!job.workload().model)
    throw InputError("--vary: only a weight_sync has degrees; a `sweep` varies a mesh");
  Alternatives changes{{"use"}};
  for (const std::string& key : keys) {
    Alternatives longer;
    for (const std::string& value : values_of_degree(job, key)) {
      for (Change change : changes) {
        change.words += fmt::format("{} {} {}", change.set.empty() ? "" : ",", key, value);
        change.set.emplace_back("weight_sync." + key, value);
        longer.push_back(std::move(change));
      }
    }
    changes = std::move(longer);
    if (changes.size() > most_degree_combinations) {
      throw InputError(
          fmt::format("--vary: these keys have over {} combinations; vary fewer at once",
                      most_degree_combinations));
    }
  }
  return changes;
}

Alternatives stack_changes(const Job& job) {
  Alternatives changes;
  if (!job.scenario.stack) return changes;
  const Stack& own = *job.scenario.stack;
  if (own.for_cpus) return changes;
  for (const Stack& stack : gpu_stacks()) {
    if (stack.name == own.name) continue;
    Change change{
        fmt::format("use the stack {}{}", stack.name, stack.pauses > 0 ? "" : " (assumed costs)"),
        {{"weight_sync.stack", in_quotes(stack.name)}}};
    // The waits that the user has stated are the job's, and stay with another stack.
    if (own.costs[Work::drain] > 0 || own.costs[Work::offload] > 0) {
      change.set[0].second =
          fmt::format(R"({{"from":"{}","costs":{{"drain":"{} s","offload":"{} s"}}}})", stack.name,
                      own.costs[Work::drain], own.costs[Work::offload]);
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

std::vector<Alternatives> option_changes(const Job& job) {
  const Stack* stack = job.scenario.stack.get();
  const Options& options = job.options();
  std::vector<Alternatives> all;
  if (!job.workload().quantizations.empty() && (stack == nullptr || !stack->quantizer))
    all.push_back({quantizer_change(job)});
  if (stack != nullptr && stack->method != Stack::Method::plan) {
    if (stack->bucket) all.push_back(bucket_changes(*stack->bucket));
    return all;
  }
  if (options.extra_memory) all.push_back(cap_changes(*options.extra_memory));
  if (options.strategy != "auto") {
    all.push_back(bucket_changes(options.bucket));
    all.push_back({{"use the strategy auto", {{"options.strategy", in_quotes("auto")}}}});
  }
  return all;
}

}  // namespace restitch
