#pragma once

#include <functional>
#include <span>

#include "restitch/cluster/topology.hpp"

namespace restitch::sim {

/// Shares links among flows, max-min fairly and with no latency, and keeps the clock.
class Network {
 public:
  /// Called at time 0 and whenever the clock moves, with the flows that have just ended. It may
  /// start flows, and returns when it must be called next at the latest (`unlimited`: only for a
  /// flow).
  using Listener = std::function<double(double now, std::span<const int> ended)>;

  virtual ~Network() = default;
  /// A link that is listed twice is loaded twice. `bytes` is positive.
  virtual void start(int flow, std::span<const LinkId> links, Index bytes, double max_rate) = 0;
  /// Returns when no flow is left and the listener awaits nothing.
  virtual void run(const Listener& listener) = 0;
};

}  // namespace restitch::sim
