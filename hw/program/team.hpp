#pragma once

#include <memory>
#include <string>
#include <vector>

#include "restitch/program/lowering.hpp"

// Who runs what in a validation. A *device* is a GPU, or its stand-in on a CPU: memory and four
// lanes. It serves one rank, or several where there are too few devices.
namespace restitch::hw {

/// Where a device is, and whom it serves.
struct Seat {
  int process = 0;
  std::vector<Rank> ranks;
};

/// What one process brings.
struct Offer {
  std::string host;
  int devices = 0;
};

enum class Hosts : std::uint8_t {
  must_suffice,  // there is one for each node, or one for all
  may_be_fewer,
  ignored,
};

struct Seats {
  std::vector<Seat> all;  // in the order of their first ranks in the given list
  int hosts = 0;
  int nodes = 0;  // of the ranks
};

/// Gives each node of the ranks a host of its own, and deals its ranks, in order and evenly, to
/// that host's processes and then to their devices. With too few hosts, all ranks are dealt so to
/// all processes. Throws BackendError where `rule` forbids that.
Seats seat_ranks(const std::vector<Rank>& ranks, const Topology& topology,
                 const std::vector<Offer>& offers, Hosts rule);

using Programs = std::vector<program::Program>;

struct Team {
  // By device.
  std::vector<Seat> seats;
  Programs programs;         // those of other processes have no kernels
  std::vector<int> domains;  // equal for devices that have ranks of one NVLink domain

  std::vector<int> device_of;  // by rank
};

/// A team with no programs yet.
Team make_team(std::vector<Seat> seats, const Topology& topology);

/// Each process runs `program` by itself, on one device, and sends its messages to itself.
std::shared_ptr<const Team> separate_copies(program::Program program, int processes);

/// Proves that the programs end under NCCL's rules, even if each device runs one step at a time,
/// and that each receive gets the send that was meant. Throws CheckFailed.
void check_deadlock_free(const Team& team);

}  // namespace restitch::hw
