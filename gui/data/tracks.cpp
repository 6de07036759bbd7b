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
        topology.uplink(rank, Direction::out), topology.uplink(rank, Direction::in),
        topology.pcie(rank, Direction::out), topology.pcie(rank, Direction::in)}) {
    if (!run.links[link].empty()) tracks.push_back({Track::Kind::link, rank, link, 22});
  }
  tracks.push_back({Track::Kind::memory, rank, 0, activity.set_aside > 0 ? 40.0 : 20.0});
}

}  // namespace

void Outline::reveal(const Run& run, Rank rank) {
  for (int i = 0; i < std::ssize(run.nodes); ++i) {
    if (run.nodes[i].node != run.job().topology.node_of(rank)) continue;
    open.emplace(Track::Kind::group, i / run.group_size);
    open.emplace(Track::Kind::node, i);
  }
  open.emplace(Track::Kind::gpu, rank);
  if (!only.empty()) only.insert(rank);
}

void Outline::toggle(const Track& track) {
  if (open.erase({track.kind, track.owner}) == 0) open.emplace(track.kind, track.owner);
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
  for (const SiteTraffic& used : run.site_traffic())
    tracks.push_back({Track::Kind::link, -1, used.link, 22});
  const auto add_opened = [&](Track::Kind kind, int owner) {
    return outline.is_open(tracks.emplace_back(Track{kind, owner, 0, 20}));
  };
  const auto add_rank = [&](Rank rank) {
    if (add_opened(Track::Kind::gpu, rank)) append_rank_tracks(run, rank, tracks);
  };
  for (const Rank rank : outline.only) add_rank(rank);
  if (!outline.only.empty()) return tracks;
  if (!run.groups.empty()) add_rank(notable_rank(run));
  bool group_open = true;
  for (int node = 0; node < std::ssize(run.nodes); ++node) {
    if (!run.groups.empty() && node % run.group_size == 0) {
      group_open = add_opened(Track::Kind::group, node / run.group_size);
    }
    if (!group_open || !add_opened(Track::Kind::node, node)) continue;
    for (const Rank rank : run.nodes[node].ranks) add_rank(rank);
  }
  return tracks;
}

}  // namespace restitch::gui
