#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include "hw/run/world.hpp"

namespace restitch::hw {

/// How many pieces a sender keeps under way on a channel: as many as were acknowledged in the last
/// millisecond. A fast link needs several to hide the round trip. At a slow one they would only
/// queue, and delay the acknowledgements of transfers that go the other way.
class Window {
 public:
  static constexpr int most_pieces = 4;

  [[nodiscard]] int pieces() const { return pieces_; }

  void acknowledged(Clock::time_point now) {
    std::shift_right(times_.begin(), times_.end(), 1);
    times_.front() = now;
    pieces_ = static_cast<int>(std::ranges::count_if(
        times_, [&](Clock::time_point then) { return now - then < std::chrono::milliseconds(1); }));
  }

 private:
  int pieces_ = 1;
  std::array<Clock::time_point, most_pieces> times_{};  // the latest first
};

}  // namespace restitch::hw
