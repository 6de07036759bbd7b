#pragma once

namespace restitch::gui {

/// Maps the visible part of a run's time to pixels.
struct TimeAxis {
  double total = 1;  // seconds
  double begin = 0;
  double end = 1;
  double left = 0;  // pixels
  double width = 1;

  [[nodiscard]] double x(double time) const {
    return left + (time - begin) / (end - begin) * width;
  }
  [[nodiscard]] double time(double pixel) const {
    return begin + (pixel - left) / width * (end - begin);
  }
  [[nodiscard]] double right() const { return left + width; }

  /// Shows all of a run of this length.
  void fit(double seconds);
  /// Shows these times, with a margin.
  void show(double first, double last);
  /// Keeps the time under `pixel` where it is. A factor above 1 zooms in.
  void zoom(double pixel, double factor);
  void pan(double pixels);

  /// A round number of seconds (1, 2 or 5 times a power of ten) that is at least `pixels` wide.
  [[nodiscard]] double tick_step(double pixels) const;
};

}  // namespace restitch::gui
