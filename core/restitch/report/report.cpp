#include "restitch/report/report.hpp"

#include <fmt/core.h>

#include <array>

#include "restitch/base/quantity.hpp"
#include "restitch/demand/unlisted.hpp"
#include "restitch/pause/predict.hpp"
#include "restitch/planner/collective/algorithms.hpp"
#include "restitch/report/assumptions.hpp"
#include "restitch/report/expectations.hpp"
#include "restitch/tensor/collective.hpp"
#include "restitch/trace/costs.hpp"

namespace restitch {
namespace {

enum CostTerm : std::uint8_t {
  wire,
  sharing,
  rate_cap,
  latency,
  host,
  packing,
  reducing,
  library,
  pcie
};
constexpr std::array cost_term_names{"wire",    "sharing",  "rate_cap", "latency", "host",
                                     "packing", "reducing", "library",  "pcie"};

/// `wire` is what a message would take alone; `sharing` is what other flows add to that.
std::vector<std::pair<std::string, double>> split_critical_path(const Plan& plan,
                                                                const Trace& trace) {
  const Job& job = *plan.job;
  const Steps steps(plan.schedule, job.topology.gpus());
  std::array<double, cost_term_names.size()> seconds{};
  double reached = 0;
  std::vector<LinkId> links;
  for (const int id : critical_path(trace)) {
    const Operation& operation = plan.schedule.operations[id];
    const Span& span = trace.spans[id];
    seconds[host] += std::max(0.0, span.start - reached);
    double left = std::max(0.0, span.end - std::max(span.start, reached));
    reached = std::max(reached, span.end);
    const auto charge = [&](CostTerm term, double amount) {
      seconds[term] += std::min(amount, left);
      left -= std::min(amount, left);
    };
    const Cost cost = cost_of(job, plan.schedule, steps, batch_of(plan.schedule, id));
    charge(host, cost.host);
    if (operation.kind == OpKind::library) charge(library, left);
    if (host_traffic_of(job, operation).bytes > 0) charge(pcie, left);
    if (!is_communication(operation.lane))
      charge(
          operation.kind == OpKind::reduce || operation.kind == OpKind::divide ? reducing : packing,
          left);
    links.clear();
    append_links(job.topology, operation, links);
    double rate = unlimited;
    for (const LinkId link : links) rate = std::min(rate, job.topology.links()[link].rate);
    const auto bytes = static_cast<double>(cost.bytes);
    charge(latency, cost.latency);
    charge(wire, bytes / rate);
    charge(rate_cap, std::max(0.0, bytes / cost.max_rate - bytes / rate));
    charge(left > 1e-11 ? sharing : wire, left);
  }
  std::vector<std::pair<std::string, double>> terms;
  terms.reserve(seconds.size());
  for (std::size_t term = 0; term < seconds.size(); ++term)
    terms.emplace_back(cost_term_names[term], seconds[term]);
  if (!job.workload().source_on_host && !job.workload().target_on_host) terms.pop_back();
  return terms;
}

void add_traffic(const Plan& plan, Report& report) {
  const Topology& topology = plan.job->topology;
  std::vector<Index> bytes = link_bytes(topology, plan.schedule);
  for (const Operation& operation : plan.schedule.operations) {
    if (const HostTraffic copied = host_traffic_of(*plan.job, operation); copied.bytes > 0)
      bytes[copied.link] += copied.bytes;
  }
  double busy = 0;
  for (LinkId id = 0; id < std::ssize(bytes); ++id) {
    const Link& link = topology.links()[id];
    if (bytes[id] == 0) continue;
    if (link.direction == Direction::out && link.kind == Link::Kind::nic)
      report.network_bytes += bytes[id];
    if (link.direction == Direction::out && link.kind == Link::Kind::nvlink)
      report.nvlink_bytes += bytes[id];
    if (static_cast<double>(bytes[id]) / link.rate <= busy) continue;
    busy = static_cast<double>(bytes[id]) / link.rate;
    report.busiest_link = id;
  }
  if (const auto& call = plan.schedule.library) {
    report.network_bytes = call->network_bytes;
    report.nvlink_bytes = call->nvlink_bytes;
    report.bottleneck = "NCCL's own " + call->algorithm;
    return;
  }
  if (report.time_s == 0) {
    report.bottleneck = "none: nothing takes time";
    return;
  }

  const auto& [term, seconds] = *std::ranges::max_element(report.critical_path_s, {},
                                                          &std::pair<std::string, double>::second);
  const bool on_links = term == "wire" || term == "sharing" || term == "pcie";
  if (!report.busiest_link || (!on_links && seconds > busy)) {
    report.bottleneck = fmt::format("not a link but {}, {:.0f}% of the critical path",
                                    term == "rate_cap" ? "the rate cap per pair of ranks"
                                    : term == "host"   ? "host time"
                                                       : term,
                                    100 * seconds / report.time_s);
    return;
  }
  report.bottleneck = fmt::format("{}{} carries {} and is busy {:.0f}% of the time",
                                  busy < report.time_s / 2 ? "links take turns; the busiest, " : "",
                                  topology.describe(*report.busiest_link) + ",",
                                  format_bytes(static_cast<double>(bytes[*report.busiest_link])),
                                  100 * busy / report.time_s);
}

void add_memory(const Plan& plan, Report& report) {
  const Job& job = *plan.job;
  const std::vector<Index> extra = extra_bytes(job, plan.schedule);
  std::vector<Index> received(extra.size());
  for (const Operation& operation : plan.schedule.operations) {
    if (!is_communication(operation.lane)) continue;
    for (const Place& place : operation.to) received[place.rank] += operation.bytes();
  }
  const auto& gpus = job.topology.graph().gpus;
  const auto share_of = [&](Rank rank, Index bytes) {
    return static_cast<double>(bytes) / static_cast<double>(std::max<Index>(gpus[rank].memory, 1));
  };
  double expansion = 4;  // below this, relays and reductions are unremarkable
  std::string note;
  for (Rank rank = 0; rank < std::ssize(extra); ++rank) {
    const Index kept = job.footprints[rank].source_bytes + job.footprints[rank].target_bytes;
    if (extra[rank] > report.peak_extra_bytes)
      std::tie(report.peak_extra_bytes, report.peak_extra_rank) = std::pair{extra[rank], rank};
    const Index total =
        job.resident_bytes(rank) + job.footprints[rank].reserved_bytes + extra[rank];
    if (share_of(rank, total) > share_of(report.peak_total_rank, report.peak_total_bytes))
      std::tie(report.peak_total_bytes, report.peak_total_rank) = std::pair{total, rank};
    const double ratio =
        kept == 0 ? 0 : static_cast<double>(received[rank]) / static_cast<double>(kept);
    if (ratio < expansion || (ratio == expansion && !note.empty())) continue;
    expansion = ratio;
    note =
        fmt::format("hidden expansion: rank {} materialises {}, {:.0f} times the {} that it keeps",
                    rank, format_bytes(static_cast<double>(received[rank])), ratio,
                    format_bytes(static_cast<double>(kept)));
  }
  if (!note.empty()) report.notes.push_back(note);
  report.gpu_memory_bytes = gpus[report.peak_total_rank].memory;
  report.fits = report.peak_total_bytes <= report.gpu_memory_bytes;
  if (!report.fits) {
    report.notes.push_back(fmt::format("rank {} needs {} in all, more than the GPU's {}",
                                       report.peak_total_rank,
                                       format_bytes(static_cast<double>(report.peak_total_bytes)),
                                       format_bytes(static_cast<double>(report.gpu_memory_bytes))));
  }
}

void note_faster_library(const Plan& plan, Report& report) {
  if (plan.strategy != "auto" || !plan.job->workload().collective) return;
  try {
    const auto nccl = std::ranges::find(collective::strategies(), "nccl", &Strategy::name);
    const LibraryCall call = *nccl->plan(*plan.job, 1).library;
    constexpr double worth_a_note = 1.01;
    if (call.seconds * worth_a_note >= report.time_s) return;
    report.notes.push_back(fmt::format(
        "NCCL's own call would be faster than these sends: {} with its {} (the strategy nccl)",
        format_seconds(call.seconds), call.algorithm));
  } catch (const NotApplicable&) {
    return;  // NCCL is not predicted here, so there is nothing to say
  }
}

}  // namespace

Report make_report(const Plan& plan, const Trace& trace) {
  const Job& job = *plan.job;
  Report report{.scenario = job.name(),
                .strategy = plan.strategy,
                .method = plan.schedule.method,
                .origin = trace.origin,
                .time_s = trace.seconds,
                .floor_s = job.floor.seconds,
                .floor_cause = job.floor.cause,
                .needed_bytes = needed_bytes(job),
                .operations = std::ssize(plan.schedule.operations),
                .critical_path_s = split_critical_path(plan, trace),
                .notes = job.workload().notes,
                .assumptions = assumptions_of(job),
                .model = job.workload().model};
  report.nccl_buffer_bytes = std::ranges::max(nccl_buffer_bytes(plan));
  report.timed_as_library = plan.schedule.timed_as_library;
  // A library may add in the switch or pass a pair's cap. Then only the nominal floor bounds it.
  const Floor& effective = report.timed_as_library && trace.seconds < job.effective_floor.seconds
                               ? job.floor
                               : job.effective_floor;
  report.effective_floor_s = effective.seconds;
  report.effective_floor_cause = effective.cause;
  note_faster_library(plan, report);
  add_traffic(plan, report);
  add_memory(plan, report);
  if (const auto& collective = job.workload().collective;
      collective && collective->bytes > 0 && trace.seconds > 0) {
    report.algorithm_bandwidth = static_cast<double>(collective->bytes) / trace.seconds;
    report.bus_bandwidth = *report.algorithm_bandwidth *
                           bus_factor(collective->op, static_cast<int>(collective->ranks.size()));
  }
  if (const auto& stack = job.scenario.stack)
    report.pause = predict_pause(job, *stack, trace.seconds);
  report.unmet_expectations = unmet_expectations(job.scenario, report);
  return report;
}

}  // namespace restitch
