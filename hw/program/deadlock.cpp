// Trusts neither the lowering nor the rounds that it gave: only the order of steps
// and of calls, which is all that NCCL sees.
#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "hw/program/team.hpp"
#include "restitch/base/error.hpp"

namespace restitch::hw {
namespace {

[[noreturn]] void reject_step(int device, const program::Step& step, std::string_view fault) {
  throw CheckFailed(fmt::format("the program of device {} cannot run: its {} step of round {} {}",
                                device, name_of(step.lane), step.round, fault));
}

void check_calls_independent(int device, const program::Step& step) {
  std::vector<const program::Message*> sorted;
  for (const program::Message& message : step.messages) {
    if (message.bytes > 0) sorted.push_back(&message);
  }
  using Position = std::pair<int, Index>;  // buffer and offset
  const auto begin_of = [](const program::Message* m) { return Position{m->buffer, m->offset}; };
  std::ranges::sort(sorted, {}, begin_of);
  Position used_to;
  Position received_to;
  for (const program::Message* message : sorted) {
    if (begin_of(message) < (message->sends ? received_to : used_to)) {
      reject_step(device, step, "receives into memory that the same group also uses");
    }
    const Position end{message->buffer, message->offset + message->bytes};
    used_to = std::max(used_to, end);
    if (!message->sends) received_to = end;
  }
}

/// Runs the programs without data. A device posts the calls of one step, and goes on once each has
/// met its counterpart: the oldest unmatched call on that communicator between the two devices.
class DryRun {
 public:
  explicit DryRun(const Team& team)
      : team_(team),
        programs_(team.programs),
        next_(programs_.size()),
        unmatched_(programs_.size()) {}

  void run() {
    for (int device = 0; device < std::ssize(programs_); ++device) ready_.push_back(device);
    while (!ready_.empty()) {
      const int device = ready_.back();
      ready_.pop_back();
      if (next_[device] < std::ssize(programs_[device].steps)) enter(device);
    }
    for (const auto& [channel, calls] : channels_) {
      if (calls.empty()) continue;
      const auto [device, message] = calls.front();
      reject_step(device, current(device),
                  fmt::format("would wait for ever to {} rank {}",
                              message->sends ? "send to" : "receive from", message->peer));
    }
    if (!in_collective_.empty()) {
      const int device = in_collective_.front();
      reject_step(device, current(device), "would wait for ever in a collective");
    }
  }

 private:
  [[nodiscard]] const program::Step& current(int device) const {
    return programs_[device].steps[next_[device] - 1];
  }

  void enter(int device) {
    const int index = next_[device]++;
    const program::Step& step = current(device);
    if (std::ranges::max(step.after) >= index) reject_step(device, step, "waits for later work");
    check_calls_independent(device, step);
    unmatched_[device] = 1 + std::ssize(step.messages) + (step.call ? 1 : 0);
    for (const program::Message& message : step.messages) post(device, step, message);
    if (step.call) in_collective_.push_back(device);
    if (in_collective_.size() == programs_.size()) {
      for (const int member : std::exchange(in_collective_, {})) finish_one(member);
    }
    finish_one(device);
  }

  void post(int device, const program::Step& step, const program::Message& message) {
    const int peer = team_.device_of[message.peer];
    if (step.lane == Lane::nvlink && team_.domains[device] != team_.domains[peer]) {
      reject_step(device, step, fmt::format("leaves its domain for rank {}", message.peer));
    }
    auto& calls =
        channels_[{step.lane, message.sends ? device : peer, message.sends ? peer : device}];
    if (calls.empty() || calls.front().second->sends == message.sends) {
      calls.emplace_back(device, &message);
      return;
    }
    const program::Message& other = *calls.front().second;
    if (other.id != message.id || other.bytes != message.bytes) {
      reject_step(device, step,
                  fmt::format("pairs message {} of {} bytes with message {} of {} on rank {}",
                              message.id, message.bytes, other.id, other.bytes, message.peer));
    }
    calls.pop_front();
    finish_one(device);
    finish_one(peer);
  }

  void finish_one(int device) {
    if (--unmatched_[device] == 0) ready_.push_back(device);
  }

  const Team& team_;
  const Programs& programs_;
  std::vector<int> next_;         // step, by device
  std::vector<Index> unmatched_;  // calls, by device
  std::vector<int> ready_, in_collective_;
  std::map<std::tuple<Lane, int, int>, std::list<std::pair<int, const program::Message*>>>
      channels_;
};

}  // namespace

void check_deadlock_free(const Team& team) { DryRun(team).run(); }

}  // namespace restitch::hw
