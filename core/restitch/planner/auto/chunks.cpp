#include "restitch/planner/auto/chunks.hpp"

#include <cmath>
#include <map>
#include <set>

#include "restitch/planner/groups.hpp"

namespace restitch {
namespace {

/// Sizes within this share of each other count as equal.
constexpr double size_tolerance = 0.02;

/// The largest size up to `bytes` that cuts the streams that carry most into whole chunks.
Index fitting_size(const Job& job, Index bytes) {
  const Demand& demand = job.demand;
  std::map<Index, double> weight_of_size;
  for (const Stream& stream : demand.streams) {
    const Index size = stream.range.size() * travelling_size(demand.format(stream));
    if (size > bytes / 2 && !destinations(job, stream).empty())
      weight_of_size[size] += static_cast<double>(size);
  }
  if (weight_of_size.empty()) return bytes;
  const Index size =
      std::ranges::max_element(weight_of_size, {}, &std::pair<const Index, double>::second)->first;
  return size < bytes && weight_of_size.size() > 1
             ? bytes
             : std::min(bytes, 8 * ceil_div(size, 8 * ceil_div(size, bytes)));
}

class ChunkCutter {
 public:
  ChunkCutter(const Job& job, Index bytes, Index small_bytes)
      : job_(job), turns_(job.demand.needer_sets.size()) {
    chunks_.bytes = fitting_size(job, bytes);
    small_bytes_ = std::min(small_bytes, chunks_.bytes);
  }

  Chunks run() && {
    const Demand& demand = job_.demand;
    for (const Stream& stream : demand.streams) {
      std::vector<Rank> lacking = destinations(job_, stream);
      const Format& format = demand.format(stream);
      if (!format.partial() && demand.wire_bytes(stream) <= 4 * small_bytes_) {
        std::set<int> homes;
        for (const Holder& holder : demand.holders(stream))
          homes.insert(job_.topology.domain_of(holder.rank));
        const auto remote = std::ranges::stable_partition(
            lacking, [&](Rank rank) { return homes.contains(job_.topology.domain_of(rank)); });
        // Ranks beside a holder are then served apart, which only pays for a really small stream.
        // Gathering in one site what others need would take it over some links twice.
        if (remote.size() > 1 && job_.topology.sites_of(remote).size() == 1 &&
            (remote.size() == lacking.size() ||
             (2 * demand.wire_bytes(stream) <= small_bytes_ && !job_.workload().source_on_host))) {
          extend_run(stream, receivers_of({remote.begin(), remote.end()}));
          lacking.resize(lacking.size() - remote.size());
        }
      }
      if (!lacking.empty()) cut_stream(stream, receivers_of(std::move(lacking)));
    }
    close_run();

    std::ranges::stable_sort(keyed_, {}, &std::pair<double, Chunk>::first);
    for (const auto& entry : keyed_) chunks_.all.push_back(entry.second);
    return std::move(chunks_);
  }

 private:
  const Receivers* receivers_of(std::vector<Rank> ranks) {
    const auto [entry, is_new] = known_.try_emplace(std::move(ranks));
    if (is_new) {
      entry->second = &chunks_.receivers.emplace_back(by_domain(job_.topology, entry->first));
    }
    return entry->second;
  }

  void add(Range range, const Receivers* receivers, double fraction) {
    const std::span<const Stream> streams = job_.demand.streams_in(range);
    keyed_.push_back({fraction, {range, streams, receivers, turns_[streams.front().needers]++}});
  }

  [[nodiscard]] Index full_elements(Range range) const {
    return std::max<Index>(1, chunks_.bytes / travelling_size(job_.demand.format_at(range.begin)));
  }

  void cut_stream(const Stream& stream, const Receivers* receivers) {
    const Index full = full_elements(stream.range);
    const double exact = static_cast<double>(stream.range.size()) / static_cast<double>(full);
    const Index nearest = std::max<Index>(1, std::llround(exact));
    const bool even = std::abs(exact / static_cast<double>(nearest) - 1) <= size_tolerance;
    const Index count = even ? nearest : ceil_div(stream.range.size(), full);
    for (Index i = 0; i < count; ++i) {
      const Index begin = stream.range.begin + i * full;
      add(even ? even_part(stream.range, count, i) : intersect(stream.range, {begin, begin + full}),
          receivers, static_cast<double>(i + 1) / static_cast<double>(count));
    }
  }

  void extend_run(const Stream& stream, const Receivers* receivers) {
    if (receivers != run_receivers_ || stream.range.begin != run_.end ||
        stream.format != run_format_) {
      close_run();
      run_.begin = stream.range.begin;
    }
    run_.end = stream.range.end;
    run_receivers_ = receivers;
    run_format_ = stream.format;
  }

  void close_run() {
    if (run_.empty()) return;
    const auto count = std::max<Index>(
        1, static_cast<Index>(std::ceil(static_cast<double>(run_.size()) /
                                            static_cast<double>(full_elements(run_)) -
                                        size_tolerance)));
    for (Index i = 0; i < count; ++i)
      add(even_part(run_, count, i), run_receivers_,
          static_cast<double>(i + 1) / static_cast<double>(count));
  }

  const Job& job_;
  Chunks chunks_;
  Index small_bytes_;
  std::vector<std::pair<double, Chunk>> keyed_;
  std::map<std::vector<Rank>, const Receivers*> known_;
  std::vector<int> turns_;
  Range run_;  // of small streams, not yet cut
  const Receivers* run_receivers_ = nullptr;
  int run_format_ = 0;
};

}  // namespace

std::vector<Rank> destinations(const Job& job, const Stream& stream) {
  return job.workload().on_host(Side::source) ? job.demand.needers(stream)
                                              : job.demand.missing(stream);
}

int travelling_size(const Format& format) {
  return size_of(format.partial() ? format.source : format.wire);
}

Chunks cut_chunks(const Job& job, Index bytes) { return cut_chunks(job, bytes, bytes); }

Chunks cut_chunks(const Job& job, Index bytes, Index small_bytes) {
  return ChunkCutter(job, bytes, small_bytes).run();
}

}  // namespace restitch
