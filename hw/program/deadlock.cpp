// Trusts neither the lowering nor the (round, lane, phase) that it gave: only the order of stages
// and of calls, which is all that NCCL sees.
#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "hw/program/program.hpp"
#include "restitch/base/error.hpp"

namespace restitch::hw {
namespace {

[[noreturn]] void reject_stage(int device, const Stage& stage, std::string_view fault) {
  throw CheckFailed(fmt::format("the program of device {} cannot run: its {} stage of round {} {}",
                                device, name_of(stage.lane), stage.round, fault));
}

void check_calls_independent(int device, const Stage& stage) {
  std::vector<const Message*> sorted;
  for (const Message& message : stage.messages) {
    if (message.bytes > 0) sorted.push_back(&message);
  }
  std::ranges::sort(sorted, {}, &Message::address);
  Address used_to = 0;
  Address received_to = 0;
  for (const Message* message : sorted) {
    if (message->address < (message->sends ? received_to : used_to)) {
      reject_stage(device, stage, "receives into memory that the same group also uses");
    }
    used_to = std::max(used_to, message->address + message->bytes);
    if (!message->sends) received_to = message->address + message->bytes;
  }
}

/// Runs the programs without data. A device posts the calls of one stage, and goes on once each has
/// met its counterpart: the oldest unmatched call on that communicator between the two devices.
class DryRun {
 public:
  explicit DryRun(const Programs& programs)
      : programs_(programs), next_(programs.size()), unmatched_(programs.size()) {}

  void run() {
    for (int device = 0; device < std::ssize(programs_); ++device) ready_.push_back(device);
    while (!ready_.empty()) {
      const int device = ready_.back();
      ready_.pop_back();
      if (next_[device] < std::ssize(programs_[device].stages)) enter(device);
    }
    for (const auto& [channel, calls] : channels_) {
      if (calls.empty()) continue;
      const auto [device, message] = calls.front();
      reject_stage(device, current(device),
                   fmt::format("would wait for ever to {} device {}",
                               message->sends ? "send to" : "receive from", message->peer));
    }
    if (!in_collective_.empty()) {
      const int device = in_collective_.front();
      reject_stage(device, current(device), "would wait for ever in a collective");
    }
  }

 private:
  [[nodiscard]] const Stage& current(int device) const {
    return programs_[device].stages[next_[device] - 1];
  }

  void enter(int device) {
    const int index = next_[device]++;
    const Stage& stage = current(device);
    if (std::ranges::max(stage.after) >= index) reject_stage(device, stage, "waits for later work");
    check_calls_independent(device, stage);
    unmatched_[device] = 1 + std::ssize(stage.messages) + (stage.call ? 1 : 0);
    for (const Message& message : stage.messages) post(device, stage, message);
    if (stage.call) in_collective_.push_back(device);
    if (in_collective_.size() == programs_.size()) {
      for (const int member : std::exchange(in_collective_, {})) finish_one(member);
    }
    finish_one(device);
  }

  void post(int device, const Stage& stage, const Message& message) {
    auto& calls = channels_[{stage.lane, message.sends ? device : message.peer,
                             message.sends ? message.peer : device}];
    if (calls.empty() || calls.front().second->sends == message.sends) {
      calls.emplace_back(device, &message);
      return;
    }
    const Message& other = *calls.front().second;
    if (other.id != message.id || other.bytes != message.bytes) {
      reject_stage(device, stage,
                   fmt::format("pairs message {} of {} bytes with message {} of {} on device {}",
                               message.id, message.bytes, other.id, other.bytes, message.peer));
    }
    calls.pop_front();
    finish_one(device);
    finish_one(message.peer);
  }

  void finish_one(int device) {
    if (--unmatched_[device] == 0) ready_.push_back(device);
  }

  const Programs& programs_;
  std::vector<int> next_;         // stage, by device
  std::vector<Index> unmatched_;  // calls, by device
  std::vector<int> ready_, in_collective_;
  std::map<std::tuple<Lane, int, int>, std::list<std::pair<int, const Message*>>> channels_;
};

}  // namespace

void check_deadlock_free(const Programs& programs) { DryRun(programs).run(); }

}  // namespace restitch::hw
