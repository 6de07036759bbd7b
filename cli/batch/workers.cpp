#include "cli/batch/workers.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "cli/terminal.hpp"
#include "restitch/base/draft.hpp"
#include "restitch/base/error.hpp"
#include "restitch/base/progress.hpp"

namespace restitch::cli {
namespace {

sigset_t child_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

[[noreturn]] void be_a_worker(const std::function<void()>& task, pid_t parent) {
  // Not SIGKILL, so that a worker removes its draft. A launcher may have SIGTERM ignored or
  // blocked.
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGTERM, SIG_DFL);
  remove_drafts_on_signals();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(1);
  set_progress_sink({});
  try {
    task();
    _exit(0);
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  _exit(1);
}

std::string cause_of_death(int status) {
  if (WIFEXITED(status))
    return WEXITSTATUS(status) == 0 ? "" : fmt::format("exit status {}", WEXITSTATUS(status));
  return fmt::format("signal {} ({}){}", WTERMSIG(status), strsignal(WTERMSIG(status)),
                     WTERMSIG(status) == SIGKILL ? "; if memory ran out, lower --jobs" : "");
}

}  // namespace

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? CPU_COUNT(&cores)
             : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

Workers::Workers(int limit, std::function<void()> tick) : limit_(limit), tick_(std::move(tick)) {
  // Blocked, the signal stays pending until `await_one` takes it. A launcher may have it ignored.
  const sigset_t signals = child_signal();
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

void Workers::start(const std::function<void()>& task, Done done) {
  while (running_.size() >= limit_) await_one();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) be_a_worker(task, parent);
  if (child < 0) {
    throw BackendError(fmt::format("cannot start a process: {}; lower --jobs",
                                   std::generic_category().message(errno)));
  }
  running_.emplace(child, std::move(done));
}

void Workers::finish() {
  while (!running_.empty()) await_one();
}

void Workers::await_one() {
  const sigset_t signals = child_signal();
  const timespec patience{.tv_nsec = 200'000'000};
  for (int status = 0;; tick_()) {
    if (const auto ended = running_.extract(waitpid(-1, &status, WNOHANG)))
      return ended.mapped()(cause_of_death(status));
    sigtimedwait(&signals, nullptr, &patience);
  }
}

}  // namespace restitch::cli
