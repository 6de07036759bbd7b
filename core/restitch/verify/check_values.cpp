// Executes a schedule on symbols. For every run of memory it knows which positions lie there, which
// terms of a Partial have gone into them, and which steps wrote and read them. Both ends of an
// access are steps of one rank, so a clock of four steps, one per lane, decides what is ordered.

#include <fmt/core.h>

#include <boost/dynamic_bitset.hpp>
#include <utility>

#include "restitch/base/progress.hpp"
#include "restitch/demand/locate.hpp"
#include "restitch/verify/checks.hpp"
#include "restitch/verify/memory.hpp"

namespace restitch {
namespace {

struct ValueFault {
  Rank rank;
  Range range;
  std::string what;
};

struct ValueRun {
  Range range;
  SymbolicValue value;
};

class SymbolicRun {
 public:
  SymbolicRun(const Job& job, const Schedule& schedule, const Steps& steps)
      : job_(job),
        schedule_(schedule),
        steps_(steps),
        clocks_(lane_clocks(steps)),
        ranks_(job.topology.gpus()),
        terms_(1) {}

  /// After one fault, what follows would only echo it; so the run stops there.
  void run(Diagnostics& found) {
    const int count = static_cast<int>(schedule_.operations.size());
    for (int id = 0; id < count; ++id) {
      if (id % 65536 == 0) report_progress("verifying", static_cast<double>(id) / count);
      try {
        execute(id);
      } catch (const ValueFault& fault) {
        const std::string range =
            fault.range.empty() ? "" : ", " + describe_range(job_, fault.range);
        return found.push_back(fmt::format("rank {}{}: {} {}", fault.rank, range,
                                           name_operation(schedule_, id), fault.what));
      }
    }
    check_targets(found);
    check_whole_rank_work(found);
  }

 private:
  struct RankMemory {
    SymbolicMemory scratch;
    SymbolicMemory target;
    int source_quantized = no_step;
    bool target_quantized = false;
    bool zero_filled = false;
  };

  [[nodiscard]] int lane_of(int step) const { return static_cast<int>(steps_.all()[step].lane); }

  /// Within one step, local work is in sequence, and messages are concurrent.
  [[nodiscard]] bool ordered(int earlier, int step) const {
    if (earlier == step) return !is_communication(steps_.all()[step].lane);
    return earlier == no_step || earlier <= clocks_[step][lane_of(earlier)];
  }

  static Range addresses(const Place& place, Range range) {
    return place.space == Space::scratch
               ? Range{place.offset, place.offset + range.size() * size_of(place.dtype)}
               : range;
  }
  static Index unit(const Place& place) {
    return place.space == Space::scratch ? size_of(place.dtype) : 1;
  }
  static Index origin(const Place& place, Range range) {
    return addresses(place, range).begin - range.begin * unit(place);
  }
  SymbolicMemory& memory(const Place& place) {
    return place.space == Space::scratch ? ranks_[place.rank].scratch : ranks_[place.rank].target;
  }

  int single_term(int contributor, int contributors) {
    const auto [entry, is_new] =
        single_terms_.try_emplace({contributor, contributors}, terms_.size());
    if (is_new) terms_.emplace_back(contributors).set(contributor);
    return entry->second;
  }

  std::vector<ValueRun> read_source(Rank rank, Range range, int step) {
    const int quantized = ranks_[rank].source_quantized;
    if (job_.footprints[rank].source_quantize_traffic > 0 &&
        (quantized == no_step || !ordered(quantized, step))) {
      throw ValueFault{rank, range, "reads the source before it is quantised"};
    }
    std::vector<ValueRun> runs;
    for (const Stream& stream : job_.demand.streams_in(range)) {
      const Range part = intersect(stream.range, range);
      const Holder* holder = job_.demand.holder(stream, rank);
      if (holder == nullptr) throw ValueFault{rank, part, "reads what the source does not hold"};
      const int contributors = job_.demand.format(stream).reduction.contributors;
      append_run(runs, {part,
                        {contributors > 1 ? single_term(holder->contributor, contributors)
                                          : SymbolicValue::all_terms}});
    }
    return runs;
  }

