#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include "hw/run/world.hpp"

namespace restitch::hw {

/// How many pieces a sender keeps under way on a channel: what that carried in the last
/// millisecond. A fast link needs several to hide the wait for each answer. At a slow one they
/// would only queue, and hold up the answers that share the link, and with those the transfers that
/// go the other way.
class Window {
 public:
  static constexpr int most_pieces = 4;

  [[nodiscard]] int pieces() const { return pieces_; }

  void answered(Clock::time_point now) {
    std::shift_right(answers_.begin(), answers_.end(), 1);
    answers_.front() = now;
    pieces_ = static_cast<int>(std::ranges::count_if(answers_, [&](Clock::time_point then) {
      return now - then < std::chrono::milliseconds(1);
    }));
  }

 private:
  int pieces_ = 1;
  std::array<Clock::time_point, most_pieces> answers_{};  // the latest first
};

}  // namespace restitch::hw
