#pragma once

#include <optional>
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

/// Deals the ranks, in order and evenly, to the processes and then to the devices that each offers.
std::vector<Seat> seat_evenly(const std::vector<Rank>& ranks, const std::vector<Offer>& offers);

/// Gives each node of the ranks a host of its own, or nothing where there are too few hosts. The
/// seats are in the order of their first ranks in `ranks`.
std::optional<std::vector<Seat>> seat_by_host(const std::vector<Rank>& ranks,
                                              const Topology& topology,
                                              const std::vector<Offer>& offers);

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

/// Proves that the programs end under NCCL's rules, even if each device runs one step at a time,
/// and that each receive gets the send that was meant. Throws CheckFailed.
void check_deadlock_free(const Team& team);

}  // namespace restitch::hw
