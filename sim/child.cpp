#include "sim/child.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "restitch/base/error.hpp"
#include "restitch/base/text.hpp"

namespace restitch::sim {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  throw BackendError(fmt::format("cannot {} for the simulator: {}", action,
                                 std::generic_category().message(errno)));
}

[[noreturn]] void be_the_child(const std::function<void()>& work, int output, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  try {
    work();
    _exit(0);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
  _exit(1);
}

}  // namespace

SharedMemory::SharedMemory(std::size_t bytes)
    : bytes_(bytes + 1),
      data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
  if (data_ == MAP_FAILED) fail_to("map memory");
}

SharedMemory::~SharedMemory() { munmap(data_, bytes_); }

void run_in_child(const std::function<void()>& work, const std::function<void()>& tick) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) fail_to("open a pipe");
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) be_the_child(work, ends[1], parent);
  close(ends[1]);
  if (child < 0) {
    close(ends[0]);
    fail_to("start a process");
  }

  std::string printed;
  constexpr int tick_ms = 100;
  for (pollfd watched{ends[0], POLLIN, 0};; tick()) {
    if (poll(&watched, 1, tick_ms) <= 0) continue;
    std::array<char, 1024> block{};
    const ssize_t size = read(ends[0], block.data(), block.size());
    if (size <= 0) break;
    if (printed.size() < block.size()) printed.append(block.data(), size);
  }
  close(ends[0]);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return;
  const std::string cause =
      WIFSIGNALED(status) ? fmt::format(" on signal {}", WTERMSIG(status)) : "";
  throw BackendError(fmt::format("the simulator stopped{}{}{}", cause, printed.empty() ? "" : ": ",
                                 trim(printed)));
}

}  // namespace restitch::sim
