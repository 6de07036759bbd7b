#include "gui/data/time_axis.hpp"

#include <algorithm>
#include <cmath>

namespace restitch::gui {

void TimeAxis::fit(double seconds) {
  total = seconds > 0 ? seconds : 1e-6;
  begin = 0;
  end = total;
}

void TimeAxis::show(double first, double last) {
  const double margin = std::max((last - first) * 0.06, total * 1e-6);
  begin = std::max(0.0, first - margin);
  end = std::min(total, last + margin);
}

void TimeAxis::zoom(double pixel, double factor) {
  const double span = std::clamp((end - begin) / factor, total * 1e-8, total);
  begin = std::clamp(time(pixel) - (pixel - left) / width * span, 0.0, total - span);
  end = begin + span;
}

void TimeAxis::pan(double pixels) {
  const double span = std::min(end - begin, total);
  begin = std::clamp(begin + pixels / width * span, 0.0, total - span);
  end = begin + span;
}

double TimeAxis::tick_step(double pixels) const {
  const double least = pixels / width * (end - begin);
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double multiple : {1.0, 2.0, 5.0}) {
    if (multiple * power >= least) return multiple * power;
  }
  return 10 * power;
}

}  // namespace restitch::gui
