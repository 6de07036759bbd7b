#pragma once

#include <optional>

#include "hw/gpu/runner.hpp"
#include "hw/program/team.hpp"
#include "hw/run/world.hpp"

namespace restitch::hw {

/// A team's communicators: one of all devices for the `network` lane, and one for each NVLink
/// domain. In a communicator that spans nodes, NCCL gives even NVLink peers only two channels.
class CommunicatorIds {
 public:
  /// Every process must call it.
  CommunicatorIds(std::shared_ptr<const Team> team, World& world);

  /// On the device's own GPU. Blocks until the other members have called it too.
  [[nodiscard]] Communicators join(int device) const;

 private:
  /// None where no member has a message for it.
  using Id = std::optional<ncclUniqueId>;

  [[nodiscard]] Communicator join(int device, const Id& id, std::optional<int> domain) const;

  std::shared_ptr<const Team> team_;
  Id network_;
  std::vector<Id> nvlink_;  // by domain
};

/// Blocks until the other members have called it too.
void leave(const Communicators& communicators);

}  // namespace restitch::hw
