#include "restitch/framework/slice.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace restitch::framework {
namespace {

using family::Rotary;

/// Joins bands that continue each other, as single rows do that lie evenly apart.
std::vector<Band> joined_bands(std::vector<Band> bands) {
  std::ranges::stable_sort(bands, {}, &Band::rows);
  std::vector<Band> joined;
  for (const Band& band : bands) {
    if (!joined.empty() && joined.back().rows.end == band.rows.begin) {
      Band& last = joined.back();
      const Index step = last.rows.size() == 1 ? band.at - last.at : last.step;
      if (step > 0 && band.at == last.at + last.rows.size() * step &&
          (step == 1 || band.rows.size() == 1)) {
        last = {{last.rows.begin, band.rows.end}, last.at, step};
        continue;
      }
    }
    joined.push_back(band);
  }
  std::ranges::sort(joined, {}, &Band::at);
  return joined;
}

Range shifted(Range range, Index by) { return {range.begin + by, range.end + by}; }

}  // namespace

void Slicer::Strand::append(int member, Range rows) {
  runs.push_back({member, rows, size});
  size += rows.size();
}

std::vector<Slicer::Run> Slicer::Strand::runs_in(Range window) const {
  std::vector<Run> inside;
  auto run = std::ranges::upper_bound(runs, window.begin, {},
                                      [](const Run& r) { return r.at + r.rows.size(); });
  for (; !window.empty() && run != runs.end() && run->at < window.end; ++run) {
    const Range part = intersect(window, {run->at, run->at + run->rows.size()});
    inside.push_back({run->member, shifted(part, run->rows.begin - run->at), part.begin});
  }
  return inside;
}

void Slicer::add_strands(int member, const Form& form) {
  const Index size = form.shape.empty() ? 1 : form.shape[form.axis()];
  Index period = 0;
  for (const family::Segment& segment : form.segments) period += segment.size;
  Index begin = 0;
  for (const family::Segment& segment : form.segments) {
    Strand& strand = strands_.emplace_back(Strand{.most_parts = segment.kv ? segment.heads : 0});
    const Index head = form.rotary != Rotary::none ? size / segment.heads : 0;
    for (Index row = 0; head > 1 && row < size; ++row) {
      const Index i = row % head;
      const Index half = head / 2;
      const Index from =
          row - i + (form.rotary == Rotary::pairs ? i % 2 * half + i / 2 : i % half * 2 + i / half);
      strand.append(member, {from, from + 1});
    }
    for (Index first = begin; head <= 1 && first < size; first += period) {
      strand.append(member, {first, first + segment.size});
    }
    begin += segment.size;
  }
}

Slicer::Slicer(const Kind& kind, Cut cut) : kind_(kind), cut_(std::move(cut)) {
  for (int member = 0; member < std::ssize(kind.members); ++member) {
    for (Index copy = 0; copy < kind.members[member].copies; ++copy) {
      add_strands(member, kind.members[member]);
    }
  }
  const Index groups = kind.members[0].interleave;
  if (groups == 0) return;
  Strand all;
  for (Index group = 0; group < groups; ++group) {
    for (const Strand& strand : strands_) {
      for (const Run& run : strand.runs_in(even_part({0, strand.size}, groups, group))) {
        all.append(run.member, run.rows);
      }
    }
  }
  strands_ = {std::move(all)};
}

Slice Slicer::slice(Index index, Part rows, int dim) const {
  const Form& first = kind_.members[0];
  Slice slice{.axis = first.axis(), .shape = first.shape.empty() ? Shape{1} : first.shape};
  slice.box = whole_box(slice.shape);
  slice.bands.resize(kind_.members.size());

  std::vector<Range> own;  // of each strand
  Index size = 0;
  for (const Strand& strand : strands_) {
    const Index multiple = first.padded ? cut_.vocabulary_multiple : 1;
    const Index parts =
        strand.most_parts > 0 ? std::min(cut_.parts, strand.most_parts) : cut_.parts;
    own.push_back(torch_chunk({0, ceil_div(strand.size, multiple) * multiple}, parts,
                              index / (cut_.parts / parts)));
    size += own.back().size();
  }
  slice.box[slice.axis] = {0, size};
  slice.box[dim] = torch_chunk(slice.box[dim], rows.parts, rows.index);
  slice.shape = extents(slice.box);

  const Range window = slice.box[slice.axis];
  Index filled = 0;
  Index before = 0;
  for (std::size_t s = 0; s < strands_.size(); ++s) {
    const Range part = intersect(own[s], shifted(window, own[s].begin - before));
    for (const Run& run : strands_[s].runs_in(part)) {
      slice.bands[run.member].push_back({run.rows, filled});
      filled += run.rows.size();
    }
    before += own[s].size();
  }
  slice.padding = {filled, window.size()};
  for (std::vector<Band>& bands : slice.bands) bands = joined_bands(std::move(bands));
  return slice;
}

Slice alone(const Slice& slice, int member) {
  std::vector<Band> bands = slice.bands[member];
  std::ranges::sort(bands, {}, &Band::rows);
  Slice own{slice.axis, slice.shape, slice.box};
  own.bands.resize(slice.bands.size());
  std::vector<Band>& packed = own.bands[member];
  Index size = 0;
  for (const Band& band : bands) {
    if (packed.empty() || packed.back().rows.end < band.rows.begin) {
      packed.push_back({band.rows, size});
    }
    packed.back().rows.end = std::max(packed.back().rows.end, band.rows.end);
    size = packed.back().at + packed.back().rows.size();
  }
  own.shape[own.axis] = size;
  return own;
}

Range blocks_of(Range range, Index size, Index block, int dim) {
  if (range.empty()) return {};
  if (block == family::whole_dim) return {0, 1};
  if (range.begin % block != 0 || (range.end % block != 0 && range.end != size)) {
    throw SplitBlock(fmt::format("would hold the {} {} from {} to {}", range.size(),
                                 dim == 0 ? "rows" : "columns", range.begin, range.end));
  }
  return {range.begin / block, ceil_div(range.end, block)};
}

Slice stored_slice(const Slice& slice, const Kind& kind, const family::StoredPart& part) {
  if (part.rows == 1 && part.columns == 1) return slice;
  const int other = 1 - slice.axis;
  const Index block = slice.axis == 0 ? part.rows : part.columns;
  Slice stored = slice;
  stored.box[other] = blocks_of(slice.box[other], kind.members[0].shape[other],
                                other == 0 ? part.rows : part.columns, other);
  stored.shape[other] = stored.box[other].size();
  if (block == 1) return stored;

  stored.padding = {};
  stored.shape[slice.axis] =
      block == family::whole_dim ? 0 : ceil_div(slice.shape[slice.axis], block);
  for (std::size_t member = 0; member < slice.bands.size(); ++member) {
    std::vector<Band>& bands = stored.bands[member];
    if (block == family::whole_dim) {
      if (!bands.empty()) bands = {{{0, 1}, stored.shape[slice.axis]++}};
      continue;
    }
    for (Band& band : bands) {
      if (band.step != 1) throw SplitBlock("would store the rows in another order");
      band.rows = blocks_of(band.rows, kind.members[member].shape[slice.axis], block, slice.axis);
      if (band.at % block != 0) {
        throw SplitBlock(fmt::format("would store a part from row {}, column {} of a fused buffer",
                                     slice.axis == 0 ? band.at : 0, slice.axis == 0 ? 0 : band.at));
      }
      band.at /= block;
    }
  }
  return stored;
}

}  // namespace restitch::framework
