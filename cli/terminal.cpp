#include "cli/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "restitch/base/error.hpp"
#include "restitch/base/progress.hpp"

namespace restitch::cli {
namespace {

std::atomic<bool> progress_on_screen = false;

/// Leaves a clean line, then dies of the signal, so that a calling shell stops too.
void on_interrupt(int signal) {
  clear_progress();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void show_progress() {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  const char* style = std::getenv("RESTITCH_PROGRESS");
  const bool lines = style != nullptr && std::string_view(style) == "lines";
  if (!lines && isatty(STDERR_FILENO) == 0) return;
  if (!lines) std::signal(SIGINT, on_interrupt);
  set_progress_sink([lines, start = Clock::now(), last = Clock::time_point()](
                        std::string_view activity, double fraction) mutable {
    const Clock::time_point now = Clock::now();
    if (now - last < 50ms || (!lines && now - start < 1s)) return;
    last = now;
    if (lines) return fmt::print(stderr, "progress {:.3f} {}\n", fraction, activity);
    const auto filled = static_cast<std::size_t>(20 * fraction);
    progress_on_screen = true;
    fmt::print(stderr, "\r\033[K[{:<20}] {} ({} s)", std::string(filled, '#'), activity,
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
  if (!(std::cout << text << std::flush)) throw InputError("cannot write to standard output");
}

}  // namespace restitch::cli
