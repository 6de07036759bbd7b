#include "restitch/demand/demand.hpp"

namespace restitch {
namespace {

template <class Item>
std::span<const Item> items_overlapping(const std::vector<Item>& items, Range range) {
  const auto first = std::ranges::partition_point(
      items, [&](const Item& item) { return item.range.end <= range.begin; });
  // Most ranges cover a few items of very many, so the end is sought near the first.
  const auto overlaps = [&](const Item& item) { return item.range.begin < range.end; };
  std::ptrdiff_t reach = 1;
  while (reach < items.end() - first && overlaps(first[reach])) reach *= 2;
  const auto last =
      std::partition_point(first, first + std::min(reach, items.end() - first), overlaps);
  return {first, last};
}

}  // namespace

std::span<const Stream> Demand::streams_in(Range range) const {
  return items_overlapping(streams, range);
}

std::span<const Piece> Demand::pieces_in(Range range) const {
  return items_overlapping(pieces, range);
}

const Format& Demand::format_at(Index position) const {
  return format(streams_in({position, position + 1}).front());
}

const Holder* Demand::holder(const Stream& stream, Rank rank) const {
  const auto found = std::ranges::lower_bound(holders(stream), rank, {}, &Holder::rank);
  return found != holders(stream).end() && found->rank == rank ? &*found : nullptr;
}

bool Demand::needs(const Stream& stream, Rank rank) const {
  return std::ranges::binary_search(needers(stream), rank);
}

bool Demand::has_value(const Stream& stream, Rank rank) const {
  return !format(stream).partial() && holder(stream, rank) != nullptr;
}

std::vector<Rank> Demand::missing(const Stream& stream) const {
  std::vector<Rank> ranks = needers(stream);
  std::erase_if(ranks, [&](Rank rank) { return has_value(stream, rank); });
  return ranks;
}

Index Demand::wire_bytes(const Stream& stream) const {
  return stream.range.size() * size_of(format(stream).wire);
}

Index Demand::needed_bytes() const {
  Index bytes = -gathered_bytes;
  for (const Stream& stream : streams) {
    const auto served = std::ranges::count_if(
        holders(stream), [&](const Holder& holder) { return needs(stream, holder.rank); });
    bytes += wire_bytes(stream) *
             (std::ssize(needers(stream)) - (format(stream).partial() ? 0 : served));
  }
  return bytes;
}

}  // namespace restitch
