#include "restitch/planner/strategy.hpp"

#include <fmt/core.h>

#include "restitch/base/progress.hpp"
#include "restitch/base/quantity.hpp"
#include "restitch/demand/unlisted.hpp"
#include "restitch/document/node.hpp"
#include "restitch/planner/auto/search.hpp"
#include "restitch/planner/baselines/baselines.hpp"
#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/planner/waves.hpp"
#include "restitch/verify/verify.hpp"

namespace restitch {

const std::vector<Strategy>& fixed_strategies(const Workload& workload) {
  if (workload.collective) return collective::strategies();
  static const std::vector<Strategy> redistributions{{"etha", plan_etha},
                                                     {"direct", plan_direct},
                                                     {"gather-broadcast", plan_gather_broadcast},
                                                     {"stripe-gather", plan_stripe_gather},
                                                     {"nccl-m2n", plan_nccl_m2n},
                                                     {"dtensor", plan_dtensor}};
  return redistributions;
}

std::vector<std::string> strategy_names(const Workload& workload) {
  std::vector<std::string> names{"auto"};
  for (const Strategy& strategy : fixed_strategies(workload)) names.push_back(strategy.name);
  return names;
}

Schedule plan_within_limits(const Job& job, const Strategy& strategy, Index max_operations) {
  Schedule schedule = strategy.plan(job, max_operations);
  const std::vector<Index> bytes = link_bytes(job.topology, schedule);
  for (LinkId link = 0; link < std::ssize(bytes); ++link) {
    if (bytes[link] > 0 && job.topology.links()[link].bandwidth == 0) {
      const bool missing = job.topology.links()[link].kind == Link::Kind::bridge;
      throw NotApplicable(fmt::format(
          "it would {} {}", missing ? "need" : "use a dead link:", job.topology.describe(link)));
    }
  }
  const std::vector<Index> extra = extra_bytes(job, schedule);
  const auto worst = std::ranges::max_element(extra);
  if (const std::optional<Index>& cap = job.options().extra_memory; cap && *worst > *cap) {
    throw NotApplicable(fmt::format(
        "rank {} would hold {} extra, above options.extra_memory ({})", worst - extra.begin(),
        format_bytes(static_cast<double>(*worst)), format_bytes(static_cast<double>(*cap))));
  }
  return schedule;
}

Plan make_plan(JobPtr job, std::string_view strategy, const Timer& timer) {
  const std::vector<std::string> names = strategy_names(job->workload());
  Node word = scalar_node(std::string(strategy));
  word.path = "strategy";
  const int index = word.choice(names);
  if (is_unlisted(job->workload()) &&
      (index == 0 || !fixed_strategies(job->workload())[index - 1].predicts_only)) {
    throw NotApplicable(fmt::format(
        "an all-to-all on {} ranks has more than the limit of {} messages for a plan; the strategy "
        "nccl predicts NCCL's own call at any size",
        job->workload().ranks.size(), limits::pieces));
  }
  report_progress("planning " + names[index], 0);
  Plan plan{std::move(job), names[index]};
  const Job& whole = *plan.job;
  const auto plan_fixed = [&](const Job& part) {
    return plan_within_limits(part, fixed_strategies(part.workload())[index - 1],
                              limits::operations);
  };
  if (whole.workload().waves > 1) {
    plan.schedule = plan_in_waves(whole, index == 0 ? auto_for_waves(whole, timer) : plan_fixed);
  } else {
    plan.schedule = index == 0 ? plan_auto(whole, timer) : plan_fixed(whole);
  }
  require_valid(plan);
  return plan;
}

}  // namespace restitch
