#include "hw/cpu/window.hpp"

#include <gmock/gmock.h>

#include <vector>

namespace restitch::hw {
namespace {

/// The window after each acknowledgement. Those come at these microseconds.
std::vector<int> windows_after(const std::vector<int>& times) {
  const Clock::time_point start = Clock::now();
  Window window;
  std::vector<int> pieces;
  for (const int microseconds : times) {
    window.acknowledged(start + std::chrono::microseconds(microseconds));
    pieces.push_back(window.pieces());
  }
  return pieces;
}

TEST(Window, StaysAtOnePieceOnASlowLink) {
  // 32 KiB take 1.3 ms at 200 Mbit/s.
  EXPECT_THAT(windows_after({0, 1300, 2600, 3900}), testing::Each(1));
}

TEST(Window, OpensOnAFastLinkAndClosesAfterAPause) {
  EXPECT_THAT(windows_after({0, 300, 450, 550, 620, 1500, 9000}),
              testing::ElementsAre(1, 2, 3, 4, 4, 3, 1));
}

}  // namespace
}  // namespace restitch::hw
