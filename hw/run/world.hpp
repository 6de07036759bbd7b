#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "restitch/tensor/geometry.hpp"

namespace restitch::hw {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::string host_name();

/// Where a launcher started several processes and this program has no MPI, becomes the program
/// `twin` beside it, if that is there. Otherwise it returns.
void hand_over_to_mpi(const char* twin, char** arguments);

/// The processes that run a plan together: those of `mpirun` or `srun`, or else this one alone, and
/// then MPI is never started. Only the thread that made it may use it. No call waits for ever:
/// after `timeout` seconds it throws BackendError.
class World {
 public:
  explicit World(double timeout);
  /// Leaves MPI, unless an error is on its way out: the others may be lost, and leaving would wait.
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  [[nodiscard]] int process() const { return process_; }
  [[nodiscard]] int processes() const { return processes_; }
  [[nodiscard]] double timeout() const { return timeout_; }

  // `occasion` completes "waiting for the other processes ..." in a time-out's message.
  void barrier(std::string_view occasion);
  /// What each process gave.
  std::vector<std::string> gather(const std::string& mine, std::string_view occasion);
  std::vector<std::vector<double>> gather(const std::vector<double>& mine,
                                          std::string_view occasion);

  /// A message to or from another process. Those with one peer and tag match in order.
  struct Transfer {
    bool sends = false;
    int process = 0;
    int tag = 0;  // below 32768
    char* data = nullptr;
    Index bytes = 0;  // below 2 GiB
    void* owner = nullptr;
  };
  void start(const Transfer& transfer);
  /// Moves the started transfers on, and returns the owners of those that have ended.
  std::vector<void*> poll();

 private:
  struct Mpi;

  double timeout_;
  int process_ = 0;
  int processes_ = 1;
  std::unique_ptr<Mpi> mpi_;
};

}  // namespace restitch::hw
