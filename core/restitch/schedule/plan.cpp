#include "restitch/schedule/plan.hpp"

namespace restitch {

std::vector<Index> extra_bytes(const Job& job, const Schedule& schedule) {
  std::vector<Index> bytes = scratch_bytes(schedule, job.cluster().gpus());
  for (std::size_t rank = 0; rank < bytes.size(); ++rank)
    bytes[rank] += job.footprints[rank].staging_bytes;
  return bytes;
}

void append_links(const Topology& topology, const Operation& operation,
                  std::vector<LinkId>& links) {
  if (operation.kind != OpKind::transfer && operation.kind != OpKind::broadcast) return;
  Rank previous = operation.from.rank;
  for (const Place& place : operation.to) {
    topology.append_route(previous, place.rank, links);
    previous = place.rank;
  }
}

std::vector<Index> link_bytes(const Topology& topology, const Schedule& schedule) {
  std::vector<Index> bytes(topology.links().size());
  std::vector<LinkId> links;
  for (const Operation& operation : schedule.operations) {
    links.clear();
    append_links(topology, operation, links);
    for (const LinkId link : links) bytes[link] += operation.bytes();
  }
  return bytes;
}

}  // namespace restitch
