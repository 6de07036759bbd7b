#include <gmock/gmock.h>
#include <pty.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "tests/support/harness.hpp"

namespace restitch::test {
namespace {

TEST(Terminal, LongWorkShowsProgressAndCtrlCStopsItWithItsChildren) {
  // Thousands of simulations: far more than a second on any machine.
  std::string counts = "1";
  for (int count = 2; count < 5000; ++count) counts += "," + std::to_string(count);
  const std::string sweep = "sweep={redistribute.tensors.w.count: [" + counts + "]}";
  const std::string path = program("restitch");
  int terminal = -1;
  const pid_t child = forkpty(&terminal, nullptr, nullptr, nullptr);
  ASSERT_GE(child, 0);
  if (child == 0) {
    execl(path.c_str(), "restitch", "run", "fsdp-to-tp", "--set", sweep.c_str(), nullptr);
    _exit(127);
  }

  std::string screen;
  std::array<char, 256> block{};
  bool interrupted = false;
  // Reading fails only once every process has closed the terminal.
  for (ssize_t size = 0; (size = read(terminal, block.data(), block.size())) > 0;) {
    screen.append(block.data(), size);
    if (!interrupted && screen.find(" s)") != std::string::npos)
      interrupted = write(terminal, "\x03", 1) == 1;
  }
  close(terminal);
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) << status;
  EXPECT_THAT(screen, testing::HasSubstr("] "));
  EXPECT_THAT(screen, testing::EndsWith("\r\033[K"));
}

}  // namespace
}  // namespace restitch::test
