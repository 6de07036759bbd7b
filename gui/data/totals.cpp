#include "gui/data/totals.hpp"

#include <algorithm>

namespace restitch::gui {

Totals totals_of(const Run& run, Interval range) {
  const auto bytes_of = [&](const Curve& curve) {
    return curve.area(range.end) - curve.area(range.begin);
  };
  Totals totals;
  for (int lane = 0; lane < lane_count; ++lane)
    totals.phases[lane].bytes = bytes_of(run.work[lane]);
  for (const Bar& bar : run.critical) {
    totals.phases[static_cast<int>(bar.lane)].critical_seconds +=
        std::max(0.0, std::min(bar.end, range.end) - std::max(bar.start, range.begin));
  }
  for (LinkId link = 0; link < std::ssize(run.links); ++link) {
    const double bytes = bytes_of(run.links[link]);
    if (bytes < 0.5) continue;
    const double full = run.full_rate(run.links[link], run.job().topology.links()[link].bandwidth);
    totals.links.push_back({link, bytes, std::min(1.0, bytes / range.seconds() / full)});
  }
  std::ranges::stable_sort(totals.links, std::greater(), &Totals::LinkUse::load);
  return totals;
}

}  // namespace restitch::gui
