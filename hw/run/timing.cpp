#include "hw/run/timing.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

namespace restitch::hw {
namespace {

/// When a step began, and an operation of the step whose end let it.
struct Onset {
  double time = -1;
  int cause = no_operation;
};

std::vector<Onset> step_onsets(const program::Program& program,
                               const std::vector<Interval>& intervals) {
  std::vector<Onset> onsets;
  for (const program::Step& step : program.steps) {
    const int index = static_cast<int>(onsets.size());
    int blocker = program::none;
    for (const int other : step.after) {
      if (other == program::none) continue;
      if (blocker == program::none || intervals[other].end > intervals[blocker].end)
        blocker = other;
    }
    onsets.push_back({intervals[index].start, blocker == program::none
                                                  ? no_operation
                                                  : program.steps[blocker].operations.back()});
  }
  return onsets;
}

}  // namespace

Statistics summarise(std::vector<double> samples) {
  if (samples.empty()) throw BackendError("no samples were taken, so there is no time to report");
  std::ranges::sort(samples);
  const Index count = std::ssize(samples);
  const auto percentile = [&](Index share) { return samples[ceil_div(count * share, 100) - 1]; };
  return {percentile(50), samples.front(), percentile(95), static_cast<int>(count)};
}

std::vector<Rank> ranks_in(const program::Program& program, const program::Step& step,
                           const Schedule& schedule) {
  if (step.call) return program.ranks;
  std::set<Rank> ranks;
  for (const program::Message& message : step.messages) ranks.insert(message.rank);
  if (!is_communication(step.lane)) {
    for (const int id : step.operations) ranks.insert(schedule.operations[id].from.rank);
  }
  return {ranks.begin(), ranks.end()};
}

std::vector<RankTimes> rank_times(const Programs& programs, const Schedule& schedule,
                                  const std::vector<Sample>& samples) {
  struct Series {
    std::vector<double> finish;
    std::array<std::vector<double>, lane_count> lanes;
  };
  std::map<Rank, Series> by_rank;
  for (std::size_t device = 0; device < programs.size(); ++device) {
    const program::Program& program = programs[device];
    for (const Rank rank : program.ranks) by_rank[rank].finish.resize(samples.size());
    for (std::size_t index = 0; index < program.steps.size(); ++index) {
      for (const Rank rank : ranks_in(program, program.steps[index], schedule)) {
        Series& series = by_rank[rank];
        std::vector<double>& busy = series.lanes[static_cast<int>(program.steps[index].lane)];
        busy.resize(samples.size());
        for (std::size_t i = 0; i < samples.size(); ++i) {
          const Interval interval = samples[i].steps[device][index];
          busy[i] += interval.end - interval.start;
          series.finish[i] = std::max(series.finish[i], interval.end);
        }
      }
    }
  }
  std::vector<RankTimes> times;
  for (const auto& [rank, series] : by_rank) {
    RankTimes& row = times.emplace_back(RankTimes{rank, summarise(series.finish)});
    for (int lane = 0; lane < lane_count; ++lane) {
      if (!series.lanes[lane].empty()) row.lanes[lane] = summarise(series.lanes[lane]);
    }
  }
  return times;
}

Trace make_trace(const Programs& programs, std::size_t operations, const Sample& sample) {
  // An operation starts when both ends have reached its first message, which has its lowest id.
  struct Start {
    int message = std::numeric_limits<int>::max();
    Onset onset;
  };
  std::vector<Start> starts(operations);
  Trace trace{.seconds = sample.seconds, .spans = std::vector<Span>(operations)};
  for (std::size_t device = 0; device < programs.size(); ++device) {
    const std::vector<Onset> onsets = step_onsets(programs[device], sample.steps[device]);
    for (std::size_t index = 0; index < onsets.size(); ++index) {
      const program::Step& step = programs[device].steps[index];
      const auto note = [&](int operation, int message, bool delivers) {
        Start& start = starts[operation];
        if (message < start.message) start = {message};
        if (message == start.message && onsets[index].time > start.onset.time) {
          start.onset = onsets[index];
        }
        double& end = trace.spans[operation].end;
        if (delivers) end = std::max(end, sample.steps[device][index].end);
      };
      for (const program::Message& message : step.messages) {
        note(message.operation, message.id, !message.sends);
      }
      if (!step.messages.empty()) continue;
      for (const int operation : step.operations) note(operation, 0, true);
    }
  }
  for (int id = 0; id < std::ssize(starts); ++id) {
    const auto [time, cause] = starts[id].onset;
    Span& span = trace.spans[id];
    // The clocks of two processes differ by as much as their leaving of the barrier.
    span.start = std::clamp(time, 0.0, span.end);
    span.cause = cause < id ? cause : no_operation;
    trace.seconds = std::max(trace.seconds, span.end);
  }
  return trace;
}

}  // namespace restitch::hw
