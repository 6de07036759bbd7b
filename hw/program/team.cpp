#include "hw/program/team.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "restitch/base/error.hpp"

namespace restitch::hw {
namespace {

void deal_seats(const std::vector<Rank>& ranks, const std::vector<int>& processes,
                const std::vector<Offer>& offers, std::vector<Seat>& seats) {
  const Index used = std::min(std::ssize(processes), std::ssize(ranks));
  for (Index turn = 0; turn < used; ++turn) {
    const Range share = even_part({0, std::ssize(ranks)}, used, turn);
    const Index devices = std::min<Index>(offers[processes[turn]].devices, share.size());
    for (Index device = 0; device < devices; ++device) {
      const Range part = even_part(share, devices, device);
      seats.push_back({processes[turn], {ranks.begin() + part.begin, ranks.begin() + part.end}});
    }
  }
}

}  // namespace

Seats seat_ranks(const std::vector<Rank>& ranks, const Topology& topology,
                 const std::vector<Offer>& offers, Hosts rule) {
  std::map<int, std::vector<Rank>> nodes;
  for (const Rank rank : ranks) nodes[topology.node_of(rank)].push_back(rank);
  std::map<std::string, std::size_t> numbers;
  std::vector<std::vector<int>> hosts;  // their processes, in the launcher's order
  for (int process = 0; process < std::ssize(offers); ++process) {
    const auto [entry, is_new] = numbers.try_emplace(offers[process].host, hosts.size());
    if (is_new) hosts.emplace_back();
    hosts[entry->second].push_back(process);
  }
  Seats seats{.hosts = static_cast<int>(hosts.size()), .nodes = static_cast<int>(nodes.size())};
  if (rule == Hosts::must_suffice && seats.hosts > 1 && seats.hosts < seats.nodes) {
    throw BackendError(fmt::format(
        "the plan has ranks on {0} nodes, but the processes are on {1} hosts, so its messages "
        "would take other links than it was planned for: start processes on {0} hosts, or on one "
        "host to check values alone",
        seats.nodes, seats.hosts));
  }
  if (rule == Hosts::ignored || seats.hosts < seats.nodes) {
    std::vector<int> processes(offers.size());
    std::iota(processes.begin(), processes.end(), 0);
    deal_seats(ranks, processes, offers, seats.all);
    return seats;
  }
  auto host = hosts.begin();
  for (const auto& [node, members] : nodes) deal_seats(members, *host++, offers, seats.all);
  std::vector<std::size_t> place(topology.gpus());
  for (std::size_t i = 0; i < ranks.size(); ++i) place[ranks[i]] = i;
  std::ranges::sort(seats.all, {}, [&](const Seat& seat) { return place[seat.ranks.front()]; });
  return seats;
}

Team make_team(std::vector<Seat> seats, const Topology& topology) {
  Team team{.seats = std::move(seats), .device_of = std::vector<int>(topology.gpus())};
  // Domains that share a device become one.
  std::vector<int> joined(topology.domains());
  std::iota(joined.begin(), joined.end(), 0);
  for (int device = 0; device < std::ssize(team.seats); ++device) {
    const int first = topology.domain_of(team.seats[device].ranks.front());
    for (const Rank rank : team.seats[device].ranks) {
      team.device_of[rank] = device;
      const int from = joined[topology.domain_of(rank)];
      const int to = joined[first];
      if (from != to) std::ranges::replace(joined, from, to);
    }
  }
  for (const Seat& seat : team.seats) {
    team.domains.push_back(joined[topology.domain_of(seat.ranks.front())]);
  }
  return team;
}

std::shared_ptr<const Team> separate_copies(program::Program program, int processes) {
  const auto team = std::make_shared<Team>();
  for (Rank rank = 0; rank < processes; ++rank) {
    program.ranks = {rank};
    for (program::Step& step : program.steps) {
      for (program::Message& message : step.messages) message.rank = message.peer = rank;
    }
    team->seats.push_back({rank, {rank}});
    team->programs.push_back(program);
    team->domains.push_back(rank);
    team->device_of.push_back(rank);
  }
  return team;
}

}  // namespace restitch::hw
