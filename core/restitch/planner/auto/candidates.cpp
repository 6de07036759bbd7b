#include "restitch/planner/auto/candidates.hpp"

#include <limits>

namespace restitch {

MemoryCaps stated_caps(const Job& job) {
  return MemoryCaps(job.topology.gpus(),
                    job.options().extra_memory.value_or(std::numeric_limits<Index>::max()));
}

MemoryCaps fitting_caps(const Job& job) {
  MemoryCaps caps = stated_caps(job);
  for (const Rank rank : job.workload().ranks) {
    if (job.free_bytes(rank) >= job.footprints[rank].staging_bytes)
      caps[rank] = std::min(caps[rank], job.free_bytes(rank));
  }
  return caps;
}

Candidates::Candidates(const Job& job, Timer timer, MemoryCaps caps)
    : job_(job), timer_(std::move(timer)), caps_(std::move(caps)) {}

double Candidates::share_of_cap(const Schedule& schedule, bool always_tried) {
  const std::vector<Index> extra = extra_bytes(job_, schedule);
  const Index most = std::ranges::max(extra);
  if (always_tried) sufficient_ = std::min(most, sufficient_.value_or(most));
  double share = 0;
  for (std::size_t rank = 0; rank < extra.size(); ++rank) {
    if (extra[rank] > 0)
      share = std::max(share, static_cast<double>(extra[rank]) / static_cast<double>(caps_[rank]));
  }
  return share;
}

Index Candidates::least_cap() const {
  Index least = std::numeric_limits<Index>::max();
  for (const Rank rank : job_.workload().ranks)
    least = std::min(least, caps_[rank] - job_.footprints[rank].staging_bytes);
  return least;
}

double Candidates::offer(Schedule schedule, bool binding) {
  const std::pair cost{std::ranges::max(extra_bytes(job_, schedule)),
                       schedule.operations.empty() ? 0 : schedule.operations.back().round + 1};
  const auto is_outdone = [&](double seconds) {
    return seconds > slowest_choice_ || std::ranges::any_of(timed_, [&](const Timed& other) {
             return other.seconds <= seconds && other.cost <= cost;
           });
  };
  if (const double estimate = empty() ? 0 : estimate_seconds(job_, schedule); is_outdone(estimate))
    return estimate;
  const double seconds = timer_(job_, schedule);
  if (!is_outdone(seconds)) timed_.push_back({std::move(schedule), seconds, cost});
  best_seconds_ = std::min(best_seconds_, seconds);
  std::erase_if(timed_,
                [&](const Timed& other) { return other.seconds >= seconds && other.cost > cost; });
  limit_to(binding ? seconds : as_good * seconds);
  return seconds;
}

void Candidates::limit_to(double seconds) {
  slowest_choice_ = std::min(slowest_choice_, std::max(seconds, best_seconds_));
  std::erase_if(timed_, [&](const Timed& other) { return other.seconds > slowest_choice_; });
}

std::optional<Schedule> Candidates::choose() && {
  if (empty()) return {};
  const auto key = [](const Timed& each) { return std::pair{each.cost, each.seconds}; };
  return std::move(std::ranges::min_element(timed_, {}, key)->schedule);
}

}  // namespace restitch
