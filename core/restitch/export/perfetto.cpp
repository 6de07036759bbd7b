// Perfetto drops slices of one track that overlap without nesting. So operations that run side by
// side become one slice: a step on a rank's track, and a busy period on a link's.

#include "restitch/export/perfetto.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ostream>
#include <set>

#include "restitch/base/quantity.hpp"
#include "restitch/base/text.hpp"
#include "restitch/schedule/steps.hpp"
#include "restitch/trace/costs.hpp"

namespace restitch {
namespace {

struct PerfettoTrack {
  int process = 0;
  int thread = 0;  // unique in the trace, as the id of a real thread is
  double free_ns = 0;
};

/// No text that it is given comes from a scenario, so none needs escaping.
class PerfettoWriter {
 public:
  explicit PerfettoWriter(std::ostream& out) : out_(out) {}

  int process(std::string_view name) {
    const int id = ++ids_;
    describe("process", id, id, name);
    return id;
  }

  PerfettoTrack track(int process, std::string_view name) {
    describe("thread", process, ++ids_, name);
    return {process, ids_};
  }

  /// Slices of a track must come in order. Times are cut to Perfetto's whole nanoseconds.
  void slice(PerfettoTrack& track, Span span, std::string_view name, std::string_view arguments) {
    const double start = std::max(track.free_ns, std::round(span.start * 1e9));
    track.free_ns = std::max(start, std::round(span.end * 1e9));
    event(fmt::format(
        R"("ph":"X","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"name":"{}","args":{{{}}})",
        track.process, track.thread, start / 1e3, (track.free_ns - start) / 1e3, name, arguments));
  }

