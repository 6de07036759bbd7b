#pragma once

#include <span>
#include <vector>

#include "restitch/tensor/workload.hpp"

// What moves, apart from how. Every element of every tensor has one *position* on a single axis, on
// which elements with the same holders and needers lie side by side. An operation names a range of
// positions, so its size does not depend on how many tensors it carries. Plan files store
// positions: their order, given in docs/formats.md, is part of the format.
namespace restitch {

struct Holder {
  Rank rank = 0;
  int contributor = 0;

  auto operator<=>(const Holder&) const = default;
};

/// An operation's range lies within one format.
struct Format {
  DType source = DType::float32;
  DType wire = DType::float32;  // of finished values; terms of a Partial travel as `source`
  DType target = DType::float32;
  Reduction reduction;

  [[nodiscard]] bool partial() const { return reduction.contributors > 1; }
  auto operator<=>(const Format&) const = default;
};

/// Tensors with the same dtypes, stage and wave, whose layouts differ at most in buffer offsets.
struct Family {
  std::vector<int> tensors;
  std::vector<Index> first_copy;  // running sum of the tensors' counts, with the total last

  [[nodiscard]] Index copies() const { return first_copy.back(); }
};

/// The overlap of a source cell and a target cell, for every copy in a family, one after another.
struct Piece {
  Range range;
  Box box;
  int family = 0;
  int source_cell = 0;
  int target_cell = 0;
};

/// All pieces with the same wave, format, needers, stage and holders; streams are sorted in that
/// order.
struct Stream {
  Range range;
  int format = 0;
  int needers = 0;
  int stage = 0;
  int holders = 0;
  int wave = 0;
};

struct Demand {
  std::vector<Format> formats;
  std::vector<Family> families;
  std::vector<std::vector<Holder>> holder_sets;  // each by ascending rank
  std::vector<std::vector<Rank>> needer_sets;    // each ascending
  std::vector<Stream> streams;                   // by position, with no gaps
  std::vector<Piece> pieces;                     // likewise
  Index gathered_bytes = 0;  // that the source moves within itself, to have whole blocks

  [[nodiscard]] Index positions() const { return streams.empty() ? 0 : streams.back().range.end; }
  [[nodiscard]] std::span<const Stream> streams_in(Range range) const;
  [[nodiscard]] std::span<const Piece> pieces_in(Range range) const;
  [[nodiscard]] const Format& format_at(Index position) const;

  [[nodiscard]] const Format& format(const Stream& s) const { return formats[s.format]; }
  [[nodiscard]] const std::vector<Holder>& holders(const Stream& s) const {
    return holder_sets[s.holders];
  }
  [[nodiscard]] const std::vector<Rank>& needers(const Stream& s) const {
    return needer_sets[s.needers];
  }
  /// Null where the rank holds nothing of the stream.
  [[nodiscard]] const Holder* holder(const Stream& stream, Rank rank) const;
  [[nodiscard]] bool needs(const Stream& stream, Rank rank) const;
  /// Whether the rank's source has the finished value. One term of a Partial is not the value.
  [[nodiscard]] bool has_value(const Stream& stream, Rank rank) const;
  /// The needers that do not have the value.
  [[nodiscard]] std::vector<Rank> missing(const Stream& stream) const;
  [[nodiscard]] Index wire_bytes(const Stream& stream) const;
  /// Wire bytes that the target's ranks lack, summed over them.
  [[nodiscard]] Index needed_bytes() const;
};

Demand make_demand(const Workload& workload);

}  // namespace restitch
