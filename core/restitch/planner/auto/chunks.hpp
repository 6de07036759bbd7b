#pragma once

#include <deque>
#include <span>
#include <vector>

#include "restitch/demand/job.hpp"

namespace restitch {

/// Ranks that lack something, by NVLink domain.
using Receivers = std::vector<std::vector<Rank>>;

/// A range that is routed as one. It lies in one stream, or spans small streams that the same ranks
/// lack: those are gathered where they first arrive, and travel on as one message.
struct Chunk {
  Range range;
  std::span<const Stream> streams;
  const Receivers* receivers = nullptr;
  int turn = 0;  // counts the chunks of the same needers; routes rotate with it
};

struct Chunks {
  std::vector<Chunk> all;  // streams interleaved in proportion
  std::deque<Receivers> receivers;
  Index bytes = 0;  // of a full chunk
};

/// Cuts what is lacking into chunks of at most `bytes`, of one size as far as possible: a round
/// lasts as long as its largest message.
Chunks cut_chunks(const Job& job, Index bytes);
/// The same, where only streams of about `small_bytes` or less are gathered.
Chunks cut_chunks(const Job& job, Index bytes, Index small_bytes);

/// The ranks that routes must bring a stream to. A source on the host is not yet on any GPU.
std::vector<Rank> destinations(const Job& job, const Stream& stream);

/// The size of one element of the format while it travels.
int travelling_size(const Format& format);

}  // namespace restitch
