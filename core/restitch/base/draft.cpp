#include "restitch/base/draft.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace restitch {
namespace {

// A signal handler reads these, so they take no lock and no memory.
std::array<std::atomic<const char*>, 64> draft_names{};
std::atomic<void (*)()> before_dying = nullptr;

void replace_draft_name(const char* old, const char* fresh) {
  for (std::atomic<const char*>& slot : draft_names) {
    if (const char* expected = old; slot.compare_exchange_strong(expected, fresh)) return;
  }
}

/// Ends by the same signal, so that a calling shell stops too.
void die_cleanly(int signal) {
  for (const std::atomic<const char*>& slot : draft_names) {
    if (const char* name = slot.load()) unlink(name);
  }
  if (const auto last_words = before_dying.load()) last_words();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

bool link_as(const std::string& file, const char* name) {
  return linkat(AT_FDCWD, file.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

/// A name that is taken may be that of another machine's process with our id.
template <class Create>
void Draft::take_name(Create create) {
  for (long number = getpid();; ++number) {
    name_ = fmt::format("{}.{}.part", final_.string(), number);
    if (access(name_.c_str(), F_OK) == 0) continue;
    replace_draft_name(nullptr, name_.c_str());
    if (create(name_.c_str())) return;
    const int cause = errno;
    drop_name();
    if (cause != EEXIST) throw std::system_error(cause, std::generic_category());
  }
}

void Draft::drop_name() {
  replace_draft_name(name_.c_str(), nullptr);
  name_.clear();
}

Draft::Draft(std::filesystem::path final, bool try_nameless) : final_(std::move(final)) {
  if (try_nameless && access("/proc/self/fd", X_OK) == 0) {
    const std::filesystem::path folder = final_.has_parent_path() ? final_.parent_path() : ".";
    descriptor_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) return;
  take_name([this](const char* name) {
    descriptor_ = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    return descriptor_ >= 0;
  });
}

Draft::~Draft() {
  close(descriptor_);
  if (!name_.empty()) unlink(name_.c_str());
  drop_name();
}

std::string Draft::path() const {
  return name_.empty() ? fmt::format("/proc/self/fd/{}", descriptor_) : name_;
}

void Draft::commit() {
  if (name_.empty()) {
    const std::string nameless = path();
    if (link_as(nameless, final_.c_str())) return;
    // A link cannot replace a file, so the draft has a name between two system calls.
    take_name([&](const char* name) { return link_as(nameless, name); });
  }
  std::filesystem::rename(name_, final_);
  drop_name();
}

void remove_drafts_on_signals(void (*last_words)()) {
  before_dying = last_words;
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ}) {
    if (std::signal(signal, die_cleanly) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace restitch
