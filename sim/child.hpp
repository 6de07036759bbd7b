#pragma once

#include <cstddef>
#include <functional>

namespace restitch::sim {

/// Zeroed memory that a forked child shares with its parent.
class SharedMemory {
 public:
  explicit SharedMemory(std::size_t bytes);
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  [[nodiscard]] void* data() const { return data_; }

 private:
  std::size_t bytes_;
  void* data_;
};

/// Runs `work` in a forked child, which dies with its parent, and calls `tick` now and then until
/// it is done. Throws BackendError with what the child printed if it fails.
void run_in_child(const std::function<void()>& work, const std::function<void()>& tick);

}  // namespace restitch::sim
