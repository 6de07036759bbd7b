#include "hw/run/timing.hpp"

#include <algorithm>
#include <limits>
#include <map>

namespace restitch::hw {
namespace {

/// When a stage began, and an operation of the stage whose end let it.
struct Onset {
  double time = -1;
  int cause = no_operation;
};

std::vector<Onset> stage_onsets(const Program& program, const std::vector<Interval>& intervals) {
  std::vector<Onset> onsets;
  std::array<int, lane_count> latest{no_stage, no_stage, no_stage, no_stage};
  for (const Stage& stage : program.stages) {
    const int index = static_cast<int>(onsets.size());
    const int lane = static_cast<int>(stage.lane);
    int blocker = latest[lane];
    for (const int other : stage.after) {
      if (other == no_stage) continue;
      if (blocker == no_stage || intervals[other].end > intervals[blocker].end) blocker = other;
    }
    onsets.push_back({intervals[index].start, blocker == no_stage
                                                  ? no_operation
                                                  : program.stages[blocker].operations.back()});
    latest[lane] = index;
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

std::vector<RankTimes> rank_times(const Programs& programs, const std::vector<Sample>& samples) {
  struct Series {
    std::vector<double> finish;
    std::array<std::vector<double>, lane_count> lanes;
  };
  std::map<Rank, Series> by_rank;
  for (std::size_t device = 0; device < programs.size(); ++device) {
    const Program& program = programs[device];
    for (const Rank rank : program.seat.ranks) by_rank[rank].finish.resize(samples.size());
    for (std::size_t index = 0; index < program.stages.size(); ++index) {
      for (const Rank rank : program.stages[index].ranks) {
        Series& series = by_rank[rank];
        std::vector<double>& busy = series.lanes[static_cast<int>(program.stages[index].lane)];
        busy.resize(samples.size());
        for (std::size_t i = 0; i < samples.size(); ++i) {
          const Interval interval = samples[i].stages[device][index];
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
    const std::vector<Onset> onsets = stage_onsets(programs[device], sample.stages[device]);
    for (std::size_t index = 0; index < onsets.size(); ++index) {
      const Stage& stage = programs[device].stages[index];
      const auto note = [&](int operation, int message, bool delivers) {
        Start& start = starts[operation];
        if (message < start.message) start = {message};
        if (message == start.message && onsets[index].time > start.onset.time) {
          start.onset = onsets[index];
        }
        double& end = trace.spans[operation].end;
        if (delivers) end = std::max(end, sample.stages[device][index].end);
      };
      for (const Message& message : stage.messages) {
        note(message.operation, message.id, !message.sends);
      }
      if (!stage.messages.empty()) continue;
      for (const int operation : stage.operations) note(operation, 0, true);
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
