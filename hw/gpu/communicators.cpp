#include "hw/gpu/communicators.hpp"

#include <algorithm>

namespace restitch::hw {

CommunicatorIds::CommunicatorIds(std::shared_ptr<const Team> team, World& world)
    : team_(std::move(team)), nvlink_(std::ranges::max(team_->domains) + 1) {
  // The first process that uses a communicator makes its id, and so hosts its start-up.
  std::vector<std::pair<Id*, int>> makers;
  for (std::size_t device = 0; device < team_->seats.size(); ++device) {
    for (const program::Step& step : team_->programs[device].steps) {
      Id& id = step.lane == Lane::nvlink ? nvlink_[team_->domains[device]] : network_;
      if (id || !is_communication(step.lane)) continue;
      id.emplace();
      makers.emplace_back(&id, team_->seats[device].process);
    }
  }
  const Nccl& nccl = Nccl::instance();
  constexpr std::size_t size = NCCL_UNIQUE_ID_BYTES;
  std::string mine;
  for (const auto& [id, process] : makers) {
    if (process != world.process()) continue;
    nccl.require(nccl.get_unique_id(&**id), "make a communicator's id");
    mine.append((*id)->internal, size);
  }
  std::vector<std::string> made = world.gather(mine, "to connect");
  for (const auto& [id, process] : makers) {
    made[process].copy((*id)->internal, size);
    made[process].erase(0, size);
  }
}

Communicator CommunicatorIds::join(int device, const Id& id, std::optional<int> domain) const {
  if (!id) return {};
  Communicator joined{.members = std::vector<int>(team_->device_of.size(), -1)};
  int count = 0;
  for (std::size_t member = 0; member < team_->seats.size(); ++member) {
    if (domain && team_->domains[member] != *domain) continue;
    for (const Rank rank : team_->seats[member].ranks) joined.members[rank] = count;
    ++count;
  }
  const int own = joined.members[team_->seats[device].ranks.front()];
  const Nccl& nccl = Nccl::instance();
  nccl.require(nccl.init_rank(&joined.handle, count, *id, own), "connect");
  return joined;
}

Communicators CommunicatorIds::join(int device) const {
  const int domain = team_->domains[device];
  return {join(device, network_, {}), join(device, nvlink_[domain], domain),
          Nccl::instance().orders_launches()};
}

void leave(const Communicators& communicators) {
  const Nccl& nccl = Nccl::instance();
  for (ncclComm_t comm : {communicators.network.handle, communicators.nvlink.handle}) {
    if (comm != nullptr) nccl.require(nccl.destroy(comm), "disconnect");
  }
}

}  // namespace restitch::hw
