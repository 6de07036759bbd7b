#pragma once

#include <QColor>

#include "restitch/tensor/geometry.hpp"

namespace restitch::gui {

struct Theme {
  bool dark = false;
  QColor window, paper, card, line, text, muted, accent, danger, gain;
  QColor outbound, inbound, nvlink, local;  // kinds of traffic and work

  /// The colour of a link that is loaded from 0 to 1. Lightness alone tells the order.
  [[nodiscard]] QColor load(double share) const;
  /// `color`, faded into the paper. A strength of 1 leaves it as it is.
  [[nodiscard]] QColor tint(const QColor& color, double strength) const;
};

const Theme& theme();
/// Restyles the whole application.
void set_dark(bool dark);

/// The same in every view and theme. The GPUs of a node of eight all differ, and shades tell
/// neighbouring nodes apart. Colours repeat, so a rank's colour always comes with its number.
QColor rank_color(Rank rank);

QColor mix(const QColor& from, const QColor& to, double share);
QColor with_alpha(QColor color, double alpha);
/// Near-black or white, whichever reads better on `background`.
QColor text_on(const QColor& background);

}  // namespace restitch::gui
