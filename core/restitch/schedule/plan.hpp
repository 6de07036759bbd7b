#pragma once

#include <string>
#include <vector>

#include "restitch/demand/job.hpp"
#include "restitch/schedule/schedule.hpp"

namespace restitch {

struct Plan {
  JobPtr job;
  std::string strategy;
  Schedule schedule;
};

/// Tells plans apart: it changes with any part of the problem or the schedule.
std::string digest_of(const Plan& plan);

/// What each rank of the cluster holds beyond its source and target: scratch and staging copies.
std::vector<Index> extra_bytes(const Job& job, const Schedule& schedule);

bool is_on_host(const Job& job, const Place& place);

/// Appends the links that an operation loads, one entry for each crossing.
void append_links(const Topology& topology, const Operation& operation, std::vector<LinkId>& links);

/// The bytes that each link carries in all.
std::vector<Index> link_bytes(const Topology& topology, const Schedule& schedule);

}  // namespace restitch
