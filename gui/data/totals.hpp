#pragma once

#include "gui/data/run.hpp"

namespace restitch::gui {

/// What happens in a range of time. An operation counts with the share of its time that lies in it.
struct Totals {
  struct Phase {
    double bytes = 0;
    double critical_seconds = 0;
  };
  struct LinkUse {
    LinkId link = 0;
    double bytes = 0;
    double load = 0;  // the mean, from 0 to 1
  };

  std::array<Phase, lane_count> phases;  // by lane
  std::vector<LinkUse> links;            // those in use, the most loaded first
};

Totals totals_of(const Run& run, Interval range);

}  // namespace restitch::gui
