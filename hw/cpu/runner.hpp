#pragma once

#include "hw/run/runner.hpp"

namespace restitch::hw {

/// Carries messages to and from the ranks of other processes. Only the thread that calls
/// `Runner::run` uses it.
class Transport {
 public:
  virtual ~Transport() = default;

  /// A send ends only once its data may be overwritten. `data` is null for a signal.
  virtual void start(Lane lane, const program::Message& message, char* data, void* owner) = 0;
  /// Moves the messages on, and adds to `ended` the owners of those that have. Returns whether
  /// anything moved.
  virtual bool poll(std::vector<void*>& ended) = 0;
  [[nodiscard]] virtual bool idle() const = 0;
};

/// Runs programs on host memory, with a thread for each lane. `timeout` is the seconds that one run
/// may take. There need be no transport where all peers are among the parts. Throws InputError.
std::unique_ptr<Runner> make_cpu_runner(std::vector<Part> parts, double timeout,
                                        std::unique_ptr<Transport> transport = nullptr);

}  // namespace restitch::hw