  static void append_run(std::vector<ValueRun>& runs, const ValueRun& run) {
    if (!runs.empty() && runs.back().value == run.value) {
      runs.back().range.end = run.range.end;
    } else {
      runs.push_back(run);
    }
  }

  std::vector<ValueRun> read(const Place& place, Range range, int step) {
    if (place.space == Space::source) return read_source(place.rank, range, step);
    const Range wanted = addresses(place, range);
    const auto position = [&](Index address) {
      return range.begin + (address - wanted.begin) / unit(place);
    };
    std::vector<ValueRun> runs;
    Index next = wanted.begin;
    for (auto [at, last] = memory(place).isolate(wanted); at != last && at->first == next; ++at) {
      Segment& segment = at->second;
      const Range part{position(next), position(segment.end)};
      if (segment.origin != origin(place, range) || segment.dtype != place.dtype)
        throw ValueFault{place.rank, part, "reads memory that holds other elements"};
      if (!ordered(segment.writer, step))
        throw ValueFault{place.rank, part, "does not wait for the write that it reads"};
      segment.readers[lane_of(step)] = step;
      append_run(runs, {part, segment.value});
      next = segment.end;
    }
    if (next != wanted.end)
      throw ValueFault{place.rank, {position(next), range.end}, "reads what has not been written"};
    return runs;
  }

  void check_delivery(Rank rank, Range range) const {
    if (ranks_[rank].target_quantized)
      throw ValueFault{rank, range, "writes the target after it was quantised"};
    // Streams are sorted by their needers, so one of each run says it all.
    for (auto rest = job_.demand.streams_in(range); !rest.empty();) {
      const Stream& stream = rest.front();
      if (!job_.demand.needs(stream, rank)) {
        throw ValueFault{rank, intersect(stream.range, range),
                         "delivers what the target does not need"};
      }
      rest = {std::ranges::partition_point(
                  rest, [&](const Stream& other) { return other.needers == stream.needers; }),
              rest.end()};
    }
  }

  void write(const Place& place, Range range, const std::vector<ValueRun>& runs, int step) {
    const Format& format = job_.demand.format_at(range.begin);
    const bool target = place.space == Space::target;
    if (target) check_delivery(place.rank, range);
    const auto [first, last] = memory(place).isolate(addresses(place, range));
    for (auto at = first; at != last; ++at) {
      const Segment& old = at->second;
      if (target) throw ValueFault{place.rank, {at->first, old.end}, "delivers it a second time"};
      if (old.writer == step && old.readers == no_steps)
        throw ValueFault{place.rank, range, "writes it again before anything has read it"};
      if (!ordered(old.writer, step) ||
          !std::ranges::all_of(old.readers, [&](int reader) { return ordered(reader, step); })) {
        throw ValueFault{place.rank, range, "races with an earlier use of the same scratch"};
      }
    }
    memory(place).segments.erase(first, last);
    const Index base = origin(place, range);
    for (const ValueRun& run : runs) {
      const bool finished = run.value.terms == SymbolicValue::all_terms &&
                            run.value.divided == (format.reduction.divisor > 1);
      if (!finished && (target || place.dtype != format.source)) {
        throw ValueFault{
            place.rank, run.range,
            fmt::format("{} a value that {}", target ? "delivers" : "casts",
                        run.value.terms == SymbolicValue::all_terms ? "has not been divided"
                                                                    : "lacks some of its terms")};
      }
      memory(place).insert(
          last, base + run.range.begin * unit(place),
          Segment{base + run.range.end * unit(place), base, place.dtype, run.value, step});
    }
  }

  std::vector<ValueRun> add_terms(Rank rank, const std::vector<ValueRun>& left,
                                  const std::vector<ValueRun>& right) {
    std::vector<ValueRun> sums;
    for (auto a = left.begin(), b = right.begin(); a != left.end();) {
      const Range part = intersect(a->range, b->range);
      const int x = a->value.terms;
      const int y = b->value.terms;
      if (x == SymbolicValue::all_terms || y == SymbolicValue::all_terms ||
          terms_[x].intersects(terms_[y])) {
        throw ValueFault{rank, part, "adds a term for the second time"};
      }
      const auto [entry, is_new] = sums_.try_emplace(std::minmax(x, y), SymbolicValue::all_terms);
      if (is_new && !(terms_[x] | terms_[y]).all()) {
        entry->second = static_cast<int>(terms_.size());
        terms_.push_back(terms_[x] | terms_[y]);
      }
      append_run(sums, {part, {entry->second}});
      if (a->range.end == part.end) ++a;
      if (b->range.end == part.end) ++b;
    }
    return sums;
  }

