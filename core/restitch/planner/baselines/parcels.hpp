#pragma once

#include <functional>
#include <span>
#include <vector>

#include "restitch/demand/job.hpp"

// How the baselines that leave their order open are given a good one, a bucket per link at a time.
namespace restitch {

/// As `even_part`, but cut at multiples of 16 bytes from the start where the parts are larger than
/// that: NCCL copies a message byte by byte unless it is so aligned.
Range aligned_part(const Format& format, Range whole, Index parts, Index index);

/// `range` in equal parts of at most `bytes`, at the widest dtype that may stand in scratch.
std::vector<Range> cut_range(const Format& format, Range range, Index bytes);

/// Throws NotApplicable at once if a plan of so many operations would pass the limit.
void refuse_if_above(double operations, Index max_operations);

struct Parcel {
  const Stream* stream = nullptr;
  Range range;
  int index = 0;  // within the stream
};

/// The streams that some rank lacks, each in at least `min_parts(stream)` parcels of at most a
/// quarter bucket, interleaved in proportion.
std::vector<Parcel> interleaved_parcels(const Job& job, Index max_operations,
                                        const std::function<Index(const Stream&)>& min_parts = {});

/// Puts each message in the first round in which all of its links have room.
class RoundPacker {
 public:
  explicit RoundPacker(const Job& job);

  int place(Rank from, std::span<const Rank> chain, Index bytes, int earliest);

 private:
  struct LinkRounds {
    std::vector<double> fill;  // by round, as a share of what the link moves in one
    int first_open = 0;
  };

  const Topology& topology_;
  double round_seconds_;
  std::vector<LinkRounds> links_;
  std::vector<LinkId> route_;
};

/// Chooses, among holders, the one that has sent least; of equals, one in the receiver's domain.
class LeastLoaded {
 public:
  explicit LeastLoaded(const Job& job) : job_(job), sent_(job.topology.gpus()) {}

  /// The index of a holder of the term (of any term, for -1), which is charged the bytes.
  int choose(const Stream& stream, int contributor, Rank receiver, Index bytes);

 private:
  const Job& job_;
  std::vector<Index> sent_;
};

}  // namespace restitch
