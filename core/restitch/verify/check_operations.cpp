#include <fmt/core.h>

#include "restitch/base/limits.hpp"
#include "restitch/demand/locate.hpp"
#include "restitch/demand/unlisted.hpp"
#include "restitch/schedule/plan.hpp"
#include "restitch/verify/checks.hpp"

namespace restitch {
namespace {

bool names_a_range(OpKind kind) {
  return kind == OpKind::transfer || kind == OpKind::broadcast || kind == OpKind::copy ||
         kind == OpKind::reduce || kind == OpKind::divide;
}

// Each of these returns what is wrong, or nothing.

std::string fault_in_ends(const Job& job, const Schedule& schedule, const Operation& operation) {
  const bool many = operation.kind == OpKind::broadcast || operation.kind == OpKind::library;
  if (operation.to.empty() || (!many && operation.to.size() > 1))
    return "has the wrong number of ends";
  if (operation.round < 0) return "has a negative round";
  const auto in_job = [&](const Place& place) {
    return std::ranges::binary_search(job.workload().ranks, place.rank);
  };
  if (!in_job(operation.from) || !std::ranges::all_of(operation.to, in_job))
    return "uses a rank that is not part of the job";
  if ((operation.kind == OpKind::library) != schedule.library.has_value())
    return "mixes a library call with other work";
  if (operation.kind == OpKind::library) {
    const bool whole = job.workload().collective && schedule.operations.size() == 1 &&
                       operation.to.size() == job.workload().ranks.size();
    return whole ? "" : "must be the one operation of a collective, on all of its ranks";
  }

  const bool message = operation.kind <= OpKind::signal;
  if (!message) {
    return !is_communication(operation.lane) && operation.to[0].rank == operation.from.rank
               ? ""
               : "must stay on one rank, on the pack or local lane";
  }
  bool inside = true;
  for (const Place& place : operation.to) {
    if (place.rank == operation.from.rank) return "sends to its own rank";
    inside = inside && job.topology.same_domain(operation.from.rank, place.rank);
  }
  if (operation.to.size() > 1) {
    std::vector<Rank> ranks;
    ranks.reserve(operation.to.size());
    for (const Place& place : operation.to) ranks.push_back(place.rank);
    std::ranges::sort(ranks);
    if (std::ranges::adjacent_find(ranks) != ranks.end()) return "visits a rank twice";
  }
  return operation.lane == (inside ? Lane::nvlink : Lane::network)
             ? ""
             : "is on the wrong lane for its ranks";
}

std::string fault_in_place(const Job& job, const Operation& operation, const Place& place,
                           const Format& format) {
  if (place.space == Space::scratch) {
    if (place.offset < 0 || place.offset > 64 * limits::total_bytes ||
        place.offset % size_of(place.dtype) != 0)
      return "has a bad scratch offset";
    return place.dtype == format.source || place.dtype == format.wire
               ? ""
               : "holds values in a dtype that they do not travel in";
  }
  const bool source = place.space == Space::source;
  if (place.dtype != (source ? format.source : format.target))
    return fmt::format("has the wrong dtype for the {}", name_of(place.space));
  if (is_communication(operation.lane) &&
      !is_contiguous(job, operation.range, source ? Side::source : Side::target, place.rank)) {
    return fmt::format("needs one run of memory in the {} of rank {}, which does not store it so",
                       name_of(place.space), place.rank);
  }
  return "";
}

/// A lane runs one copy at a time, which is what keeps each direction of PCIe to its rate.
std::string fault_in_host_access(const Job& job, const Operation& operation) {
  const bool reads = is_on_host(job, operation.from);
  const bool writes =
      std::ranges::any_of(operation.to, [&](const Place& place) { return is_on_host(job, place); });
  if ((reads || writes) && operation.kind != OpKind::copy)
    return "touches host memory, which only a copy may";
  if (reads && operation.lane != Lane::pack) return "must read host memory on the pack lane";
  return writes && operation.lane != Lane::local ? "must write host memory on the local lane" : "";
}

std::string fault_in_data(const Job& job, const Operation& operation) {
  const Demand& demand = job.demand;
  if (operation.kind == OpKind::quantize &&
      (operation.from.offset < 0 || operation.from.offset >= std::max(job.workload().waves, 1)))
    return "names a wave that does not exist";
  if (!names_a_range(operation.kind)) return operation.range == Range{} ? "" : "must name no range";
  if (operation.range.empty() || !Range{0, demand.positions()}.contains(operation.range))
    return "has a range outside the tensors";
  const auto streams = demand.streams_in(operation.range);
  if (streams.front().wave != streams.back().wave) return "mixes waves";
  if (streams.front().format != streams.back().format) return "mixes dtypes or reductions";
  const Format& format = demand.format(streams.front());

  std::string fault = fault_in_place(job, operation, operation.from, format);
  for (const Place& place : operation.to) {
    if (place.space == Space::source)
      return fmt::format("writes to the source of rank {}", place.rank);
    if (operation.kind != OpKind::copy && place.dtype != operation.from.dtype)
      return "has different dtypes at its ends";
    if (fault.empty()) fault = fault_in_place(job, operation, place, format);
  }
  const bool in_place = operation.kind == OpKind::reduce || operation.kind == OpKind::divide;
  if (in_place &&
      (operation.to[0].space != Space::scratch || operation.from.dtype != format.source))
    return "must work in scratch, in the source's dtype";
  if (operation.kind == OpKind::divide && operation.from != operation.to[0])
    return "must work in place";
  return fault.empty() ? fault_in_host_access(job, operation) : fault;
}

}  // namespace

void check_operations(const Job& job, const Schedule& schedule, Diagnostics& found) {
  if (schedule.library && schedule.operations.empty())
    found.emplace_back("the library call has no operation");
  if (!schedule.library && is_unlisted(job.workload()))
    found.emplace_back("an all-to-all of this size can only be a library call");
  const bool has_faults = job.topology.has_faults();
  std::vector<LinkId> links;
  for (int id = 0; id < std::ssize(schedule.operations) && found.size() < enough_diagnostics;
       ++id) {
    const Operation& operation = schedule.operations[id];
    std::string fault = fault_in_ends(job, schedule, operation);
    if (fault.empty()) fault = fault_in_data(job, operation);
    if (fault.empty() && has_faults) {
      links.clear();
      append_links(job.topology, operation, links);
      for (const LinkId link : links) {
        if (job.topology.links()[link].bandwidth == 0)
          fault = "uses a dead link: " + job.topology.describe(link);
      }
    }
    if (fault.empty()) continue;
    const bool has_range = names_a_range(operation.kind) && operation.range.begin >= 0;
    found.push_back(fmt::format("{}{} {}", name_operation(schedule, id),
                                has_range ? " of " + describe_range(job, operation.range) : "",
                                fault));
  }
}

}  // namespace restitch