  void execute_whole_rank(const Operation& operation, int step) {
    const Rank rank = operation.from.rank;
    RankMemory& state = ranks_[rank];
    bool repeated = false;
    if (operation.kind == OpKind::zero_fill) {
      repeated = std::exchange(state.zero_filled, true);
    } else if (operation.from.space == Space::source) {
      repeated = std::exchange(state.source_quantized, step) != no_step;
    } else {
      repeated = std::exchange(state.target_quantized, true);
      for (const auto& [begin, segment] : state.target.segments) {
        if (!ordered(segment.writer, step))
          throw ValueFault{rank, {begin, segment.end}, "does not wait for it to arrive"};
      }
    }
    if (repeated) throw ValueFault{rank, {}, "is done a second time"};
  }

  void execute(int id) {
    const Operation& operation = schedule_.operations[id];
    const std::span<const int> ends = steps_.of_operation(id);
    if (operation.kind == OpKind::signal) return;
    if (operation.kind == OpKind::quantize && job_.workload().waves > 1) return;  // see check_waves
    if (operation.range.empty()) return execute_whole_rank(operation, ends[0]);
    std::vector<ValueRun> runs = read(operation.from, operation.range, ends[0]);
    if (operation.kind == OpKind::reduce)
      runs = add_terms(operation.from.rank, runs, read(operation.to[0], operation.range, ends[0]));
    if (operation.kind == OpKind::divide) {
      for (ValueRun& run : runs) {
        if (run.value.terms != SymbolicValue::all_terms || run.value.divided) {
          throw ValueFault{operation.from.rank, run.range,
                           "divides a value that is incomplete or already divided"};
        }
        run.value.divided = true;
      }
    }
    for (std::size_t i = 0; i < operation.to.size(); ++i) {
      write(operation.to[i], operation.range, runs, ends[ends.size() == 1 ? 0 : i + 1]);
    }
  }

  void check_targets(Diagnostics& found) {
    const std::vector<Stream>& streams = job_.demand.streams;
    for (std::size_t first = 0, last = 0; first < streams.size(); first = last) {
      while (last < streams.size() && streams[last].needers == streams[first].needers) ++last;
      const Range needed{streams[first].range.begin, streams[last - 1].range.end};
      for (const Rank rank : job_.demand.needers(streams[first])) {
        Range gap = needed;
        for (auto [at, end] = ranks_[rank].target.isolate(needed); at != end && !gap.empty();
             ++at) {
          if (at->first == gap.begin) {
            gap.begin = at->second.end;
          } else {
            gap.end = std::min(gap.end, at->first);
          }
        }
        if (gap.empty()) continue;
        found.push_back(
            fmt::format("rank {}, {}: it never arrives", rank, describe_range(job_, gap)));
        if (found.size() >= enough_diagnostics) return;
      }
    }
  }

  void check_whole_rank_work(Diagnostics& found) const {
    for (Rank rank = 0; rank < std::ssize(ranks_) && found.size() < enough_diagnostics; ++rank) {
      const Footprint& footprint = job_.footprints[rank];
      if (footprint.padding_bytes > 0 && !ranks_[rank].zero_filled)
        found.push_back(fmt::format("rank {}: its padding is never zero-filled", rank));
      if (footprint.target_quantize_traffic > 0 && !ranks_[rank].target_quantized)
        found.push_back(fmt::format("rank {}: its target is never quantised", rank));
    }
  }

  const Job& job_;
  const Schedule& schedule_;
  const Steps& steps_;
  std::vector<LaneSteps> clocks_;
  std::vector<RankMemory> ranks_;
  std::vector<boost::dynamic_bitset<>> terms_;
  std::map<std::pair<int, int>, int> single_terms_;
  std::map<std::pair<int, int>, int> sums_;
};

}  // namespace

void check_values(const Job& job, const Schedule& schedule, const Steps& steps,
                  Diagnostics& found) {
  SymbolicRun(job, schedule, steps).run(found);
}

}  // namespace restitch
