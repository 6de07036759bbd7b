#include "gui/data/tracks.hpp"

#include <algorithm>

namespace restitch::gui {
namespace {

void append_rank_tracks(const Run& run, Rank rank, std::vector<Track>& tracks) {
  const RankActivity& activity = run.ranks[rank];
  for (int lane = 0; lane < lane_count; ++lane) {
    if (activity.lanes[lane].merged.empty()) continue;
    const double strips = activity.lanes[lane].strips.size();
    tracks.push_back({Track::Kind::lane, rank, lane, std::clamp(13 * strips + 4, 20.0, 56.0)});
  }
  const Topology& topology = run.job().topology;
  for (const LinkId link :
       {topology.nic(rank, Direction::out), topology.nic(rank, Direction::in),
        Topology::nvlink(rank, Direction::out), Topology::nvlink(rank, Direction::in),
        topology.uplink(rank, Direction::out), topology.uplink(rank, Direction::in)}) {
    if (!run.links[link].empty()) tracks.push_back({Track::Kind::link, rank, link, 22});
  }
  tracks.push_back({Track::Kind::memory, rank, 0, activity.reserved > 0 ? 40.0 : 20.0});
}

}  // namespace

void Outline::reveal(const Run& run, Rank rank) {
  for (int i = 0; i < std::ssize(run.nodes); ++i) {
    if (run.nodes[i].node == run.job().cluster().node_of(rank)) nodes.insert(i);
  }
  ranks.insert(rank);
}

void Outline::toggle(const Track& track) {
  std::set<int>& open = track.kind == Track::Kind::node ? nodes : ranks;
  if (open.erase(track.owner) == 0) open.insert(track.owner);
}

bool Outline::is_open(const Track& track) const {
  return (track.kind == Track::Kind::node ? nodes : ranks).contains(track.owner);
}

Rank notable_rank(const Run& run) {
  const Rank rank = run.bottleneck_rank();
  return rank >= 0 ? rank : run.report.peak_extra_rank;
}

std::vector<Track> list_tracks(const Run& run, const Outline& outline, const Run* rival) {
  std::vector<Track> tracks{{.kind = Track::Kind::critical, .height = 22}};
  for (const auto& [kind, rate] :
       {std::pair{Track::Kind::network, &Run::network}, {Track::Kind::nvlink, &Run::nvlink}}) {
    if ((run.*rate).empty()) continue;
    const double full = std::max((run.*rate).peak(), rival != nullptr ? (rival->*rate).peak() : 0);
    tracks.push_back({.kind = kind, .height = 28, .full = full});
  }
  for (int node = 0; node < std::ssize(run.nodes); ++node) {
    tracks.push_back({Track::Kind::node, node, 0, 20});
    if (!outline.nodes.contains(node)) continue;
    for (const Rank rank : run.nodes[node].ranks) {
      tracks.push_back({Track::Kind::gpu, rank, 0, 20});
      if (outline.ranks.contains(rank)) append_rank_tracks(run, rank, tracks);
    }
  }
  return tracks;
}

}  // namespace restitch::gui
