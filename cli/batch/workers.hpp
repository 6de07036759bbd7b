#pragma once

#include <functional>
#include <map>
#include <string>

namespace restitch::cli {

/// The cores that this process may run on.
int usable_cores();

/// Runs tasks in forked children, a bounded number at a time. The children die with this process.
class Workers {
 public:
  /// Called here when a task has ended, with how its process died, or empty if it did not.
  using Done = std::function<void(const std::string& crash)>;

  /// `tick` is called now and then while waiting.
  Workers(int limit, std::function<void()> tick);

  /// Waits for a free worker first. Throws BackendError where no process can be started.
  void start(const std::function<void()>& task, Done done);
  void finish();

 private:
  void await_one();

  std::size_t limit_;
  std::function<void()> tick_;
  std::map<int, Done> running_;  // by process id
};

}  // namespace restitch::cli