 private:
  void describe(std::string_view what, int process, int thread, std::string_view name) {
    const std::string head =
        fmt::format(R"("ph":"M","pid":{},"tid":{},"name":"{})", process, thread, what);
    event(fmt::format(R"({}_name","args":{{"name":"{}"}})", head, name));
    event(fmt::format(R"({}_sort_index","args":{{"sort_index":{}}})", head, thread));
  }

  void event(std::string_view members) {
    out_ << (std::exchange(first_, false) ? "\n{" : ",\n{") << members << '}';
  }

  std::ostream& out_;
  int ids_ = 0;
  bool first_ = true;
};

void write_operation_slice(PerfettoWriter& writer, PerfettoTrack& track, const Plan& plan,
                           const Trace& trace, int id, std::string_view name) {
  writer.slice(
      track, trace.spans[id], name,
      fmt::format(R"("operation":{},"bytes":{})", id, plan.schedule.operations[id].bytes()));
}

void write_step_slice(PerfettoWriter& writer, PerfettoTrack& track, const Plan& plan,
                      const Trace& trace, const Step& step, std::span<const int> ids) {
  Span whole = trace.spans[ids.front()];
  Index sent = 0;
  Index received = 0;
  std::set<Rank> to;
  std::set<Rank> from;
  for (const int id : ids) {
    const Operation& operation = plan.schedule.operations[id];
    whole = {std::min(whole.start, trace.spans[id].start),
             std::max(whole.end, trace.spans[id].end)};
    Rank previous = operation.from.rank;
    for (const Place& place : operation.to) {
      if (previous == step.rank) {
        sent += operation.bytes();
        to.insert(place.rank);
      } else if (place.rank == step.rank) {
        received += operation.bytes();
        from.insert(previous);
      }
      previous = place.rank;
    }
  }
  const auto listed = [](const std::set<Rank>& ranks) {
    return format_ranks(std::vector(ranks.begin(), ranks.end()));
  };
  const char* name = plan.schedule.library  ? "library"
                     : sent + received == 0 ? "signal"
                     : sent == 0            ? "receive"
                     : received == 0        ? "send"
                                            : "send and receive";
  writer.slice(
      track, whole, name,
      fmt::format(R"("round":{},"sent_bytes":{},"to":"{}","received_bytes":{},"from":"{}")",
                  step.round, sent, listed(to), received, listed(from)));
}

void write_rank_tracks(PerfettoWriter& writer, const Plan& plan, const Trace& trace) {
  const Topology& topology = plan.job->topology;
  std::vector<std::array<std::vector<int>, lane_count>> by_rank(topology.gpus());
  const Steps steps(plan.schedule, topology.gpus());
  for (int id = 0; id < std::ssize(steps.all()); ++id)
    by_rank[steps.all()[id].rank][static_cast<int>(steps.all()[id].lane)].push_back(id);
  for (const Rank rank : plan.job->workload().ranks) {
    const int process = writer.process(
        fmt::format("rank {} (node {}{})", rank, topology.node_of(rank),
                    topology.sites() > 1 ? ", " + topology.site_name(topology.site_of(rank)) : ""));
    for (const std::vector<int>& lane_steps : by_rank[rank]) {
      if (lane_steps.empty()) continue;
      const Lane lane = steps.all()[lane_steps.front()].lane;
      PerfettoTrack track = writer.track(process, fmt::format("rank {} {}", rank, name_of(lane)));
      for (const int step : lane_steps) {
        if (is_communication(lane)) {
          write_step_slice(writer, track, plan, trace, steps.all()[step], steps.operations(step));
          continue;
        }
        for (const int id : steps.operations(step)) {
          write_operation_slice(writer, track, plan, trace, id,
                                name_of(plan.schedule.operations[id].kind));
        }
      }
    }
  }
}

void write_link_tracks(PerfettoWriter& writer, const Plan& plan, const Trace& trace) {
  const Topology& topology = plan.job->topology;
  const std::vector<Operation>& operations = plan.schedule.operations;
  std::vector<std::vector<int>> by_link(topology.links().size());
  std::vector<LinkId> route;
  for (int id = 0; id < std::ssize(operations); ++id) {
    route.clear();
    append_links(topology, operations[id], route);
    if (const HostTraffic copied = host_traffic_of(*plan.job, operations[id]); copied.bytes > 0)
      route.push_back(copied.link);
    for (const LinkId link : route) by_link[link].push_back(id);
  }
  const int process = writer.process("links");
  for (LinkId link = 0; link < std::ssize(by_link); ++link) {
    std::vector<int>& ids = by_link[link];
    if (ids.empty()) continue;
    std::ranges::stable_sort(ids, {}, [&](int id) { return trace.spans[id].start; });
    PerfettoTrack track = writer.track(process, topology.describe(link));
    for (std::size_t first = 0, next = 0; first < ids.size(); first = next) {
      Span busy = trace.spans[ids[first]];
      Index bytes = 0;
      do {
        busy.end = std::max(busy.end, trace.spans[ids[next]].end);
        const Operation& operation = operations[ids[next]];
        bytes += is_communication(operation.lane) ? operation.bytes()
                                                  : host_traffic_of(*plan.job, operation).bytes;
        ++next;
      } while (next < ids.size() && trace.spans[ids[next]].start < busy.end);
      const double capacity = topology.links()[link].bandwidth * (busy.end - busy.start);
      writer.slice(
          track, busy, format_bytes(static_cast<double>(bytes)),
          fmt::format(R"("bytes":{},"transfers":{},"share_of_bandwidth":{:.3f})", bytes,
                      next - first, capacity > 0 ? static_cast<double>(bytes) / capacity : 0));
    }
  }
}

}  // namespace

ExtraMembers perfetto_events(const Plan& plan, const Trace& trace) {
  return [&plan, &trace](std::ostream& out) {
    out << ",\n\"traceEvents\": [";
    PerfettoWriter writer(out);
    PerfettoTrack path = writer.track(writer.process("plan"), "critical path");
    for (const int id : critical_path(trace))
      write_operation_slice(writer, path, plan, trace, id, to_string(plan.schedule.operations[id]));
    write_rank_tracks(writer, plan, trace);
    write_link_tracks(writer, plan, trace);
    out << "\n]";
  };
}

}  // namespace restitch
