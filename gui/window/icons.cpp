#include "gui/window/icons.hpp"

#include "gui/paint/ink.hpp"

namespace restitch::gui {

QIcon make_icon(Icon icon) {
  QPixmap pixmap(64, 64);
  pixmap.fill(Qt::transparent);
  QPainter painter(&pixmap);
  Ink ink(painter);
  const QColor grey(0x7f8aa0);
  const QColor blue(0x4078ee);
  switch (icon) {
    case Icon::application:
      for (Rank rank = 0; rank < 4; ++rank) {
        ink.box({rank % 2 * 32 + 2.0, rank < 2 ? 2.0 : 34.0, 28, 28}, rank_color(rank), 6);
      }
      break;
    case Icon::choose:
      ink.head({32, 0}, {32, 44}, 24, grey);
      break;
    case Icon::browse:
      for (const double x : {14.0, 32.0, 50.0}) ink.dot({x, 36}, 5.5, grey);
      break;
    case Icon::play:
      ink.head({0, 32}, {58, 32}, 46, blue);
      break;
    case Icon::pause:
      for (const double left : {13.0, 37.0}) ink.box({left, 8, 14, 48}, blue, 3);
      break;
    case Icon::back:
      ink.head({64, 32}, {18, 32}, 34, grey);
      ink.box({10, 12, 8, 40}, grey, 2);
      break;
    case Icon::forward:
      ink.head({0, 32}, {46, 32}, 34, grey);
      ink.box({46, 12, 8, 40}, grey, 2);
      break;
  }
  painter.end();
  return pixmap;
}

}  // namespace restitch::gui
