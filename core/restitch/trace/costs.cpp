#include "restitch/trace/costs.hpp"

#include <set>

namespace restitch {
namespace {

/// Bytes read plus bytes written.
Index memory_traffic(const Job& job, const Operation& operation) {
  const Footprint& footprint = job.footprints[operation.from.rank];
  switch (operation.kind) {
    case OpKind::reduce:
      return 3 * operation.bytes();
    case OpKind::zero_fill:
      return footprint.padding_bytes;
    case OpKind::quantize:
      return footprint.quantize_traffic(
          operation.from.space == Space::source ? Side::source : Side::target,
          operation.from.offset);
    default:
      return operation.bytes() + operation.range.size() * size_of(operation.to[0].dtype);
  }
}

double local_seconds(const Job& job, const Operation& operation, HostTraffic over_pcie) {
  const Topology& topology = job.topology;
  if (over_pcie.bytes > 0)
    return static_cast<double>(over_pcie.bytes) / topology.links()[over_pcie.link].rate;
  const double efficiency =
      operation.kind == OpKind::quantize ? topology.graph().quantize_efficiency : 1;
  return static_cast<double>(memory_traffic(job, operation)) /
         (topology.memory_bandwidth(operation.from.rank) * efficiency);
}

/// Packs or unpacks, and casts nothing.
bool only_packs(const Operation& operation) {
  return operation.kind == OpKind::copy && operation.from.dtype == operation.to[0].dtype &&
         (operation.from.space == Space::scratch || operation.to[0].space == Space::scratch);
}

}  // namespace

Batch batch_of(const Schedule& schedule, int operation) {
  const std::vector<Operation>& all = schedule.operations;
  const Operation& own = all[operation];
  const auto joins = [&](int id) {
    return own.kind == OpKind::transfer && id >= 0 && id < std::ssize(all) &&
           all[id].kind == own.kind && all[id].round == own.round &&
           all[id].from.rank == own.from.rank && all[id].to[0].rank == own.to[0].rank;
  };
  Batch batch{operation, operation + 1};
  while (joins(batch.first - 1)) --batch.first;
  while (joins(batch.last)) ++batch.last;
  return batch;
}

Cost cost_of(const Job& job, const Schedule& schedule, const Steps& steps, Batch batch) {
  const HostCosts& host = job.topology.host();
  const Operation& operation = schedule.operations[batch.first];
  if (operation.kind == OpKind::library) return {.memory = schedule.library->seconds};
  if (!is_communication(operation.lane)) {
    const HostTraffic over_pcie = host_traffic_of(job, operation);
    if (over_pcie.bytes == 0 && schedule.one_sided && only_packs(operation)) return {};
    const bool launches = steps.operations(steps.of_operation(batch.first)[0])[0] == batch.first;
    return {.host = launches ? host.per_launch : 0,
            .memory = local_seconds(job, operation, over_pcie)};
  }
  // A group is launched once all of its messages are posted.
  std::size_t messages = 0;
  for (const int step : steps.of_operation(batch.first))
    messages = std::max(messages, steps.operations(step).size());
  Cost cost{.host = host.per_bucket + host.per_message * static_cast<double>(messages)};
  const bool capped = operation.kind == OpKind::transfer || !schedule.timed_as_library;
  Rank previous = operation.from.rank;
  for (const Place& place : operation.to) {
    const Wire wire = job.topology.joint_wire(previous, place.rank);
    cost.latency += wire.latency;
    if (capped) cost.max_rate = std::min(cost.max_rate, wire.pair_rate);
    previous = place.rank;
  }
  for (int id = batch.first; id < batch.last; ++id) cost.bytes += schedule.operations[id].bytes();
  return cost;
}

std::vector<Index> nccl_buffer_bytes(const Plan& plan) {
  const Topology& topology = plan.job->topology;
  std::set<std::pair<Rank, Rank>> connections;
  for (const Operation& operation : plan.schedule.operations) {
    if (!is_communication(operation.lane) || operation.kind == OpKind::library) continue;
    Rank from = operation.from.rank;
    for (const Place& to : operation.to) {
      if (topology.same_domain(from, to.rank)) connections.emplace(from, to.rank);
      from = to.rank;
    }
  }
  std::vector<Index> bytes(topology.gpus());
  for (const auto& connection : connections) bytes[connection.second] += nccl_connection_bytes;
  return bytes;
}

HostTraffic host_traffic_of(const Job& job, const Operation& operation) {
  const Place& to = operation.to[0];
  const bool writes = is_on_host(job, to);
  if (!writes && !is_on_host(job, operation.from)) return {};
  const LinkId link = job.topology.pcie(
      to.rank, writes && to.space == Space::target ? Direction::out : Direction::in);
  if (operation.kind != OpKind::copy) return {link, memory_traffic(job, operation)};
  return {link, writes ? operation.range.size() * size_of(to.dtype) : operation.bytes()};
}

double start_seconds(const Job& job, Rank rank) {
  return job.topology.host().per_tensor * static_cast<double>(job.footprints[rank].tensors);
}

}  // namespace restitch
