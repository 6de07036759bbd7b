#include "restitch/schedule/plan.hpp"

#include "restitch/base/digest.hpp"
#include "restitch/problem/problem_json.hpp"

namespace restitch {

std::string digest_of(const Plan& plan) {
  Digest digest;
  digest.add(problem_text(plan.job->problem()));
  digest.add({plan.schedule.timed_as_library, plan.schedule.one_sided});
  const auto add_place = [&](const Place& place) {
    digest.add({place.rank, static_cast<Index>(place.space), static_cast<Index>(place.dtype),
                place.offset});
  };
  for (const Operation& op : plan.schedule.operations) {
    digest.add({op.round, static_cast<Index>(op.lane), static_cast<Index>(op.kind), op.range.begin,
                op.range.end, std::ssize(op.to)});
    add_place(op.from);
    std::ranges::for_each(op.to, add_place);
  }
  for (const Wait& wait : plan.schedule.waits) {
    digest.add({wait.rank, wait.round, static_cast<Index>(wait.lane), wait.on_round,
                static_cast<Index>(wait.on_lane)});
  }
  return digest.text();
}

std::vector<Index> extra_bytes(const Job& job, const Schedule& schedule) {
  const int gpus = job.topology.gpus();
  std::vector<Index> bytes =
      schedule.one_sided ? std::vector<Index>(gpus) : scratch_bytes(schedule, gpus);
  for (std::size_t rank = 0; rank < bytes.size(); ++rank)
    bytes[rank] += job.footprints[rank].staging_bytes;
  return bytes;
}

bool is_on_host(const Job& job, const Place& place) {
  return place.space != Space::scratch &&
         job.workload().on_host(place.space == Space::source ? Side::source : Side::target);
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
