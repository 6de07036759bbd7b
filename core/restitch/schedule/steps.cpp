#include "restitch/schedule/steps.hpp"

#include <fmt/core.h>

#include <numeric>

#include "restitch/base/error.hpp"

namespace restitch {

Steps::Steps(const Schedule& schedule, int gpus) {
  const std::vector<Operation>& operations = schedule.operations;
  std::vector<int> latest(static_cast<std::size_t>(gpus) * lane_count, no_step);
  first_end_.push_back(0);
  for (std::size_t id = 0; id < operations.size(); ++id) {
    const Operation& operation = operations[id];
    if (id > 0 && std::pair{operation.round, operation.lane} <
                      std::pair{operations[id - 1].round, operations[id - 1].lane}) {
      throw CheckFailed(
          fmt::format("operation {} ({}) is out of order: operations go by round, then lane", id,
                      to_string(operation)));
    }
    const auto add_end = [&](Rank rank) {
      int& step = latest[rank * lane_count + static_cast<int>(operation.lane)];
      if (step == no_step || steps_[step].round != operation.round) {
        steps_.push_back({rank, operation.lane, operation.round});
        steps_.back().after[static_cast<int>(operation.lane)] = step;
        step = static_cast<int>(steps_.size()) - 1;
      }
      ends_.push_back(step);
    };
    add_end(operation.from.rank);
    for (const Place& place : operation.to) {
      if (place.rank != operation.from.rank) add_end(place.rank);
    }
    first_end_.push_back(static_cast<int>(ends_.size()));
  }

  first_member_.assign(steps_.size() + 1, 0);
  for (const int step : ends_) ++first_member_[step + 1];
  std::partial_sum(first_member_.begin(), first_member_.end(), first_member_.begin());
  members_.resize(ends_.size());
  std::vector<int> next = first_member_;
  for (int id = 0; id < std::ssize(operations); ++id) {
    for (const int step : of_operation(id)) members_[next[step]++] = id;
  }
  link_waits(schedule, gpus);
}

void Steps::link_waits(const Schedule& schedule, int gpus) {
  std::vector<std::vector<std::pair<int, int>>> rounds(static_cast<std::size_t>(gpus) * lane_count);
  for (int step = 0; step < std::ssize(steps_); ++step) {
    rounds[steps_[step].rank * lane_count + static_cast<int>(steps_[step].lane)].emplace_back(
        steps_[step].round, step);
  }
  const auto find = [&](Rank rank, Lane lane, int round) {
    if (rank < 0 || rank >= gpus) return no_step;
    const auto& steps = rounds[rank * lane_count + static_cast<int>(lane)];
    const auto found = std::ranges::lower_bound(steps, std::pair{round, 0});
    return found != steps.end() && found->first == round ? found->second : no_step;
  };
  for (const Wait& wait : schedule.waits) {
    const int step = find(wait.rank, wait.lane, wait.round);
    const int awaited = find(wait.rank, wait.on_lane, wait.on_round);
    const bool exists = step != no_step && awaited != no_step;
    if (!exists || awaited >= step) {
      throw CheckFailed(fmt::format(
          "rank {}: its {} step of round {} waits for its {} step of round {}, {}", wait.rank,
          name_of(wait.lane), wait.round, name_of(wait.on_lane), wait.on_round,
          exists ? "which is not earlier: that can close a cycle"
                 : "but one of them does not exist"));
    }
    int& after = steps_[step].after[static_cast<int>(wait.on_lane)];
    after = std::max(after, awaited);
  }
}

std::span<const int> Steps::operations(int step) const {
  return {members_.data() + first_member_[step], members_.data() + first_member_[step + 1]};
}

std::span<const int> Steps::of_operation(int operation) const {
  return {ends_.data() + first_end_[operation], ends_.data() + first_end_[operation + 1]};
}

}  // namespace restitch
