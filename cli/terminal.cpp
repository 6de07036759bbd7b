#include "cli/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <iostream>

#include "restitch/base/error.hpp"
#include "restitch/base/progress.hpp"
#include "restitch/base/unicode.hpp"

namespace restitch::cli {
namespace {

std::atomic<bool> progress_on_screen = false;

}  // namespace

void show_progress() {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  const char* style = std::getenv("RESTITCH_PROGRESS");
  const bool lines = style != nullptr && std::string_view(style) == "lines";
  if (!lines && isatty(STDERR_FILENO) == 0) return;
  set_progress_sink([lines, start = Clock::now(), last = Clock::time_point()](
                        std::string_view activity, double fraction) mutable {
    const Clock::time_point now = Clock::now();
    if (now - last < 50ms || (!lines && now - start < 1s)) return;
    last = now;
    if (lines) return fmt::print(stderr, "progress {:.3f} {}\n", fraction, printable(activity));
    const auto filled = static_cast<std::size_t>(20 * fraction);
    progress_on_screen = true;
    fmt::print(stderr, "\r\033[K[{:<20}] {} ({} s)", std::string(filled, '#'), printable(activity),
               (now - start) / 1s);
  });
}

void clear_progress() {
  constexpr std::string_view erase_line = "\r\033[K";
  if (progress_on_screen.exchange(false))
    std::ignore = write(STDERR_FILENO, erase_line.data(), erase_line.size());
}

void print(std::string_view text) {
  clear_progress();
  if (!(std::cout << printable_lines(text) << std::flush))
    throw InputError("cannot write to standard output");
}

void print_error(std::string_view message) {
  clear_progress();
  std::cerr << "restitch: " << printable_lines(message) << '\n';
}

}  // namespace restitch::cli
