#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "hw/run/world.hpp"

namespace restitch::hw {

/// Carries messages between processes as NCCL does: in small pieces, with a few under way on each
/// channel. Given a large message whole, MPI over TCP first asks the receiver, whose answer queues
/// behind all that it is sending itself, so the two directions of a link take turns.
class Courier {
 public:
  explicit Courier(World& world) : world_(world) {}

  /// As World::start, for any size.
  void start(const World::Transfer& message);
  /// Moves the messages on, and adds to `ended` the owners of those that have. Returns whether any
  /// piece has ended.
  bool poll(std::vector<void*>& ended);
  [[nodiscard]] bool idle() const { return messages_ == 0; }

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
  };

  void fill_window(Channel& channel);

  World& world_;
  std::map<std::tuple<bool, int, int>, Channel> channels_;  // by direction, process and tag
  Index messages_ = 0;
};

}  // namespace restitch::hw
