#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "hw/cpu/runner.hpp"
#include "hw/cpu/window.hpp"
#include "hw/program/team.hpp"
#include "hw/run/world.hpp"

namespace restitch::hw {

/// So many that an MPI tag can name both devices and the lane. Further ranks share them.
inline constexpr int max_cpu_devices = 128;

/// Carries messages between processes as NCCL does: in small pieces, with a few under way on each
/// channel. Given a large message whole, MPI over TCP first asks the receiver, whose answer queues
/// behind all that it is sending itself, so the two directions of a link take turns.
class Courier final : public Transport {
 public:
  Courier(World& world, std::shared_ptr<const Team> team) : world_(world), team_(std::move(team)) {}

  void start(Lane lane, const program::Message& message, char* data, void* owner) override;
  bool poll(std::vector<void*>& ended) override;
  [[nodiscard]] bool idle() const override { return messages_ == 0; }

 private:
  struct Channel;
  struct Parcel {
    World::Transfer rest;  // not yet started
    Channel* channel = nullptr;
    Index unstarted = 0;  // pieces
    Index unfinished = 0;
  };
  struct Channel {
    std::deque<Parcel> parcels;
    std::size_t next = 0;  // the first with a piece to start
    int under_way = 0;
    Window window;
  };

  void fill_window(Channel& channel);

  World& world_;
  std::shared_ptr<const Team> team_;
  std::map<std::tuple<bool, int, int>, Channel> channels_;  // by direction, process and tag
  Index messages_ = 0;
};

}  // namespace restitch::hw
