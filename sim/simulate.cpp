#include "sim/simulate.hpp"

#include "restitch/base/progress.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/program/groups.hpp"
#include "sim/child.hpp"
#include "sim/queue_network.hpp"
#include "sim/replay.hpp"

namespace restitch::sim {
namespace {

/// A picosecond, or for very long runs the least that a double can still tell apart.
double clock_precision(const Job& job, const Schedule& schedule) {
  const std::vector<Index> bytes = link_bytes(job.topology, schedule);
  const Wire nic = job.topology.fastest_nic(job.workload().ranks);
  const Wire nvlink = job.topology.fastest_nvlink(job.workload().ranks);
  const HostCosts& host = job.topology.host();
  double longest = static_cast<double>(schedule.operations.back().round + 1) *
                   (nic.latency + nvlink.latency + host.per_bucket + host.per_message);
  for (std::size_t link = 0; link < bytes.size(); ++link) {
    const double rate =
        std::min({job.topology.links()[link].rate, nic.pair_rate, nvlink.pair_rate});
    if (bytes[link] > 0) longest = std::max(longest, static_cast<double>(bytes[link]) / rate);
  }
  return std::max(1e-12, longest * 1e-12);
}

/// An operation lasts from the start of its first part to the end of its last.
std::vector<Span> spans_of_origins(std::span<const Span> parts, const program::Groups& groups,
                                   std::size_t operations) {
  std::vector<Span> spans(operations, {.start = unlimited});
  for (int id = 0; id < std::ssize(parts); ++id) {
    Span& span = spans[groups.origin(id)];
    span.end = std::max(span.end, parts[id].end);
    if (parts[id].start >= span.start) continue;
    int cause = parts[id].cause;
    while (cause != no_operation && groups.origin(cause) >= groups.origin(id))
      cause = parts[cause].cause;
    span.start = parts[id].start;
    span.cause = cause == no_operation ? cause : groups.origin(cause);
  }
  return spans;
}

}  // namespace

Trace simulate(const Job& job, const Schedule& schedule, Driver driver) {
  const program::Groups groups = program::Groups::to_time(job, schedule);
  const Schedule& issued = groups.schedule();
  Trace trace{.origin = origin_of(driver)};
  const std::size_t count = issued.operations.size();
  if (count == 0) return trace;
  const SharedMemory counter(sizeof(std::atomic<int>));
  const SharedMemory results(count * sizeof(Span));
  std::atomic<int>& started = *new (counter.data()) std::atomic<int>(0);
  const std::span spans(static_cast<Span*>(results.data()), count);
  run_in_child(
      [&] {
        // Never destroyed: SimGrid's own clean-up is slow, and the process is about to end.
        static Network* const network =
            (driver == Driver::estimate
                 ? make_queue_network(job.topology)
                 : make_simgrid_network(job.topology, clock_precision(job, issued), driver))
                .release();
        replay(job, issued, *network, spans, started);
      },
      [&] { report_progress("simulating", started.load() / static_cast<double>(count)); });
  trace.spans = spans_of_origins(spans, groups, schedule.operations.size());
  trace.seconds = std::ranges::max(trace.spans, {}, &Span::end).end;
  // A plan that meets the floor exactly must not seem to beat it by the clock's rounding.
  if (trace.seconds < job.floor.seconds && trace.seconds > job.floor.seconds * (1 - 1e-9))
    trace.seconds = job.floor.seconds;
  return trace;
}

Run run(JobPtr job, std::string_view strategy) {
  // `auto` picks the first of the fastest candidates that it times, so that trace serves again.
  std::optional<Trace> fastest;
  const Job* whole = job.get();  // and not one of its waves
  Plan plan = make_plan(std::move(job), strategy, [&](const Job& timed, const Schedule& candidate) {
    Trace trace = simulate(timed, candidate);
    const double seconds = trace.seconds;
    if (&timed == whole && (!fastest || seconds < fastest->seconds)) fastest = std::move(trace);
    return seconds;
  });
  Trace trace = fastest ? std::move(*fastest) : simulate(*plan.job, plan.schedule);
  return {std::move(plan), std::move(trace)};
}

std::vector<Comparison> compare(const JobPtr& job) {
  std::vector<Comparison> rows;
  for (const std::string& strategy : strategy_names(job->workload())) {
    try {
      const Run result = run(job, strategy);
      rows.push_back({strategy, make_report(result.plan, result.trace)});
    } catch (const NotApplicable& reason) {
      rows.push_back({.strategy = strategy, .skipped = reason.what()});
    }
  }
  return rows;
}

}  // namespace restitch::sim
