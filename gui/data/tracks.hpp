#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "gui/data/run.hpp"

namespace restitch::gui {

/// One row of a timeline.
struct Track {
  enum class Kind : std::uint8_t {
    critical,
    network,
    nvlink,
    group,
    node,
    gpu,
    lane,
    link,
    memory
  };

  Kind kind = Kind::critical;
  int owner = 0;  // an index into the run's groups or nodes, or a rank; -1 for a link between sites
  int part = 0;   // the lane or link
  double height = 0;
  double full = 0;  // the rate at the top of a chart of the whole cluster
};

/// Which rows of a run's timeline are open.
struct Outline {
  std::set<std::pair<Track::Kind, int>> open;  // with their owners
  std::set<Rank> only;                         // if any, these ranks stand in place of the nodes

  /// Opens a rank and the rows above it.
  void reveal(const Run& run, Rank rank);
  void toggle(const Track& track);
  [[nodiscard]] bool is_open(const Track& track) const {
    return open.contains({track.kind, track.owner});
  }
};

/// The rank that the report points at: by the busiest link, or else with most extra memory.
Rank notable_rank(const Run& run);

/// Where nodes are grouped, the notable rank also stands above them. The charts of the whole
/// cluster share their scale with those of `rival`, if there is one.
std::vector<Track> list_tracks(const Run& run, const Outline& outline, const Run* rival = nullptr);

}  // namespace restitch::gui
