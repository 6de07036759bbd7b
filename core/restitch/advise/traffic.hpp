#pragma once

#include <array>
#include <vector>

#include "restitch/demand/job.hpp"

namespace restitch {

/// Where a job's ranks sit: for the source and then the target, the GPUs in the side's own order.
using Seating = std::array<std::vector<Rank>, 2>;

Seating seating_of(const Job& job);

/// What a job would move under another seating, without laying it out again.
class Traffic {
 public:
  explicit Traffic(const Job& job);

  /// The seconds that the busiest GPU, domain, pod or site needs to take in or send out its share,
  /// and a little for all others, so that a search sees a gain before the worst is relieved.
  [[nodiscard]] double score(const Seating& seating) const;
  /// The steps that one `score` takes.
  [[nodiscard]] Index effort() const { return effort_; }
  /// By source rank and target rank, in their sides' order: what would not move if they shared a
  /// GPU.
  [[nodiscard]] std::vector<std::vector<double>> common_bytes() const;

 private:
  /// Holders and needers go by their place in their side.
  struct Flow {
    std::vector<int> holders;
    std::vector<int> needers;
    double bytes = 0;
    bool partial = false;
  };
  /// A way to group GPUs: each GPU has a unit, and a link that leads out of that unit.
  struct Level {
    std::vector<int> unit;
    std::vector<std::vector<LinkId>> links;
  };

  [[nodiscard]] std::vector<double> busy_seconds(const Level& level, const Seating& seating) const;

  const Topology& topology_;
  std::array<std::size_t, 2> sizes_{};
  std::vector<Flow> flows_;
  std::vector<Level> levels_;
  Index effort_ = 0;
};

}  // namespace restitch
