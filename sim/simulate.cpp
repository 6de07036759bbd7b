#include "sim/simulate.hpp"

#include <boost/container_hash/hash.hpp>
#include <map>

#include "restitch/base/progress.hpp"
#include "restitch/planner/strategy.hpp"
#include "restitch/program/groups.hpp"
#include "sim/child.hpp"
#include "sim/max_min_network.hpp"
#include "sim/replay.hpp"

namespace restitch::sim {
namespace {

/// Beyond this SimGrid takes tens of seconds, for the same times as our own solver.
constexpr std::size_t most_operations_for_simgrid = 50'000;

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

std::vector<Span> run_in_simgrid(const Job& job, const Schedule& issued, Driver driver) {
  const std::size_t count = issued.operations.size();
  const SharedMemory counter(sizeof(std::atomic<int>));
  const SharedMemory results(count * sizeof(Span));
  std::atomic<int>& started = *new (counter.data()) std::atomic<int>(0);
  const std::span spans(static_cast<Span*>(results.data()), count);
  run_in_child(
      [&] {
        // Never destroyed: SimGrid's own clean-up is slow, and the process is about to end.
        static Network* const network =
            make_simgrid_network(job.topology, clock_precision(job, issued), driver).release();
        replay(job, issued, *network, spans, started);
      },
      [&] { report_progress("simulating", started.load() / static_cast<double>(count)); });
  return {spans.begin(), spans.end()};
}

std::vector<Span> run_in_own_solver(const Job& job, const Schedule& issued) {
  std::vector<Span> spans(issued.operations.size());
  std::atomic<int> started = 0;
  const auto tick = [&] {
    report_progress("simulating", started.load() / static_cast<double>(spans.size()));
  };
  replay(job, issued, *make_max_min_network(job.topology, clock_precision(job, issued), tick),
         spans, started);
  return spans;
}

std::size_t fingerprint(const Schedule& schedule) {
  std::size_t hash = 0;
  const auto add = [&](auto... numbers) { (boost::hash_combine(hash, numbers), ...); };
  for (const Operation& op : schedule.operations)
    add(op.round, op.lane, op.range.begin, op.range.end, op.from.rank, op.to[0].rank);
  for (const Wait& wait : schedule.waits)
    add(wait.rank, wait.round, wait.lane, wait.on_lane, wait.on_round);
  return hash;
}

}  // namespace

Trace simulate(const Job& job, const Schedule& schedule, Driver driver) {
  const program::Groups groups = program::Groups::to_time(job, schedule);
  const Schedule& issued = groups.schedule();
  Trace trace{.origin = origin_of()};
  if (issued.operations.empty()) return trace;
  const std::vector<Span> spans =
      driver == Driver::own || issued.operations.size() > most_operations_for_simgrid
          ? run_in_own_solver(job, issued)
          : run_in_simgrid(job, issued, driver);
  trace.spans = spans_of_origins(spans, groups, schedule.operations.size());
  trace.seconds = std::ranges::max(trace.spans, {}, &Span::end).end;
  // A plan that meets a floor exactly must not seem to beat it by the clock's rounding.
  for (const double floor : {job.floor.seconds, job.effective_floor.seconds}) {
    if (trace.seconds < floor && trace.seconds > floor * (1 - 1e-9)) trace.seconds = floor;
  }
  return trace;
}

Run run(JobPtr job, std::string_view strategy) {
  std::map<std::size_t, Trace> large;  // of candidates that SimGrid would not run again
  const Job* whole = job.get();        // and not one of its waves
  Plan plan = make_plan(std::move(job), strategy, [&](const Job& timed, const Schedule& candidate) {
    Trace trace = simulate(timed, candidate, Driver::own);
    const double seconds = trace.seconds;
    if (&timed == whole && candidate.operations.size() > most_operations_for_simgrid)
      large[fingerprint(candidate)] = std::move(trace);
    return seconds;
  });
  const auto known = large.find(fingerprint(plan.schedule));
  Trace trace =
      known != large.end() ? std::move(known->second) : simulate(*plan.job, plan.schedule);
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
