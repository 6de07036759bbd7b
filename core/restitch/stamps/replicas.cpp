#include "restitch/stamps/replicas.hpp"

namespace restitch {
namespace {

std::vector<Rank> ranks_in_order(const Layout& layout) {
  return layout.mesh() ? layout.mesh()->ranks : layout.ranks();
}

}  // namespace

Replicas::Replicas(const Tensor& tensor)
    : source_(*tensor.source.layout),
      sources_(ranks_in_order(source_)),
      targets_(ranks_in_order(*tensor.target.layout)) {
  for (int i = 0; i < std::ssize(sources_); ++i) source_index_[sources_[i]] = i;
  for (int i = 0; i < std::ssize(targets_); ++i) target_index_[targets_[i]] = i;
}

std::vector<Holder> Replicas::holders(int source_cell) const {
  std::vector<Holder> holders;
  for (const Layout::TileRef tile : source_.cells()[source_cell].tiles) {
    const Shard& shard = source_.shards()[tile.shard];
    for (const Rank rank : shard.ranks) holders.push_back({rank, shard.contributor});
  }
  std::ranges::sort(holders, {},
                    [&](const Holder& holder) { return source_index_.at(holder.rank); });
  holders.erase(std::unique(holders.begin(), holders.end()), holders.end());
  return holders;
}

int Replicas::of_source(Rank rank) const {
  if (!source_.mesh()) {
    const std::vector<Rank>& peers = source_.shard_of(rank)->ranks;
    return static_cast<int>(std::ranges::count_if(peers, [&](Rank peer) { return peer < rank; }));
  }
  const Mesh& mesh = *source_.mesh();
  const std::vector<Index> at = unravel(source_index_.at(rank), mesh.shape);
  Index replica = 0;
  for (std::size_t m = 0; m < at.size(); ++m) {
    if (mesh.placements[m].kind != Placement::Kind::shard)
      replica = replica * mesh.shape[m] + at[m];
  }
  return static_cast<int>(replica);
}

int Replicas::of_target(Rank rank) const {
  const int index = target_index_.at(rank);
  return source_.mesh() ? of_source(sources_[index % sources_.size()]) : index;
}

std::vector<Rank> reduce_group(const std::vector<Holder>& holders, int member) {
  std::map<int, std::vector<Rank>> copies_of_term;
  std::size_t replica = 0;
  for (int i = 0; i < std::ssize(holders); ++i) {
    std::vector<Rank>& copies = copies_of_term[holders[i].contributor];
    if (i == member) replica = copies.size();
    copies.push_back(holders[i].rank);
  }
  std::vector<Rank> group;
  group.reserve(copies_of_term.size());
  for (const auto& [term, copies] : copies_of_term)
    group.push_back(copies[replica % copies.size()]);
  return group;
}

}  // namespace restitch
